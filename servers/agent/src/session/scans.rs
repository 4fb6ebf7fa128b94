//! The pages of an attached PDF that have no usable text, as images.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use common::{Call, Code, Result};
use extract::{Converted, Remarks, Source, pages, picture};
use model::Image;
use serde::{Deserialize, Serialize};

/// Of one message. Each image is sent again with every later step.
pub const MAX_PAGES: usize = 20;

#[derive(Clone, Serialize, Deserialize)]
pub struct ScannedPage {
    /// From 1.
    pub number: u32,
    pub image: Image,
}

/// Blocks. `name` is how messages call the file.
pub fn read(bytes: Vec<u8>, name: &str, call: &Call) -> Result<(Converted, Vec<ScannedPage>)> {
    let source = Source::Document { bytes: bytes.clone(), remarks: Remarks::Shown };
    let extract::Reading { mut converted, unread_pages, is_scan, .. } = extract::read(&source, name, call)?;
    let mut shown = Vec::new();
    for &number in unread_pages.iter().take(MAX_PAGES) {
        match pages::image(&bytes, number, picture::REPLY_BYTES, name, call) {
            Ok(pages::PageImage { picture, .. }) => {
                let image =
                    Image { mime_type: picture.mime_type.to_owned(), data: STANDARD.encode(picture.bytes) };
                shown.push(ScannedPage { number, image });
            }
            Err(error) if [Code::UNREADABLE, Code::TOO_LARGE].contains(&error.code) => {
                if is_scan && shown.is_empty() {
                    return Err(error);
                }
                converted
                    .warnings
                    .push(format!("Page {number} and later ones are not shown as images. {error}"));
                return Ok((converted, shown));
            }
            Err(error) => return Err(error),
        }
    }
    if let Some(first) = unread_pages.get(MAX_PAGES) {
        converted.warnings.push(format!(
            "Only {MAX_PAGES} pages are shown as images. Attach page {first} and later ones apart."
        ));
    }
    Ok((converted, shown))
}
