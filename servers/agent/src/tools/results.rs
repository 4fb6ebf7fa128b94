//! A tool's result as a model gets it.

use common::text::quoted;
use common::{Members, Result};
use model::{Image, ToolResult};
use proxy_server::is_error;
use serde_json::Value;

use crate::job::Job;

pub const KEPT: &str =
    "The result is large, and is kept whole. `readresult` reads parts of this `resultFile`.";
const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];
/// In Base64. Providers refuse more.
const MAX_IMAGE_BYTES: usize = 5 << 20;

/// However many blocks it has, it is one result.
pub fn for_model(result: &Members, lead: Option<String>) -> ToolResult {
    let (mut texts, mut images) = (Vec::from_iter(lead), Vec::new());
    for block in result.get("content").and_then(Value::as_array).into_iter().flatten() {
        let inner = block.get("resource").unwrap_or(block);
        let (mime_type, data) = (
            inner["mimeType"].as_str().unwrap_or_default(),
            inner["data"].as_str().or(inner["blob"].as_str()),
        );
        match (inner["text"].as_str(), data) {
            (Some(text), _) => texts
                .push(inner["uri"].as_str().map_or_else(|| text.to_owned(), |uri| format!("{uri}\n{text}"))),
            (_, Some(data)) if IMAGE_TYPES.contains(&mime_type) && data.len() <= MAX_IMAGE_BYTES => {
                images.push(Image { mime_type: mime_type.to_owned(), data: data.to_owned() });
            }
            (_, Some(data)) => texts.push(format!(
                "({} bytes of {}, which you cannot be shown.)",
                data.len() / 4 * 3,
                quoted(mime_type)
            )),
            _ => texts.push(block.to_string()),
        }
    }
    let text = Some(texts.join("\n")).filter(|text| !text.trim().is_empty());
    ToolResult { text: text.unwrap_or_else(|| "(No text.)".to_owned()), images, is_error: is_error(result) }
}

/// Keeps `text` in the store of results, and gives what stands for it. A resumed run gets the same handle.
pub async fn set_aside(job: &Job<'_>, text: &str) -> Result<String> {
    let mut is_new = false;
    let keep = async {
        is_new = true;
        job.hub.set_aside(text, &job.call).await
    };
    let kept = job.once(&format!("kept-{}", crate::digest([text])), keep).await?;
    if !is_new {
        job.hub.restore(kept["resultFile"].as_str().unwrap_or_default(), text, &job.call).await?;
    }
    Ok(format!("{KEPT}\n{kept}"))
}
