//! The pages of a PDF as images, so that a model that sees can read a scan.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use common::child::Helper;
use common::isolated::Isolated;
use common::{Call, Code, Error, Result};
use hayro::hayro_interpret::font::FontQuery;
use hayro::hayro_interpret::hayro_cmap::CidFamily;
use hayro::hayro_interpret::{InterpreterSettings, InterpreterWarning};
use hayro::vello_cpu::color::palette::css::WHITE;
use hayro::{PixmapSettings, RenderCache, RenderSettings};
use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::PngEncoder;
use image::{DynamicImage, RgbaImage};
use serde::{Deserialize, Serialize};

use super::Fault;
use crate::markup::markdown;
use crate::picture::{self, Picture};
use crate::{Converted, Outcome, damaged};

/// This is about 170 dots an inch on A4, at which small print can be read and providers scale little.
const PIXELS: f32 = 2.8e6;
const MAX_SIDE: f32 = 4000.0;
const JPEG_QUALITY: u8 = 80;
/// A page of text or of line art takes less than this as a PNG, and a photographed one much more.
const MAX_PNG_BYTES: usize = 500_000;
const TRANSCRIBED: &str = "(A model has read this page from its image.)";

static RENDERER: Isolated<Job, Outcome<Rendered>> = Isolated::new("pdf-page", render_here, crate::TIMEOUT);

pub(crate) const HELPER: Helper = Helper { name: "pdf-page", main: |_| RENDERER.serve() };

/// A converted document, with the pages that only their images can give.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Reading {
    pub converted: Converted,
    /// The pages of a PDF whose text is missing or garbled, counted from 1.
    pub unread_pages: Vec<u32>,
    /// The pages whose text is read, but which have large pictures too.
    pub pictured_pages: Vec<u32>,
    /// No page has any text.
    pub is_scan: bool,
}

#[derive(Serialize, Deserialize)]
struct Job {
    bytes: Vec<u8>,
    number: u32,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Rendered {
    /// None if there is no such page.
    pub image: Option<Vec<u8>>,
    pub page_count: usize,
    pub lacks_glyphs: bool,
}

pub struct PageImage {
    pub picture: Picture,
    pub page_count: usize,
}

/// Page `number`, counted from 1, in at most `room` bytes. Blocks. `name` is how messages call the file.
pub fn image(bytes: &[u8], number: u32, room: usize, name: &str, call: &Call) -> Result<PageImage> {
    if !crate::is_pdf(bytes) {
        return Err(Error::argument(format!(
            "{name} is no PDF, so it has no pages to show. Leave out `page`."
        )));
    }
    let outcome = RENDERER.run(&Job { bytes: bytes.to_vec(), number }, call)?;
    let Rendered { image, page_count, lacks_glyphs } = crate::explained(outcome, name)?;
    let image = image.ok_or_else(|| Error::argument(format!("{name} has the pages 1 to {page_count}.")))?;
    let picture = picture::fit(image, room, name, call)?;
    let lacking = "The page uses a font that the file does not hold, so some characters are not drawn.";
    Ok(PageImage {
        picture: Picture { warning: lacks_glyphs.then(|| lacking.into()), ..picture },
        page_count,
    })
}

fn render_here(Job { bytes, number }: Job) -> Outcome<Rendered> {
    render(bytes, number)
}

pub(super) fn render(bytes: Vec<u8>, number: u32) -> Outcome<Rendered> {
    let pdf = super::open(bytes)?;
    let page_count = pdf.pages().len();
    let Some(page) = number.checked_sub(1).and_then(|at| pdf.pages().get(at as usize)) else {
        return Ok(Rendered { image: None, page_count, lacks_glyphs: false });
    };
    let (width, height) = page.render_dimensions();
    let scale = (PIXELS / (width * height)).sqrt().min(MAX_SIDE / width.max(height));
    if !(width.min(height) * scale).is_normal() || width.min(height) * scale < 1.0 {
        return Err(damaged("the page has no size"));
    }

    let lacks_glyphs = Arc::new(AtomicBool::new(false));
    let lacks_picture = Arc::new(AtomicBool::new(false));
    let mut settings = InterpreterSettings::default();
    let (built_in, flag) = (settings.font_resolver, lacks_glyphs.clone());
    settings.font_resolver = Arc::new(move |query| {
        // The fonts that stand in have only Latin letters.
        if let FontQuery::Fallback(font) = query
            && font.character_collection.as_ref().is_some_and(|set| set.family != CidFamily::AdobeIdentity)
        {
            flag.store(true, Ordering::Relaxed);
        }
        built_in(query)
    });
    let flag = lacks_picture.clone();
    settings.warning_sink = Arc::new(move |warning| {
        flag.fetch_or(matches!(warning, InterpreterWarning::ImageDecodeFailure), Ordering::Relaxed);
    });
    let size = PixmapSettings { x_scale: scale, y_scale: scale, bg_color: WHITE };
    let pixmap = hayro::render(page, &RenderCache::new(), &settings, &RenderSettings::default(), &size);
    let pixels = RgbaImage::from_raw(
        pixmap.width().into(),
        pixmap.height().into(),
        pixmap.data_as_u8_slice().to_vec(),
    );
    let pixels = pixels.ok_or_else(|| damaged("the page cannot be drawn"))?;
    if lacks_picture.load(Ordering::Relaxed) && pixels.iter().all(|value| *value == u8::MAX) {
        return Err(damaged("the page's picture cannot be decoded"));
    }
    let image = Some(encoded(&DynamicImage::from(pixels).into_rgb8().into()).map_err(damaged)?);
    Ok(Rendered { image, page_count, lacks_glyphs: lacks_glyphs.load(Ordering::Relaxed) })
}

fn encoded(page: &DynamicImage) -> image::ImageResult<Vec<u8>> {
    let mut bytes = Vec::new();
    page.write_with_encoder(PngEncoder::new(&mut bytes))?;
    if bytes.len() > MAX_PNG_BYTES {
        bytes.clear();
        page.write_with_encoder(JpegEncoder::new_with_quality(&mut bytes, JPEG_QUALITY))?;
    }
    Ok(bytes)
}

impl Reading {
    /// Fails for a scan. `advice` is a sentence that says what to do instead.
    pub(crate) fn unless_scan(self, name: &str, advice: &str) -> Result<Converted> {
        if self.is_scan {
            return Err(Error::new(
                Code::UNREADABLE,
                format!("{name} has no text: it is a scanned PDF. {advice}"),
            ));
        }
        Ok(self.converted)
    }

    /// For a tool that shows a page when it is given `page`: the warning or the error says what to pass.
    pub fn with_page_advice(mut self, name: &str) -> Result<Converted> {
        let mut pages = [&self.unread_pages[..], &self.pictured_pages].concat();
        pages.sort_unstable();
        let advice = match pages[..] {
            [] => return Ok(self.converted),
            [only] => format!("Pass `page={only}` to see that page as an image."),
            [first, .., last] => {
                format!(
                    "Pass `page={first}` to see that page as an image, and likewise for the others up to {last}."
                )
            }
        };
        self.converted.warnings.push(advice.clone());
        self.unless_scan(name, &advice)
    }

    /// Puts what a model has read on an unread page in place of that page's text. The comments on the page stay.
    pub fn transcribe(&mut self, number: u32, transcript: &str) {
        let text = &mut self.converted.text;
        let mark = |number| format!("<!-- {} -->\n", super::place(number));
        let Some(start) = text.find(&mark(number)).map(|at| at + mark(number).len()) else { return };
        let end = text[start..].find(&format!("\n{}", mark(number + 1))).map_or(text.len(), |at| start + at);
        let comments = text[start..end].lines().filter(|line| line.starts_with("<!--"));
        // An open comment in the transcript would hide the pages after it, and an open fence show their comments.
        let transcript = markdown::closed(transcript.trim().replace("<!--", "&lt;!--"));
        let blocks = [TRANSCRIBED, &transcript].into_iter().chain(comments);
        let page: String = blocks.map(|block| format!("\n{block}\n")).collect();
        text.replace_range(start..end, &page);
        self.is_scan = false;
        self.unread_pages.retain(|page| *page != number);
        if self.unread_pages.is_empty() {
            let is_settled = |warning: &str| {
                [Fault::Scanned, Fault::Garbled].iter().any(|fault| warning.starts_with(fault.warning()))
            };
            self.converted.warnings.retain(|warning| !is_settled(warning));
        }
    }
}
