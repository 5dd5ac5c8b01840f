//! Servers' prompts, which the user runs with `/mcp-prompt`.

use indexmap::IndexMap;
use qed_agent::{Body, CommandError, Person, Report};
use serde_json::json;

use crate::catalog::Prompt;
use crate::command::wake;
use crate::content::as_text;
use crate::hub::Hub;
use crate::link::Caller;

impl Hub {
    pub(crate) async fn prompt(&self, words: &[&str], person: &Person) -> Result<Report, CommandError> {
        let (server, name, words) = match words {
            [] => return Ok(self.prompts().await),
            [server, name, words @ ..] => (self.server(server)?, name, words),
            _ => return Err(CommandError::Arguments),
        };
        server.connect().await.map_err(CommandError::failed)?;
        let catalog = server.status().catalog.unwrap_or_default();
        let unknown = || CommandError::Usage(format!("there is no prompt `{name}`; /mcp-prompt lists them"));
        let prompt = catalog.prompts.iter().find(|prompt| prompt.name == *name).ok_or_else(unknown)?;
        let misused = || CommandError::Usage(format!("the prompt is used as: {}", usage(prompt)));
        let mut given = assign(prompt, words).ok_or_else(misused)?;
        for argument in prompt.arguments.iter().filter(|argument| argument.required == Some(true)) {
            if !given.contains_key(&*argument.name) {
                given.insert(&argument.name, person.text(&argument.name).await.ok_or_else(misused)?);
            }
        }
        let (params, caller) =
            (json!({"name": name, "arguments": given}), Caller { person: Some(person), progress: None });
        let mut data = server.request("prompts/get", params, caller).await.map_err(CommandError::failed)?;
        server.context.secrets.mask_json(&mut data);
        let texts = data["messages"].as_array().into_iter().flatten().map(|message| match message["role"].as_str() {
            Some("assistant") => format!("Assistant: {}", as_text(&message["content"])),
            _ => as_text(&message["content"]),
        });
        match Vec::from_iter(texts).join("\n\n") {
            text if text.trim().is_empty() => Err(CommandError::failed("the server's prompt is empty")),
            text => Ok(Report { body: Body::Prompt(text), data }),
        }
    }

    async fn prompts(&self) -> Report {
        wake(&self.servers()).await;
        let mut rows = Vec::new();
        for server in self.servers().iter().filter(|server| server.config().enabled) {
            let row =
                |it: &Prompt| [server.config().name.clone(), usage(it), it.description.clone().unwrap_or_default()];
            rows.extend(server.status().catalog.unwrap_or_default().prompts.iter().map(row));
        }
        let data =
            rows.iter().map(|[server, usage, about]| json!({"server": server, "usage": usage, "description": about}));
        match data.collect() {
            data if rows.is_empty() => Report::text("No MCP server offers a prompt.", data),
            data => Report::table(["Server", "Prompt", "Description"], rows, data),
        }
    }
}

/// A value runs up to the next `KEY=`. Words before any key are the first argument's.
fn assign<'a>(prompt: &'a Prompt, words: &[&str]) -> Option<IndexMap<&'a str, String>> {
    let mut names = prompt.arguments.iter().map(|argument| argument.name.as_str());
    let mut given = IndexMap::<_, String>::new();
    for word in words {
        let keyed = word.split_once('=').and_then(|(key, value)| Some((names.clone().find(|it| *it == key)?, value)));
        match (keyed, given.last_mut()) {
            (None, Some((_, value))) => value.extend([" ", word]),
            (None, None) => drop(given.insert(names.next()?, (*word).to_owned())),
            (Some((name, value)), _) => drop(given.insert(name, value.to_owned())),
        }
    }
    Some(given)
}

fn usage(prompt: &Prompt) -> String {
    prompt.arguments.iter().fold(prompt.name.clone(), |usage, argument| match argument.required {
        Some(true) => format!("{usage} {}=...", argument.name),
        _ => format!("{usage} [{}=...]", argument.name),
    })
}
