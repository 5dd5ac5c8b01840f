//! Commands that describe qed itself.

use std::path::Path;

use qed_agent::{Body, OfferKind, Offered, Report};
use qed_config::Trust;
use serde_json::json;

use super::{Answer, Call};
use crate::Harness;
use crate::excerpt::headline;

impl Harness {
    /// Every command, template and skill that can follow a `/`.
    pub fn offered(&self) -> Vec<Offered> {
        let offer = |kind, name: &str, usage: &str, summary: &str| Offered {
            name: name.into(),
            usage: usage.into(),
            summary: summary.into(),
            kind,
        };
        let commands = self.commands.specs().map(|spec| offer(OfferKind::Command, spec.name, spec.usage, spec.summary));
        let templates = self.resources.templates().iter().map(|template| {
            offer(
                OfferKind::Template,
                &template.name,
                template.argument_hint.as_deref().unwrap_or(""),
                &template.description,
            )
        });
        let skills = (self.resources.skills.iter())
            .filter(|_| self.config.settings.enable_skill_commands)
            .map(|skill| offer(OfferKind::Skill, &format!("skill:{}", skill.name), "", &skill.description));
        commands.chain(templates).chain(skills).collect()
    }
}

pub fn help(Call { harness, .. }: Call<'_>) -> Answer {
    let all = harness.offered();
    let rows =
        all.iter().map(|Offered { name, usage, summary, .. }| [format!("/{name} {usage}"), headline(summary, 100)]);
    Ok(Report::table(["command", "what it does"], rows, json!(all)))
}

pub fn changelog(_: Call<'_>) -> Answer {
    let text = include_str!("../../../../CHANGELOG.md");
    Ok(Report { body: Body::Markdown(text.into()), data: json!(text) })
}

pub fn about(Call { harness, .. }: Call<'_>) -> Answer {
    let (config, resources) = (&harness.config, &harness.resources);
    let version = env!("CARGO_PKG_VERSION");
    let trust = match config.trust {
        Trust::NotNeeded => "nothing to trust",
        Trust::Trusted => "trusted",
        Trust::Declined | Trust::Undecided => "not trusted",
    };
    let instructions: Vec<&Path> = resources.instructions.iter().map(|file| file.path.as_path()).collect();
    let skills: Vec<&str> = resources.skills.iter().map(|skill| skill.name.as_str()).collect();
    let or_none = |names: String| if names.is_empty() { "none".to_owned() } else { names };
    let facts = [
        ("qed", format!("{version}, a coding agent that proves its work")),
        ("settings", config.dirs.agent.display().to_string()),
        ("state", config.dirs.state.display().to_string()),
        ("project", format!("{} ({trust})", config.cwd.display())),
        (
            "instructions",
            or_none(instructions.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>().join(", ")),
        ),
        ("skills", or_none(skills.join(", "))),
    ];
    let data = json!({
        "version": version,
        "agent_dir": config.dirs.agent.to_string_lossy(),
        "state_dir": config.dirs.state.to_string_lossy(),
        "cwd": config.cwd.to_string_lossy(),
        "trust": trust,
        "instructions": instructions.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>(),
        "skills": skills,
    });
    Ok(Report::facts(facts, data))
}
