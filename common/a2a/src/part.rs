//! The parts of a message or an artifact.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use common::text::{clip, one_line};
use serde::{Deserialize, Serialize};
use serde_json::Value;

const MAX_LABEL_BYTES: usize = 300;

/// A part with neither `text` nor `data` is a file.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Part {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<Value>,
    #[serde(flatten, skip_serializing)]
    file: File,
    /// Before 1.0, a file's members are in an object of their own.
    #[serde(rename = "file", skip_serializing)]
    nested_file: Option<File>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct File {
    #[serde(alias = "uri")]
    url: Option<String>,
    /// The content, in base64.
    #[serde(alias = "bytes")]
    raw: Option<String>,
    #[serde(alias = "name")]
    filename: Option<String>,
    #[serde(alias = "mimeType")]
    media_type: Option<String>,
}

impl Part {
    pub fn of_text(text: impl Into<String>) -> Part {
        Part { text: Some(text.into()), ..Part::default() }
    }

    pub fn of_data(data: Value) -> Part {
        Part { data: Some(data), ..Part::default() }
    }

    pub fn is_file(&self) -> bool {
        self.text.is_none() && self.data.is_none()
    }

    /// Data is written as JSON, and a file is `None`.
    pub fn written(&self) -> Option<String> {
        self.text.clone().or_else(|| self.data.as_ref().map(Value::to_string))
    }

    /// A line that names the file, and then its content if that is text. `None` for a part that is no file.
    pub(crate) fn file_as_text(&self) -> Option<String> {
        self.is_file().then(|| self.nested_file.as_ref().unwrap_or(&self.file).as_text())
    }
}

impl File {
    /// The address is passed on and never fetched, since the agent could name any host.
    fn as_text(&self) -> String {
        let labels =
            [&self.filename, &self.media_type].into_iter().flatten().filter(|label| !label.is_empty());
        let mut facts: Vec<_> =
            labels.map(|label| clip(&one_line(label), MAX_LABEL_BYTES).into_owned()).collect();
        let url = self.url.as_deref().filter(|url| !url.is_empty());
        let in_url = url.and_then(|url| Some(url.strip_prefix("data:")?.split_once(";base64,")?.1));
        if let Some(url) = url.filter(|_| in_url.is_none()) {
            facts.push(format!("at {}", one_line(url)));
        }
        let mut content = String::new();
        match self.raw.as_deref().or(in_url).map(decode) {
            Some(Some(bytes)) => match common::decode::strict(&bytes).filter(|text| !text.contains('\0')) {
                Some(text) => {
                    facts.push(format!("{} bytes", bytes.len()));
                    content = format!("\n{}\n[end of file]", text.trim_end_matches(['\r', '\n']));
                }
                None => facts.push(format!("{} bytes that are not text, and so are not shown", bytes.len())),
            },
            Some(None) => facts.push("with content that is not valid base64".to_owned()),
            None if url.is_none() => facts.push("with neither content nor an address".to_owned()),
            None => {}
        }
        format!("[file: {}]{content}", facts.join(", "))
    }
}

/// ProtoJSON allows both alphabets of base64, with padding or without.
fn decode(base64: &str) -> Option<Vec<u8>> {
    let digits = base64.bytes().filter(|byte| !byte.is_ascii_whitespace() && *byte != b'=');
    let standard = digits.map(|digit| match digit {
        b'-' => b'+',
        b'_' => b'/',
        other => other,
    });
    STANDARD_NO_PAD.decode(standard.collect::<Vec<_>>()).ok()
}
