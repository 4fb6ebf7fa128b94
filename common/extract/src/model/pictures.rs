//! What a document says about a picture, apart from where its author kept it.

use std::sync::LazyLock;

use regex::Regex;

/// Whether `text` describes a picture. Office fills in the path or the address that the picture came from, which no
/// reader sees, and which names the author's account and folders.
pub fn is_description(text: &str) -> bool {
    static SOURCE: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?xi) ^
            # Word puts `Description: ` before it, in the author's language, each time that it converts the file.
            ( (\S+:\x20)* ([a-z]:[\\/] | \\\\ | file:[\\/] | [~.]*/[^\s/]) (.*\.[a-z0-9]{2,5} | .*[\\/]\S* | \S*)
            | (Description:\x20)* ((https?|ftp):// | cid:) \S+
            | (\S*/\S* | .*\\.* | .*\S:\S.*\S:\S.*) \. (bmp|emf|eps|gif|heic|jpe?g|pdf|png|svg|tiff?|webp|wmf)
            ) $";
        Regex::new(pattern).expect("a valid pattern")
    });
    let text = text.trim();
    let is_source = text.contains(['/', '\\', ':']) && SOURCE.is_match(text);
    !text.is_empty() && !is_source
}

/// Whether a picture that is linked from outside its document is on the web, and not on its author's disk.
pub fn is_on_web(target: &str) -> bool {
    target
        .split_once("://")
        .is_some_and(|(scheme, _)| matches!(&*scheme.to_ascii_lowercase(), "http" | "https"))
}
