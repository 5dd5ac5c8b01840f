//! Commands that show and change settings.

use std::path::Path;

use qed_agent::{Arguments, CommandError, Report};
use qed_config::{Config, ConfigError, Dirs, Scope};
use serde_json::json;

use super::{Answer, Call};
use crate::Reload;

pub fn config(Call { harness, arguments, .. }: Call<'_>) -> Answer {
    let prefix = arguments.text();
    let mut settings = harness.config.effective();
    settings.retain(|setting| setting.key.starts_with(&prefix));
    if settings.is_empty() {
        return Err(CommandError::Usage(format!("no setting starts with `{prefix}`")));
    }
    let rows =
        settings.iter().map(|setting| [setting.key.clone(), setting.value.to_string(), setting.source.to_string()]);
    Ok(Report::table(["setting", "value", "from"], rows, json!(settings)))
}

pub fn set(arguments: &Arguments, dirs: &Dirs, cwd: &Path) -> Answer {
    let (key, value) = match arguments.words.as_slice() {
        [assignment] => assignment.split_once('=').map(|(key, value)| (key, value.to_owned())),
        [key, value @ ..] => Some((key.as_str(), value.join(" "))),
        [] => None,
    }
    .ok_or(CommandError::Arguments)?;
    let value = Config::set(dirs, cwd, scope(arguments), key, &value).map_err(refusal)?;
    Ok(Report::text(format!("Saved {key} = {value}"), json!({"key": key, "value": value})))
}

pub fn unset(arguments: &Arguments, dirs: &Dirs, cwd: &Path) -> Answer {
    let [key] = arguments.words.as_slice() else { return Err(CommandError::Arguments) };
    let removed = Config::unset(dirs, cwd, scope(arguments), key).map_err(refusal)?;
    let text = if removed { format!("Removed {key}") } else { format!("{key} was not set") };
    Ok(Report::text(text, json!({"key": key, "removed": removed})))
}

pub fn trust(Call { harness, arguments, .. }: Call<'_>) -> Answer {
    if !arguments.words.is_empty() {
        return Err(CommandError::Arguments);
    }
    let (trusted, cwd) = (!arguments.has("--revoke"), harness.config.cwd.to_string_lossy());
    harness.config.save_trust(trusted).map_err(refusal)?;
    *harness.reload.lock() = Some(Reload::Everything);
    let text = format!("{cwd} is now {}", if trusted { "trusted" } else { "not trusted" });
    Ok(Report::text(text, json!({"cwd": cwd, "trusted": trusted})))
}

pub fn reload(Call { harness, .. }: Call<'_>) -> Answer {
    *harness.reload.lock() = Some(Reload::Everything);
    Ok(Report::text("Reloaded", json!({})))
}

fn scope(arguments: &Arguments) -> Scope {
    if arguments.has("--local") { Scope::Project } else { Scope::Global }
}

pub fn refusal(error: ConfigError) -> CommandError {
    if error.is_usage() { CommandError::Usage(error.to_string()) } else { CommandError::failed(error) }
}
