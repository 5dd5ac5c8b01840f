//! jarv saves every setting, so only one that differs from its default was a person's choice.

use qed_config::Scope::Global;
use serde_json::{Value, json};

use super::accounts::renamed;
use crate::{Fate, Import, Object, text};

/// jarv's key, its default as JSON, and qed's key if it has one.
const SETTINGS: [(&str, &str, &str); 42] = [
    ("reasoning_effort", r#""""#, "defaultThinkingLevel"),
    ("service_tiers", "{}", "serviceTiers"),
    ("max_stdin_chars", "200000", "context.maxStdinBytes"),
    ("max_tool_output_chars", "20000", "toolOutput"),
    ("project_context", "true", "contextFiles"),
    ("project_context_max_chars", "16000", "context.maxFileChars"),
    ("disabled_tools", "[]", "disabledTools"),
    ("interactive_commands", "false", "defaultTools"),
    ("command_timeout", "60", "commandTimeout"),
    ("web_timeout", "15", "web.timeout"),
    ("command_safety", r#""risky""#, "commandSafety"),
    ("audit", "true", "auditor.enabled"),
    ("auditor_auto_approve", "true", "auditor.autoApprove"),
    ("auditor_model", r#""""#, "auditor.model"),
    ("max_subagent_depth", "4", "subagents.maxDepth"),
    ("subagent_thread_pool_max_workers", "8", "subagents.maxParallel"),
    ("subagent_timeout", "600", "subagents.timeout"),
    ("read_only_command_display", r#""fullscreen""#, "readOnlyCommandDisplay"),
    ("tool_call_display", r#""auto""#, "toolCallDisplay"),
    ("tool_output_display_lines", r#""auto""#, "toolOutputDisplayLines"),
    ("headsup_border", "true", "borders"),
    ("colour", "true", "color"),
    ("monochrome", "false", "color"),
    ("turn_summary", "false", "turnSummary"),
    ("turn_summary_tokens", "true", ""),
    ("turn_summary_cache", "true", ""),
    ("turn_summary_reasoning", "true", ""),
    ("turn_summary_speed", "true", ""),
    ("turn_summary_time", "true", ""),
    ("turn_summary_session", "false", ""),
    ("turn_summary_cost", "false", ""),
    ("context_budget_ratio", "0.75", ""),
    ("context_compaction_threshold", "0.85", ""),
    ("context_output_reserve_ratio", "0.15", ""),
    ("context_window_fallback", "128000", ""),
    ("persistent_shell", "true", ""),
    ("interactive_max_rounds", "40", ""),
    ("web_search_interval", "1", ""),
    ("web_search_max_pages", "5", ""),
    ("check_updates", "true", ""),
    ("headsup_intro_logo", "true", ""),
    ("headsup_intro_stars", "true", ""),
];

const OF_ACCOUNTS: [&str; 5] = ["provider", "model", "base_url", "api_key", "api_keys"];
/// How jarv's own system prompt ends.
const STOCK_PROMPT_END: &str = "unsupported commands.";

impl Import<'_> {
    pub(super) fn settings(&mut self, config: &Object) {
        for (name, value) in config.iter().filter(|(name, value)| !OF_ACCOUNTS.contains(&&***name) && !value.is_null())
        {
            let known = SETTINGS.iter().find(|(known, ..)| known == name);
            if known.is_some_and(|(_, default, _)| default.parse::<Value>().is_ok_and(|it| it == *value)) {
                continue;
            }
            let mut set = |key: &str, value: Value| self.setting(name, Global, key, &value);
            match (name.as_str(), known.map_or("", |(.., key)| key), value) {
                ("system_prompt", ..) => self.system_prompt(text(value)),
                (_, "", _) => self.tell(Fate::Skipped, name, "qed has no such setting"),
                ("command_safety", ..) if value == "none" => {
                    self.tell(Fate::Skipped, name, "it loosens safety; to have it: qed /set commandSafety none");
                }
                ("reasoning_effort", key, _) if value == "none" => set(key, "off".into()),
                ("service_tiers", key, Value::Object(tiers)) => {
                    tiers
                        .iter()
                        .for_each(|(provider, tier)| set(&format!("{key}.{}", renamed(provider)), tier.clone()));
                }
                ("max_tool_output_chars", key, Value::Number(both)) => {
                    let half = json!(both.as_u64().unwrap_or_default().div_ceil(2));
                    ["headChars", "tailChars"].into_iter().for_each(|end| set(&format!("{key}.{end}"), half.clone()));
                }
                ("project_context", key, Value::Bool(false)) => {
                    set(key, "global".into());
                    set("context.git", false.into());
                }
                ("disabled_tools", key, Value::Array(tools)) => {
                    // jarv's `edit` is its one tool that changes a file.
                    let also = tools.iter().any(|tool| tool == "edit").then(|| "write".into());
                    set(key, tools.iter().cloned().chain(also).collect());
                }
                ("interactive_commands", key, Value::Bool(true)) => set(key, json!(["+job"])),
                ("monochrome", key, Value::Bool(true)) => set(key, false.into()),
                (_, key, _) => set(key, value.clone()),
            }
        }
    }

    /// It is added to qed's own, which explains qed's tools.
    fn system_prompt(&mut self, prompt: &str) {
        let stock = prompt.split_once(STOCK_PROMPT_END).filter(|(start, _)| start.starts_with("You are Jarv"));
        let own = stock.map_or(prompt, |(_, rest)| rest).trim();
        if !own.is_empty() {
            let result =
                self.file("system_prompt", &self.config.dirs.agent.join("APPEND_SYSTEM.md"), &format!("{own}\n"));
            self.report("system_prompt", result);
        }
    }
}
