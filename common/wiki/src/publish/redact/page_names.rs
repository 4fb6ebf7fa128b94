//! Cutting what names or includes a page's file, in code too.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::Context;
use crate::markup::pattern;
use crate::page::LinkKind;
use crate::publish::reach::Reach;

const PAGE: &str = "[page]";

/// A part of every [`NAME`] that is quick to look for.
static NAME_SIGN: LazyLock<Regex> = LazyLock::new(|| pattern(r"\.(?i-u:md|mark)|8<-|\{\{#|\}`"));
static NAME: LazyLock<Regex> = LazyLock::new(|| {
    const STOP: &str = r#"\s`'"()\[\]<>|=,;*、。，；："#;
    const UNSPACED: &str = r"\p{Han}\p{Hiragana}\p{Katakana}";
    const EXTENSION: &str = r"\.(?i:md|markdown|mdx)(?-u:\b)";
    let patterns = [
        r"--8<--.*|\{\{#(?:include|rustdoc_include|playground).*|\{(?:any|doc|download|numref|ref)\}`[^`\n]*`?".to_owned(),
        // In backticks, a path may have spaces.
        format!(r"`[^`\n/:]*/[^`\n]*{EXTENSION}`"),
        format!(r"(?:[^{STOP}]*/[^{STOP}]*|[^{STOP}{UNSPACED}]+|[{UNSPACED}]+){EXTENSION}(?:#[\w-]+)?"),
    ];
    pattern(&patterns.join("|"))
});

/// `.md` is also Moldova's domain, so a name after `//` or `@`, or one of three parts, may be a host's.
static HOST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\A(?:(?<sure>[a-z]+://|[\w.+-]+@)[a-z0-9.-]+|[a-z0-9-]*(?:\.[a-z0-9-]{3,})+)\.md\z")
});

pub(super) fn cut(text: String, context: &Context<'_>) -> String {
    if !NAME_SIGN.is_match(&text) {
        return text;
    }
    let is_host = |name: &str| {
        let names_no_page = || (context.reach)(name, LinkKind::Wiki) == Reach::Unknown;
        HOST.captures(name).is_some_and(|host| host.name("sure").is_some() || names_no_page())
    };
    NAME.replace_all(&text, |name: &Captures<'_>| if is_host(&name[0]) { &name[0] } else { PAGE }.to_owned())
        .into_owned()
}
