//! `qed agents`.

use clap::Subcommand;
use qed_agent::{CommandError, Report};
use qed_config::Config;
use qed_harness::Models;
use qed_roles::{CLASSES, Role, Roles};
use serde_json::json;

use super::{ERROR, Finding, config, finding, verdict};
use crate::families::{Call, Exit, Family};
use crate::setup;

pub const AGENTS: Family =
    Family { name: "agents", grammar: Agents::augment_subcommands, run: |call| Box::pin(agents(call)) };

const OWN_MODEL: &str = "your own";

/// The roles that subagents and tasks can have
#[derive(Subcommand)]
enum Agents {
    /// Every role
    List,
    /// A role's rights, limits and instructions
    Inspect { role: String },
    /// The role, model and tools that a name comes to, here and with these flags
    Resolve { role: String },
    /// Check the files of roles, and that each class's model exists
    Validate,
    /// The model for each class of role
    Models,
    /// The other names of roles
    Aliases,
}

async fn agents(call: Call) -> Exit {
    let config = config(&call)?;
    let roles = Roles::load(&config);
    let find = |name: &str| roles.get(name).map_err(CommandError::Usage);
    call.print(&match call.subcommand()? {
        Agents::List => {
            for problem in roles.problems().iter().filter(|problem| !problem.is_foreign) {
                call.console.warn(&format!("{}: {}", problem.path.display(), problem.message));
            }
            let row = |role: &Role| {
                [role.name.clone(), rights(role), role.model_class.clone().unwrap_or_default(), role.summary.clone()]
            };
            Report::table(
                ["Role", "Rights", "Model", "For"],
                roles.iter().map(row),
                json!(Vec::from_iter(roles.iter())),
            )
        }
        Agents::Inspect { role } => {
            let role = find(&role)?;
            let facts = [
                ("Role", role.name.clone()),
                ("For", role.summary.clone()),
                ("From", origin(&role)),
                ("Aliases", role.aliases.join(", ")),
                ("Rights", rights(&role)),
                ("Tools", role.tools.join(", ")),
                ("Model", role.model_class.clone().unwrap_or_default()),
                ("Told", role.briefing().replace('\n', "\n         ")),
            ];
            Report::facts(facts, json!(role))
        }
        Agents::Resolve { role } => resolved(&call, find(&role)?, config)?,
        Agents::Validate => {
            return verdict(&call, faults_of_roles(&roles, &config).await?, roles.iter().count(), "roles");
        }
        Agents::Models => models(&roles, &config),
        Agents::Aliases => {
            let pairs =
                roles.iter().flat_map(|role| role.aliases.iter().map(|alias| [alias.clone(), role.name.clone()]));
            let pairs: Vec<_> = pairs.collect();
            let data = pairs.iter().map(|[alias, role]| (alias.as_str(), role.as_str())).collect();
            Report::table(["Alias", "Role"], pairs, data)
        }
    })
}

fn rights(role: &Role) -> String {
    match role.max_files {
        _ if role.read_only => "read-only".into(),
        Some(files) => format!("writes {files} files"),
        None => "writes".into(),
    }
}

fn origin(role: &Role) -> String {
    let file = role.path.as_ref().zip(role.extends.as_ref());
    file.map_or("built in".into(), |(path, base)| format!("{}, which extends {base}", path.display()))
}

/// Wires the role up, so that this is what a run would get.
fn resolved(call: &Call, role: Role, config: Config) -> Result<Report, CommandError> {
    let model = role.model(&config.settings);
    let session = qed_session::Session::create(None, &config.cwd, None)?;
    let extras = setup::Extras { role: Some(role.clone()), ..Default::default() };
    let parts = setup::Parts::unattended(config, session, qed_agent::Events::channel().0, extras);
    let wired = setup::wire(&call.flags, parts)?;
    let tools: Vec<_> = wired.tools.iter().filter(|(_, is_on)| *is_on).map(|(name, _)| name.as_str()).collect();
    let sandbox = wired.sandbox.describe();
    let data = json!({"name": role.name, "path": role.path, "model": model, "tools": tools, "sandbox": sandbox});
    let facts = [
        ("Role", role.name.clone()),
        ("From", origin(&role)),
        ("Model", model.unwrap_or(OWN_MODEL.into())),
        ("Tools", tools.join(", ")),
        ("Sandbox", sandbox),
    ];
    Ok(Report::facts(facts, data))
}

fn models(roles: &Roles, config: &Config) -> Report {
    let own = config.settings.model_classes.keys().map(|class| class.to_lowercase());
    let classes = CLASSES.map(String::from).into_iter().chain(own.filter(|class| !CLASSES.contains(&class.as_str())));
    let (rows, data): (Vec<_>, Vec<_>) = classes
        .map(|class| {
            let model = Role { model_class: Some(class.clone()), ..Role::default() }.model(&config.settings);
            let users = roles.iter().filter(|role| role.model_class.as_ref() == Some(&class));
            let users: Vec<_> = users.map(|role| role.name.as_str()).collect();
            let data = json!({"class": class, "model": model, "roles": users});
            ([class, model.unwrap_or(OWN_MODEL.into()), users.join(", ")], data)
        })
        .unzip();
    Report::table(["Class", "Model", "Roles"], rows, data.into())
}

async fn faults_of_roles(roles: &Roles, config: &Config) -> Result<Vec<Finding>, CommandError> {
    let mut findings = Vec::new();
    for problem in roles.problems() {
        findings.push(finding(
            if problem.is_foreign { "skipped" } else { ERROR },
            problem.path.display(),
            &problem.message,
        ));
    }
    for name in config.settings.role_limits.keys().filter(|name| !roles.iter().any(|role| role.goes_by(name))) {
        findings.extend(roles.get(name).err().map(|fault| finding("warning", format!("roleLimits.{name}"), fault)));
    }
    for (class, pattern) in config.settings.model_classes.iter().filter(|(_, pattern)| !pattern.trim().is_empty()) {
        let subject = format!("modelClasses.{class}");
        if let Err(error) = Models::load(config)?.named(pattern.trim()).await {
            findings.push(finding(ERROR, &subject, error));
        }
        if !CLASSES
            .into_iter()
            .chain(roles.iter().filter_map(|role| role.model_class.as_deref()))
            .any(|used| used.eq_ignore_ascii_case(class))
        {
            findings.push(finding("warning", subject, "no role has this class"));
        }
    }
    Ok(findings)
}
