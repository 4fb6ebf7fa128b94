//! Making the pictures of another server's result fit in a reply.

use base64::prelude::{BASE64_STANDARD, Engine};
use common::{Call, Members, Result, blocking, media};
use extract::picture;
use serde_json::{Value, json};

/// A picture that had to be smaller than this would show too little to be of use.
const LEAST_BYTES: usize = 20_000;

/// Scales the pictures down until each has sides that a model takes, and all media take at most `room` bytes of Base64.
/// Media that still do not fit, such as sounds, are taken out of `result` and returned.
pub async fn fit(result: &mut Members, room: usize, call: &Call) -> Result<Vec<Value>> {
    let Some(Value::Array(blocks)) = result.get_mut("content") else { return Ok(Vec::new()) };
    let sizes: Vec<_> =
        blocks.iter().filter(|block| media::is_media(block)).map(|block| media::data(block).len()).collect();
    if sizes.is_empty() {
        return Ok(Vec::new());
    }
    let growth = room.saturating_sub(sizes.iter().sum()) / sizes.len();
    let share = common::paging::fair_share(sizes, room).max(LEAST_BYTES);
    let (given, call) = (std::mem::take(blocks), call.clone());
    let (kept, left_out) = blocking(move || fit_blocks(given, share, growth, room, &call)).await?;
    *blocks = kept;
    Ok(left_out)
}

/// The blocks that stay, and those that do not. None takes more than `share`, and one that is encoded anew may gain
/// `growth` bytes.
fn fit_blocks(
    blocks: Vec<Value>,
    share: usize,
    growth: usize,
    mut room: usize,
    call: &Call,
) -> Result<(Vec<Value>, Vec<Value>)> {
    let (mut kept, mut left_out) = (Vec::new(), Vec::new());
    for mut block in blocks {
        if !media::is_media(&block) {
            kept.push(block);
            continue;
        }
        let size = media::data(&block).len();
        let allowed = (size + growth).max(LEAST_BYTES).min(share);
        let scaled = if size.min(allowed) <= room { scale(&mut block, allowed, call) } else { Ok(None) };
        call.check()?;
        match (scaled, media::data(&block).len()) {
            (Ok(warning), size) if size <= share.min(room) => {
                room -= size;
                kept.push(block);
                kept.extend(warning.map(|text| json!({"type": "text", "text": text})));
            }
            _ => left_out.push(block),
        }
    }
    Ok((kept, left_out))
}

/// Gives the warning that goes with the smaller picture, or `None` if the block is no picture or fits as it is.
/// Fails for a picture that is too large and cannot be scaled.
fn scale(block: &mut Value, base64_bytes: usize, call: &Call) -> Result<Option<String>> {
    let decoded = BASE64_STANDARD.decode(media::data(block)).ok();
    let Some(bytes) = decoded.filter(|bytes| extract::image_type(bytes).is_some()) else { return Ok(None) };
    let fitted = picture::fit(bytes, base64_bytes / 4 * 3, "The picture", call)?;
    if fitted.warning.is_some() {
        let (holder, key) =
            if block["data"].is_string() { (block, "data") } else { (&mut block["resource"], "blob") };
        holder[key] = BASE64_STANDARD.encode(fitted.bytes).into();
        holder["mimeType"] = fitted.mime_type.into();
    }
    Ok(fitted.warning)
}
