//! What a server sends, as a model can take it.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use qed_agent::{CallContext, ToolOutput};
use qed_llm::Part;
use qed_secrets::Secrets;
use qed_session::Store;
use qed_tools::Capture;
use serde_json::Value;

const MAX_IMAGES: usize = 20;

/// The rules that hold for any tool's output.
pub struct Shaper {
    pub store: Store,
    pub secrets: Secrets,
    pub head_chars: usize,
    pub tail_chars: usize,
    pub resize_images: bool,
}

impl Shaper {
    /// Content blocks for the model, and `whole` for a script.
    pub async fn output(self: &Arc<Self>, blocks: Vec<Value>, whole: Value, call: &CallContext<'_>) -> ToolOutput {
        let (shaper, sees_images) = (self.clone(), call.model_sees_images);
        let room = call.relay.map(|_| call.max_result_bytes);
        let shaped = tokio::task::spawn_blocking(move || shaper.parts(&blocks, room, sees_images)).await;
        match shaped {
            Ok(content) => ToolOutput { content, structured: Some(whole), ..ToolOutput::default() },
            Err(error) => ToolOutput::error(error.to_string()),
        }
    }

    /// One text, then the images. Without `room` a script is reading, and nothing is stored.
    fn parts(&self, blocks: &[Value], room: Option<usize>, sees_images: bool) -> Vec<Part> {
        let mut images = Vec::new();
        let mut show = |bytes: &[u8]| match (sees_images, images.len() < MAX_IMAGES) {
            (false, _) => "[An image, which this model cannot see.]".to_owned(),
            (_, false) => format!("[An image beyond the first {MAX_IMAGES}, left out.]"),
            _ => match qed_tools::picture(bytes, self.resize_images) {
                Ok((image, note)) => {
                    images.push(image);
                    note
                }
                Err(error) => format!("[An image that cannot be shown: {error}]"),
            },
        };
        let texts = blocks.iter().map(|block| match (read(block), room) {
            (Block::Text(text), _) => text,
            (Block::Data { kind, .. }, None) => format!("[{kind}]"),
            (Block::Data { kind, bytes }, _) if kind.starts_with("image/") => show(&bytes),
            (Block::Data { kind, bytes }, _) => match self.store.put(&bytes) {
                Ok(reference) => format!("[{} bytes of {kind}, kept as {reference}]", bytes.len()),
                Err(error) => format!("[{} bytes of {kind}, which could not be kept: {error}]", bytes.len()),
            },
        });
        let text = Vec::from_iter(texts.filter(|text| !text.is_empty())).join("\n");
        let text = match room {
            _ if text.is_empty() && images.is_empty() => "(no output)".into(),
            Some(room) => self.cut(&text, room),
            None => text,
        };
        (!text.is_empty()).then(|| Part::text(text)).into_iter().chain(images).collect()
    }

    fn cut(&self, text: &str, room: usize) -> String {
        let share = (room as f64 / self.head_chars.saturating_add(self.tail_chars) as f64).min(1.0);
        let [head, tail] = [self.head_chars, self.tail_chars].map(|chars| (chars as f64 * share) as usize);
        let mut capture = Capture::new(self.store.clone(), self.secrets.stream(), head, tail);
        capture.push(text.as_bytes());
        capture.finish()
    }
}

enum Block {
    Text(String),
    Data { kind: String, bytes: Vec<u8> },
}

/// A content block, or the contents of a resource.
fn read(block: &Value) -> Block {
    let block = block.get("resource").unwrap_or(block);
    let field = |key: &str| block[key].as_str();
    if let Some(text) = field("text") {
        return Block::Text(text.to_owned());
    }
    if field("type") == Some("resource_link") {
        let about = ["uri", "name", "mimeType", "description"].into_iter().filter_map(field);
        return Block::Text(format!("[A resource for read_mcp_resource: {}]", Vec::from_iter(about).join(", ")));
    }
    let Some(encoded) = field("data").or(field("blob")) else { return Block::Text(block.to_string()) };
    let kind = field("mimeType").and_then(|kind| kind.split(';').next()).unwrap_or("binary data").trim().to_lowercase();
    let is_text = kind.starts_with("text/") || ["/json", "+json", "/xml", "+xml"].iter().any(|end| kind.ends_with(end));
    match BASE64_STANDARD.decode(encoded.replace(['\r', '\n'], "")) {
        Ok(bytes) if is_text => Block::Text(String::from_utf8_lossy(&bytes).into_owned()),
        Ok(bytes) => Block::Data { kind, bytes },
        Err(_) => Block::Text(format!("[{kind} that is not valid Base64]")),
    }
}

pub(crate) fn as_text(block: &Value) -> String {
    match read(block) {
        Block::Text(text) => text,
        Block::Data { kind, .. } => format!("[{kind}, left out]"),
    }
}
