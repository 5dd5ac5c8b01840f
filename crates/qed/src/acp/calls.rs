//! What the editor shows of a tool call.

use std::path::Path;
use std::sync::Arc;

use qed_agent::{Event, ToolOutput};
use qed_llm::{JsonObject, Part};
use serde_json::{Value, json};

use super::content::{fenced, text};

pub struct Call {
    /// Unlike the model's, it is never used twice in a session.
    pub id: String,
    pub name: String,
    pub arguments: Arc<JsonObject>,
}

impl Call {
    pub fn start(&self, cwd: &Path) -> Value {
        let kind = match self.name.as_str() {
            "read" => "read",
            "edit" | "write" => "edit",
            "grep" | "find" | "ls" | "workspace_search" | "tool_search" => "search",
            "task_steps" => "think",
            _ if self.argument("command").or(self.argument("code")).is_some() => "execute",
            _ => "other",
        };
        json!({
            "sessionUpdate": "tool_call", "toolCallId": self.id, "title": self.title(cwd), "kind": kind,
            "status": "in_progress", "rawInput": self.arguments,
            "locations": self.locations(cwd, self.arguments.get("offset")),
        })
    }

    pub fn progress(&self, output: &ToolOutput) -> Value {
        json!({"sessionUpdate": "tool_call_update", "toolCallId": self.id, "content": printed(output)})
    }

    pub fn end(&self, output: &ToolOutput, is_error: bool, cwd: &Path) -> Value {
        let details = output.details.as_ref().unwrap_or(&Value::Null);
        let path = self.path(cwd).filter(|_| !is_error);
        let content = match (path, self.name.as_str(), details["patch"].as_str(), self.argument("content")) {
            (Some(path), "edit" | "write", Some(patch), _) => hunks(&path, patch),
            (Some(path), "write", _, Some(new)) => vec![json!({"type": "diff", "path": path, "newText": new})],
            _ => printed(output),
        };
        let mut update = ended(&self.id, !is_error);
        update["content"] = content.into();
        if let Some(line) = details.get("firstChangedLine") {
            update["locations"] = self.locations(cwd, Some(line));
        }
        update
    }

    pub fn path(&self, cwd: &Path) -> Option<String> {
        Some(qed_files::resolve(cwd, self.argument("path")?).to_string_lossy().into_owned())
    }

    fn title(&self, cwd: &Path) -> String {
        let start = Event::ToolExecutionStart {
            tool_call_id: String::new(),
            tool_name: self.name.clone(),
            args: self.arguments.clone(),
            parent_tool_call_id: None,
        };
        let line = qed_tui::progress_line(&start, cwd).unwrap_or_default();
        let title = line.trim_start_matches("→ ");
        title.strip_prefix("bash ").unwrap_or(title).to_owned()
    }

    fn locations(&self, cwd: &Path, line: Option<&Value>) -> Value {
        let line = line.and_then(|line| u32::try_from(line.as_u64()?).ok());
        self.path(cwd).map(|path| json!({"path": path, "line": line})).into_iter().collect()
    }

    fn argument(&self, name: &str) -> Option<&str> {
        self.arguments.get(name)?.as_str()
    }
}

pub fn ended(id: &str, is_well: bool) -> Value {
    json!({"sessionUpdate": "tool_call_update", "toolCallId": id, "status": if is_well { "completed" } else { "failed" }})
}

pub fn shown(markdown: &str) -> Value {
    json!({"type": "content", "content": text(markdown)})
}

fn printed(output: &ToolOutput) -> Vec<Value> {
    let block = |part: &Part| {
        part.as_text().map_or_else(|| json!({"type": "content", "content": part}), |text| shown(&fenced(text, "")))
    };
    output.content.iter().map(block).collect()
}

/// One diff for each hunk of a unified patch.
pub fn hunks(path: &str, patch: &str) -> Vec<Value> {
    // A lone CR ends a line of the patch too, and the line after it has its own sign.
    let patch = patch.replace("\r\n", "\n").replace('\r', "\n");
    let diff = |hunk: &str| {
        let side = |sign| -> String {
            hunk.split_inclusive('\n').skip(1).filter_map(|line| line.strip_prefix([' ', sign])).collect()
        };
        json!({"type": "diff", "path": path, "oldText": side('-'), "newText": side('+')})
    };
    let mut starts = patch.match_indices("\n@@ ").map(|(at, _)| at + 1).peekable();
    std::iter::from_fn(|| Some(diff(&patch[starts.next()?..starts.peek().copied().unwrap_or(patch.len())]))).collect()
}
