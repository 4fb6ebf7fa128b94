//! The page's files, which `build.rs` has put into the executable. They hold no secret, and need no token.

use std::io::Read;
use std::ops::Range;

use axum::body::Body;
use axum::http::header::{
    ACCEPT_ENCODING, CACHE_CONTROL, CONTENT_ENCODING, CONTENT_SECURITY_POLICY, CONTENT_TYPE, ETAG,
    IF_NONE_MATCH, REFERRER_POLICY, VARY,
};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};

struct Asset {
    path: &'static str,
    tag: u64,
    /// In `PACKED`, as gzip.
    place: Range<usize>,
}

static PACKED: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/assets.bin"));
static ASSETS: &[Asset] = include!(concat!(env!("OUT_DIR"), "/assets.rs"));

/// Mermaid makes markup and styles of a model's text, so its frame has no origin and no network.
const FOR_DIAGRAMS: &str = "default-src 'none'; script-src 'self'; style-src 'unsafe-inline'; frame-ancestors 'self'; sandbox allow-scripts";
/// The one frame that may load images from elsewhere, which it does only on a click.
const FOR_OUTSIDE: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data: https: http:; frame-ancestors 'self'";

fn media_type(path: &str) -> &'static str {
    match path.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        Some("woff2") => "font/woff2",
        _ => "text/plain; charset=utf-8",
    }
}

pub async fn serve(uri: Uri, headers: HeaderMap) -> Response {
    let path =
        Some(uri.path().trim_start_matches('/')).filter(|path| !path.is_empty()).unwrap_or("index.html");
    let Some(asset) = ASSETS.iter().find(|asset| asset.path == path) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let (tag, packed) = (format!("W/\"{:x}\"", asset.tag), &PACKED[asset.place.clone()]);
    let has = |name, text: &str| {
        headers.get(name).and_then(|value| value.to_str().ok()).is_some_and(|own| own.contains(text))
    };
    let content = match () {
        () if has(IF_NONE_MATCH, &tag) => StatusCode::NOT_MODIFIED.into_response(),
        () if has(ACCEPT_ENCODING, "gzip") => ([(CONTENT_ENCODING, "gzip")], packed).into_response(),
        () => {
            let mut plain = Vec::new();
            let read = flate2::read::GzDecoder::new(packed).read_to_end(&mut plain);
            read.map(|_| Body::from(plain)).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR).into_response()
        }
    };
    let of_frame = match path {
        "frames/diagram.html" => {
            Some([(CONTENT_SECURITY_POLICY, FOR_DIAGRAMS), (REFERRER_POLICY, "no-referrer")])
        }
        // OpenStreetMap asks to be told which site wants its tiles.
        "frames/outside.html" => Some([(CONTENT_SECURITY_POLICY, FOR_OUTSIDE), (REFERRER_POLICY, "origin")]),
        _ => None,
    };
    (
        [
            (CONTENT_TYPE, media_type(path)),
            (ETAG, &tag),
            (CACHE_CONTROL, "no-cache"),
            (VARY, "accept-encoding"),
        ],
        of_frame,
        content,
    )
        .into_response()
}
