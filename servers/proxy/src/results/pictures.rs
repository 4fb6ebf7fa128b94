//! Making the pictures of another server's result fit in a reply.

use base64::prelude::{BASE64_STANDARD, Engine};
use common::{Call, Members, Result, blocking, media};
use extract::picture;
use serde_json::{Value, json};

/// A picture that had to be smaller than this would show too little to be of use.
const LEAST_BYTES: usize = 20_000;

/// Scales the pictures down until all media take at most `room` bytes of Base64. Those that still do not fit, such as
/// sounds, are taken out of `result` and returned.
pub async fn fit(result: &mut Members, room: usize, call: &Call) -> Result<Vec<Value>> {
    let Some(Value::Array(blocks)) = result.get_mut("content") else { return Ok(Vec::new()) };
    let sizes: Vec<_> =
        blocks.iter().filter(|block| media::is_media(block)).map(|block| media::data(block).len()).collect();
    if sizes.iter().sum::<usize>() <= room {
        return Ok(Vec::new());
    }
    let share = common::paging::fair_share(sizes, room).max(LEAST_BYTES);
    let (given, call) = (std::mem::take(blocks), call.clone());
    let (kept, left_out) = blocking(move || fit_blocks(given, share, room, &call)).await?;
    *blocks = kept;
    Ok(left_out)
}

/// The blocks that stay, and those that do not.
fn fit_blocks(
    blocks: Vec<Value>,
    share: usize,
    mut room: usize,
    call: &Call,
) -> Result<(Vec<Value>, Vec<Value>)> {
    let (mut kept, mut left_out) = (Vec::new(), Vec::new());
    for mut block in blocks {
        if !media::is_media(&block) {
            kept.push(block);
            continue;
        }
        let is_scalable = media::data(&block).len() > share && share <= room;
        let warning = if is_scalable { scale(&mut block, share, call) } else { None };
        call.check()?;
        match media::data(&block).len() {
            size if size <= share.min(room) => {
                room -= size;
                kept.push(block);
                kept.extend(warning.map(|text| json!({"type": "text", "text": text})));
            }
            _ => left_out.push(block),
        }
    }
    Ok((kept, left_out))
}

/// Gives the warning that goes with the smaller picture, or `None` if the block is no picture that can be decoded.
fn scale(block: &mut Value, base64_bytes: usize, call: &Call) -> Option<String> {
    let bytes = BASE64_STANDARD.decode(media::data(block)).ok()?;
    let fitted = picture::fit(bytes, base64_bytes / 4 * 3, "The picture", call).ok()?;
    let (holder, key) =
        if block["data"].is_string() { (block, "data") } else { (&mut block["resource"], "blob") };
    holder[key] = BASE64_STANDARD.encode(fitted.bytes).into();
    holder["mimeType"] = fitted.mime_type.into();
    fitted.warning
}
