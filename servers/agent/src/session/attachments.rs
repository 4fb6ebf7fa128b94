//! Files that go with a goal. A text is a fenced block in it, as in the original.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use common::confined::read_file;
use common::text::{one_line, prefix_chars, quoted};
use common::{Call, Code, Error, Result, decode};
use extract::{Format, Source};
use model::Image;
use serde::{Deserialize, Serialize};

use super::commands::fenced;
use super::scans::{self, ScannedPage};
use crate::custom::with_mentions;

pub const MAX_ATTACHMENTS: usize = 10;
/// Of a file.
pub const MAX_ATTACHMENT_BYTES: usize = 32 << 20;
/// Of the text of all files of one goal.
const MAX_CHARS: usize = 1_000_000;
const MAX_NAME_CHARS: usize = 200;
const INFO: &str = "attachment ";
const FOR_AN_IMAGE: &str = "(An image, which follows.)";

#[derive(Clone, Serialize, Deserialize)]
pub struct Attachment {
    pub name: String,
    #[serde(default)]
    pub text: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image: Option<Image>,
    /// Of a PDF.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pages: Vec<ScannedPage>,
    /// What the text lacks of the file.
    #[serde(default)]
    pub warnings: Vec<String>,
}

#[derive(Default)]
pub struct Message {
    pub text: String,
    pub attachments: Vec<Attachment>,
}

fn too_long(what: &str) -> Error {
    Error::new(
        Code::TOO_LARGE,
        format!("{what} more than {MAX_CHARS} characters. Attach a part, or ingest it into a wiki."),
    )
}

impl Attachment {
    /// Blocks.
    pub fn read(name: &str, bytes: Vec<u8>, call: &Call) -> Result<Attachment> {
        let mut attachment = Attachment {
            name: name.to_owned(),
            text: String::new(),
            image: None,
            pages: Vec::new(),
            warnings: Vec::new(),
        };
        if let Some(kind) = extract::image_type(&bytes) {
            if bytes.len() as u64 > extract::MAX_IMAGE_BYTES {
                let most = extract::MAX_IMAGE_BYTES >> 20;
                return Err(Error::new(
                    Code::TOO_LARGE,
                    format!("{} is over {most} MiB, which models refuse. Scale it down.", quoted(name)),
                ));
            }
            attachment.image = Some(Image { mime_type: kind.to_owned(), data: STANDARD.encode(bytes) });
        } else {
            let convert = |source| extract::convert(&source, &quoted(name), call);
            let text = || decode::with_plain_line_ends(decode::detected(&bytes, "text/plain")).into_owned();
            let converted = match Format::of(name, "", &bytes) {
                Some(Format::Document) if extract::is_pdf(&bytes) => {
                    let converted;
                    (converted, attachment.pages) = scans::read(bytes, &quoted(name), call)?;
                    converted
                }
                Some(Format::Document) => {
                    convert(Source::Document { bytes, remarks: extract::Remarks::Shown })?
                }
                Some(Format::Notebook) if !bytes.is_empty() => convert(Source::Notebook(text()))?,
                Some(Format::Markup(syntax)) if !bytes.is_empty() => {
                    convert(Source::Markup { text: text(), syntax })?
                }
                _ => text().into(),
            };
            attachment.text = converted.text;
            attachment.warnings = converted.warnings;
        }
        match () {
            () if attachment.text.contains('\0') => Err(Error::new(
                Code::UNREADABLE,
                format!("{} is no text, image, PDF, Office or OpenDocument file.", quoted(name)),
            )),
            () if attachment.image.is_none() && attachment.text.trim().is_empty() => {
                Ok(Attachment { warnings: vec!["The file is empty.".to_owned()], ..attachment })
            }
            () if attachment.text.chars().count() > MAX_CHARS => {
                Err(too_long(&format!("{} has", quoted(name))))
            }
            () => Ok(attachment),
        }
    }

    fn block(&self) -> String {
        let name = one_line(prefix_chars(&self.name, MAX_NAME_CHARS)).replace('`', "'");
        let warnings: String = self.warnings.iter().map(|warning| format!("\n\n({warning})")).collect();
        let text = if self.image.is_some() { FOR_AN_IMAGE } else { self.text.trim_end() };
        let pages = self
            .pages
            .iter()
            .map(|page| fenced(&format!("{INFO}{name}, page {}", page.number), FOR_AN_IMAGE));
        let file = fenced(&format!("{INFO}{name}"), &(text.to_owned() + &warnings));
        [file].into_iter().chain(pages).collect::<Vec<_>>().join("\n\n")
    }
}

impl Message {
    /// With the files that `@path` names in `text`. It blocks.
    pub fn with_mentioned_files(text: &str, call: &Call) -> Result<Message> {
        let mut attachments = Vec::<Attachment>::new();
        let text = with_mentions(text, |name, path| {
            if attachments.iter().all(|own| own.name != name) && attachments.len() <= MAX_ATTACHMENTS {
                let unreadable = |error| {
                    Error::new(Code::UNREADABLE, format!("{} cannot be read: {error}.", quoted(name)))
                };
                attachments.push(Attachment::read(
                    name,
                    read_file(path, MAX_ATTACHMENT_BYTES as u64).map_err(unreadable)?,
                    call,
                )?);
            }
            Ok(name.to_owned())
        })?;
        Ok(Message { text, attachments })
    }

    pub fn missing_files(text: &str) -> Vec<String> {
        crate::custom::missing_files(text)
    }

    /// Takes the attachments out of a goal, without their images.
    pub fn of_goal(goal: &str) -> Message {
        let (mut message, mut lines) = (Message::default(), goal.lines());
        while let Some(line) = lines.next() {
            let (fence, info) = line.split_at(line.len() - line.trim_start_matches('`').len());
            let Some(name) = info.strip_prefix(INFO).filter(|_| fence.len() >= 3) else {
                message.text.extend([line, "\n"]);
                continue;
            };
            let text =
                lines.by_ref().take_while(|line| line.trim_end() != fence).collect::<Vec<_>>().join("\n");
            message.attachments.push(Attachment {
                name: name.to_owned(),
                text,
                image: None,
                pages: Vec::new(),
                warnings: Vec::new(),
            });
        }
        Message { text: message.text.trim_end().to_owned(), ..message }
    }

    /// With its images too.
    pub fn of_exchange(exchange: &super::Exchange) -> Message {
        let mut message = Message::of_goal(&exchange.goal);
        let places = message.attachments.iter_mut().filter(|own| own.text == FOR_AN_IMAGE);
        places.zip(&exchange.images).for_each(|(own, image)| own.image = Some(image.clone()));
        message
    }

    pub fn check(&self) -> Result<()> {
        if self.attachments.len() > MAX_ATTACHMENTS {
            return Err(Error::new(
                Code::TOO_LARGE,
                format!("A message has at most {MAX_ATTACHMENTS} files."),
            ));
        }
        match self.attachments.iter().map(|own| own.text.chars().count()).sum::<usize>() {
            ..=MAX_CHARS => Ok(()),
            _ => Err(too_long("Together, the files have")),
        }
    }

    pub fn goal(&self) -> String {
        [self.text.clone()]
            .into_iter()
            .chain(self.attachments.iter().map(Attachment::block))
            .collect::<Vec<_>>()
            .join("\n\n")
    }

    /// Keeps the first `most` images of scanned pages. The others stay marked in their files' text.
    pub(super) fn limit_pages(&mut self, mut most: usize) {
        for file in &mut self.attachments {
            if let Some(first) = file.pages.get(most) {
                file.warnings.push(format!(
                    "This message has no room for the images of page {} and later ones.",
                    first.number
                ));
                file.pages.truncate(most);
            }
            most -= file.pages.len();
        }
    }

    pub(super) fn into_parts(mut self) -> Result<(String, Vec<Image>)> {
        self.check()?;
        self.limit_pages(scans::MAX_PAGES);
        let images =
            |file: Attachment| file.image.into_iter().chain(file.pages.into_iter().map(|page| page.image));
        Ok((self.goal(), self.attachments.into_iter().flat_map(images).collect()))
    }
}
