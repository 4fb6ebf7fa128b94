//! Making a picture small enough for a reply.

use std::io::Cursor;

use common::child::Helper;
use common::isolated::Isolated;
use common::{Call, Code, Error, Result};
use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::PngEncoder;
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader, ImageResult, RgbImage};
use serde::{Deserialize, Serialize};

/// In Base64 this is 880,000 bytes, which leaves room for a reply's text within Claude Desktop's 1 MB.
pub const REPLY_BYTES: usize = 660_000;
/// Model providers refuse a picture with a longer side.
const MAX_SIDE: u32 = 8000;
/// Providers scale a picture of more pixels down themselves, so a reply's bytes are better spent on quality.
const USEFUL_PIXELS: f64 = 4e6;
/// Decoding takes up to 8 bytes for each.
const MAX_PIXELS: u64 = 150_000_000;
const JPEG_QUALITY: u8 = 80;

static SCALER: Isolated<Job, std::result::Result<Scaled, Failure>> =
    Isolated::new("picture", scale_here, crate::TIMEOUT);

/// A server that fits pictures must list this.
pub const HELPER: Helper = Helper { name: "picture", main: |_| SCALER.serve() };

pub struct Picture {
    pub mime_type: &'static str,
    pub bytes: Vec<u8>,
    /// How it differs from the original, if it does.
    pub warning: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Job {
    bytes: Vec<u8>,
    room: usize,
}

#[derive(Serialize, Deserialize)]
struct Scaled {
    bytes: Vec<u8>,
    from: (u32, u32),
    to: (u32, u32),
}

#[derive(Serialize, Deserialize)]
enum Failure {
    Damaged(String),
    TooManyPixels,
}

impl From<ImageError> for Failure {
    fn from(error: ImageError) -> Failure {
        match error {
            ImageError::Limits(_) => Failure::TooManyPixels,
            error => Failure::Damaged(common::text::clip(&error.to_string(), 200).into_owned()),
        }
    }
}

/// The picture in at most `room` bytes, and unchanged if it fits as it is. Blocks. `name` is how messages call it.
pub fn fit(bytes: Vec<u8>, room: usize, name: &str, call: &Call) -> Result<Picture> {
    let unknown = || Error::new(Code::UNREADABLE, format!("{name} is no PNG, JPEG, GIF or WebP picture."));
    let mime_type = crate::image_type(&bytes).ok_or_else(unknown)?;
    let is_too_long = |(width, height): (u32, u32)| width.max(height) > MAX_SIDE;
    if bytes.len() <= room && !reader(&bytes).and_then(ImageReader::into_dimensions).is_ok_and(is_too_long) {
        return Ok(Picture { mime_type, bytes, warning: None });
    }
    // PNG and WebP announce an animation in a chunk near their start.
    let may_be_animated =
        mime_type == "image/gif" || bytes.windows(4).take(4096).any(|tag| tag == b"acTL" || tag == b"ANIM");
    match SCALER.run(&Job { bytes, room }, call)? {
        Some(Ok(scaled)) => Ok(Picture {
            mime_type: crate::image_type(&scaled.bytes).ok_or_else(unknown)?,
            warning: Some(scaled.warning(may_be_animated)),
            bytes: scaled.bytes,
        }),
        Some(Err(Failure::Damaged(cause))) => Err(Error::new(
            Code::UNREADABLE,
            format!("{name} is damaged or cut short: {cause}. Get a new copy."),
        )),
        Some(Err(Failure::TooManyPixels)) | None => Err(Error::new(
            Code::TOO_LARGE,
            format!(
                "{name} has over {} million pixels, or cannot be scaled down within {} s.",
                MAX_PIXELS / 1_000_000,
                crate::TIMEOUT.as_secs()
            ),
        )),
    }
}

impl Scaled {
    fn warning(&self, may_be_animated: bool) -> String {
        let Scaled { from, to, .. } = self;
        let change = if from == to {
            format!("compressed anew, at its own {}x{} pixels,", from.0, from.1)
        } else {
            format!("scaled down from {}x{} to {}x{} pixels", from.0, from.1, to.0, to.1)
        };
        let frames = if may_be_animated { " Of an animation, only the first frame is shown." } else { "" };
        format!("The picture was {change} to fit in a reply.{frames}")
    }
}

fn reader(bytes: &[u8]) -> ImageResult<ImageReader<Cursor<&[u8]>>> {
    Ok(ImageReader::new(Cursor::new(bytes)).with_guessed_format()?)
}

fn scale_here(Job { bytes, room }: Job) -> std::result::Result<Scaled, Failure> {
    let reader = reader(&bytes)?;
    let is_photo = reader.format() == Some(ImageFormat::Jpeg);
    let mut decoder = reader.into_decoder()?;
    let (width, height) = decoder.dimensions();
    if u64::from(width) * u64::from(height) > MAX_PIXELS {
        return Err(Failure::TooManyPixels);
    }
    // The new file has no EXIF tag to say which way is up.
    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    let mut original = DynamicImage::from_decoder(decoder)?;
    original.apply_orientation(orientation);
    let from = (original.width(), original.height());

    let by_area = (USEFUL_PIXELS / (f64::from(width) * f64::from(height))).sqrt();
    let mut scale = by_area.min(f64::from(MAX_SIDE) / f64::from(width.max(height))).min(1.0);
    let mut tries_png = !is_photo;
    loop {
        let side = |pixels: u32| ((f64::from(pixels) * scale) as u32).max(1);
        let to = (side(from.0), side(from.1));
        let picture = if to == from { original.clone() } else { original.thumbnail_exact(to.0, to.1) };
        let mut bytes = Vec::new();
        // PNG keeps the text of a screenshot sharp, and is worth one try.
        if std::mem::take(&mut tries_png) {
            picture.write_with_encoder(PngEncoder::new(&mut bytes))?;
        }
        if bytes.is_empty() || bytes.len() > room {
            bytes.clear();
            on_white(picture).write_with_encoder(JpegEncoder::new_with_quality(&mut bytes, JPEG_QUALITY))?;
        }
        if bytes.len() <= room || to == (1, 1) {
            return Ok(Scaled { bytes, from, to });
        }
        scale *= 0.95 * (room as f64 / bytes.len() as f64).sqrt();
    }
}

/// JPEG has no transparency, and what is transparent is often stored as black.
fn on_white(picture: DynamicImage) -> DynamicImage {
    if !picture.has_alpha() {
        return picture.into_rgb8().into();
    }
    let picture = picture.into_rgba8();
    let flat = RgbImage::from_fn(picture.width(), picture.height(), |x, y| {
        let [red, green, blue, alpha] = picture.get_pixel(x, y).0;
        let blend = |value: u8| 255 - (u16::from(255 - value) * u16::from(alpha) / 255) as u8;
        [red, green, blue].map(blend).into()
    });
    flat.into()
}
