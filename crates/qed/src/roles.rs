//! `qed agents` and `qed skills`.

use clap::Subcommand;
use qed_agent::{CommandError, Report};
use qed_config::{Config, Resources, Skill, Trust};
use qed_harness::Models;
use qed_roles::{CLASSES, Role, Roles, skills};
use serde_json::{Value, json};

use crate::families::{Call, Exit, Family};
use crate::setup;

pub const AGENTS: Family =
    Family { name: "agents", grammar: Agents::augment_subcommands, run: |call| Box::pin(agents(call)) };
pub const SKILLS: Family =
    Family { name: "skills", grammar: Skills::augment_subcommands, run: |call| Box::pin(async move { skills(&call) }) };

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

fn config(call: &Call) -> Result<Config, CommandError> {
    let config = call.config()?;
    if config.trust == Trust::Undecided {
        call.console.warn("this project's own roles and skills were left out; pass -a or run `qed /trust` to use them");
    }
    Ok(config)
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

/// Its level, what it is about, and what is wrong.
type Finding = [String; 3];

const ERROR: &str = "error";

fn finding(level: &str, subject: impl ToString, message: impl ToString) -> Finding {
    [level.into(), subject.to_string(), message.to_string()]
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

/// Exits with 1 if there is an error.
fn verdict(call: &Call, findings: Vec<Finding>, checked: usize, things: &str) -> Exit {
    let is_valid = findings.iter().all(|[level, ..]| level != ERROR);
    let listed = findings
        .iter()
        .map(|[level, subject, message]| json!({"level": level, "subject": subject, "message": message}));
    let data = json!({"valid": is_valid, "checked": checked, "findings": listed.collect::<Value>()});
    let lines = findings.iter().map(|finding| finding.join(": "));
    let lines: Vec<_> = lines.chain(is_valid.then(|| format!("Valid {things}: {checked}"))).collect();
    Ok(call.print(&Report::text(lines.join("\n"), data))?.max((!is_valid).into()))
}

fn skills(call: &Call) -> Exit {
    let (config, command) = (config(call)?, call.subcommand()?);
    let Resources { skills: mut loaded, warnings, .. } = setup::skills(&call.flags, &config);
    let (Skills::Validate { skill } | Skills::Dependencies { skill } | Skills::Migrate { skill, .. }) = &command;
    if let Some(name) = skill {
        let near = qed_files::nearest(name, loaded.iter().map(|skill| skill.name.as_str()));
        let hint = near.map(|near| format!("; did you mean `{near}`?")).unwrap_or_default();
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
