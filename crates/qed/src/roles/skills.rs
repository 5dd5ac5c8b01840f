//! `qed skills`.

use clap::Subcommand;
use qed_agent::{CommandError, Report};
use qed_config::{Resources, Skill};
use qed_roles::{Roles, skills};
use serde_json::json;

use super::{ERROR, Finding, config, finding, verdict};
use crate::families::{Call, Exit, Family};
use crate::setup;

pub const SKILLS: Family =
    Family { name: "skills", grammar: Skills::augment_subcommands, run: |call| Box::pin(async move { skills(&call) }) };

/// What skills rest on
#[derive(Subcommand)]
enum Skills {
    /// Check that skills load, and that their roles and files exist
    Validate { skill: Option<String> },
    /// The roles and files that skills need
    Dependencies { skill: Option<String> },
    /// Put roles' own names in place of aliases, and list them in the front matter
    Migrate {
        skill: Option<String>,
        /// Rewrite the files, keeping a copy of each
        #[arg(long)]
        apply: bool,
        /// Only show what would change [default]
        #[arg(long, conflicts_with = "apply")]
        preview: bool,
    },
}

fn skills(call: &Call) -> Exit {
    let (config, command) = (config(call)?, call.subcommand()?);
    let Resources { skills: mut loaded, warnings, .. } = setup::skills(&call.flags, &config);
    let (Skills::Validate { skill } | Skills::Dependencies { skill } | Skills::Migrate { skill, .. }) = &command;
    if let Some(name) = skill {
        let hint = qed_files::suggestion(name, loaded.iter().map(|skill| skill.name.as_str()));
        loaded.retain(|skill| skill.name.eq_ignore_ascii_case(name));
        if loaded.is_empty() {
            return Err(CommandError::Usage(format!("there is no skill `{name}`{hint}")));
        }
    }
    let roles = Roles::load(&config);
    match &command {
        Skills::Validate { skill } => {
            let of_loading = |warning: &String| match warning.strip_prefix("skipped ") {
                Some(reason) => finding(ERROR, "not loaded", reason.trim_start_matches("a skill: ")),
                None => finding("warning", "loading", warning),
            };
            let findings = warnings.iter().filter(|_| skill.is_none()).map(of_loading);
            let findings = findings.chain(loaded.iter().flat_map(|skill| faults_of_skill(skill, &roles)));
            verdict(call, findings.collect(), loaded.len(), "skills")
        }
        Skills::Dependencies { .. } => call.print(&dependencies(&loaded, &roles)?),
        Skills::Migrate { apply, .. } => migrate(call, &loaded, &roles, *apply),
    }
}

fn faults_of_skill(skill: &Skill, roles: &Roles) -> Vec<Finding> {
    let faults = match skills::dependencies(skill, roles) {
        Ok(needed) => needed.into_iter().filter_map(|dependency| dependency.fault).collect(),
        Err(fault) => vec![fault],
    };
    let errors = faults.into_iter().map(|fault| finding(ERROR, skill.path.display(), fault));
    errors.chain(skills::name_fault(skill).map(|fault| finding("warning", skill.path.display(), fault))).collect()
}

fn dependencies(loaded: &[Skill], roles: &Roles) -> Result<Report, CommandError> {
    let (mut rows, mut data) = (Vec::new(), Vec::new());
    for skill in loaded {
        let failed = |fault| CommandError::failed(format!("{}: {fault}", skill.path.display()));
        let needed = skills::dependencies(skill, roles).map_err(failed)?;
        data.push(json!({"skill": skill.name, "path": skill.path, "dependencies": needed}));
        let state = |is_there| if is_there { "found" } else { "missing" }.into();
        rows.extend(
            needed.into_iter().map(|it| [skill.name.clone(), it.kind.into(), it.name, state(it.fault.is_none())]),
        );
    }
    Ok(match rows.is_empty() {
        true => Report::text("No skill needs a role or a file.", data.into()),
        false => Report::table(["Skill", "Kind", "Needs", "State"], rows, data.into()),
    })
}

fn migrate(call: &Call, loaded: &[Skill], roles: &Roles, apply: bool) -> Exit {
    let copies = qed_session::Store::new(call.dirs.state.join("store"), 0);
    let one = |skill: &Skill| -> Result<_, Box<dyn std::error::Error>> {
        let skills::Migration { before, after, changes } = skills::migrate(skill, roles)?;
        if !apply || changes.is_empty() {
            return Ok((changes, None));
        }
        let copy = copies.locate(&copies.put_pinned(before.as_bytes())?.to_string()).transpose()?;
        qed_files::write_atomic(&skill.path, after.as_bytes())?;
        Ok((changes, copy))
    };
    let (mut lines, mut data, mut code) = (Vec::new(), Vec::new(), 0);
    for skill in loaded {
        let path = skill.path.display();
        match one(skill) {
            Ok((changes, _)) if changes.is_empty() => {}
            Ok((changes, copy)) => {
                lines.extend(changes.iter().map(|change| format!("{path}: {change}")));
                lines.extend(copy.iter().map(|copy| format!("{path}: the old text is in {}", copy.display())));
                data.push(json!({"skill": skill.name, "path": skill.path, "changes": changes, "copy": copy}));
            }
            Err(error) => {
                call.console.tell(&format!("{path}: {error}"));
                code = 1;
            }
        }
    }
    match lines.is_empty() {
        true => lines.push("Nothing to change.".into()),
        false => lines.extend((!apply).then(|| "Nothing was changed; pass --apply to do it.".into())),
    }
    Ok(call.print(&Report::text(lines.join("\n"), json!({"applied": apply, "skills": data})))?.max(code))
}
