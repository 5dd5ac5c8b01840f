//! What users add: extensions, skills, roles and MCP servers. None of it is started.

use qed_config::{ResourceFlags, Resources};
use qed_draw::units::counted;
use qed_mcp::{Configured, Source, Transport};
use qed_roles::{Roles, skills};

use super::exam::Level::{Fail, Warn};
use super::exam::{Exam, can_run};

pub async fn extensions(exam: &Exam<'_>) -> String {
    let (files, warnings) = exam.config.extension_files(true);
    warnings.iter().for_each(|it| {
        exam.relay(Warn, exam.origin("extensions"), it, "correct the path, or remove it from `extensions`")
    });
    let packages = exam.config.listed_packages();
    for package in &packages {
        match package {
            Err(fault) => exam.blame(Fail, "packages", fault, "correct the source, or remove it"),
            Ok(package) if !package.is_installed() => {
                let (name, fix) = (package.name(), "install it with `qed install`, or drop it with `qed remove`");
                exam.blame(Warn, "packages", format!("{name} is not installed"), fix);
            }
            Ok(_) => {}
        }
    }
    if let Some(first) = files.first()
        && let Err(fault) = qed_ext::check_node().await
    {
        exam.note(Fail, first, fault, "install Node, or remove the extensions");
    }
    format!("{}, {}", counted(files.len(), "extension"), counted(packages.len(), "package"))
}

/// With the instruction files, which load beside them.
pub fn skills(exam: &Exam<'_>) -> String {
    let (resources, roles) = (Resources::load(&exam.config, &ResourceFlags::default()), Roles::load(&exam.config));
    resources
        .warnings
        .iter()
        .for_each(|it| exam.relay(Warn, exam.origin("skills"), it, "correct the file, or remove it"));
    for skill in &resources.skills {
        let needed = skills::dependencies(skill, &roles);
        let faults = needed.map_or_else(|fault| vec![fault], |it| it.into_iter().filter_map(|it| it.fault).collect());
        faults
            .iter()
            .for_each(|it| exam.note(Fail, &skill.path, it, "add what it needs; `qed skills dependencies` lists that"));
        skills::name_fault(skill).inspect(|fault| exam.note(Warn, &skill.path, fault, "change its `name`"));
    }
    format!(
        "{}, {}",
        counted(resources.skills.len(), "skill"),
        counted(resources.instructions.len(), "instruction file")
    )
}

pub fn subagents(exam: &Exam<'_>) -> String {
    let roles = Roles::load(&exam.config);
    for problem in roles.problems().iter().filter(|problem| !problem.is_foreign) {
        exam.note(Fail, &problem.path, &problem.message, "correct the role, then run `qed agents validate`");
    }
    for name in exam.config.settings.role_limits.keys() {
        if let Err(fault) = roles.get(name) {
            exam.blame(Warn, &format!("roleLimits.{name}"), fault, "name a role from `qed agents list`");
        }
    }
    format!("{} roles", roles.iter().count())
}

pub async fn mcp(exam: &Exam<'_>) -> String {
    let (config, global) = (&exam.config, qed_mcp::global_file(&exam.config));
    let Configured { servers, problems, warnings, .. } = Configured::load(config);
    problems
        .iter()
        .for_each(|problem| exam.relay(Fail, &global, problem, "correct the entry; it is skipped until then"));
    warnings.iter().for_each(|warning| exam.relay(Warn, &global, warning, "correct the key, or remove it"));
    for server in servers.iter().filter(|server| server.enabled) {
        let file = if server.source == Source::Project { qed_mcp::project_file(config) } else { global.clone() };
        let fail =
            |problem: String, fix: &str| exam.note(Fail, &file, format!("server `{}`: {problem}", server.name), fix);
        let values = match &server.transport {
            Transport::Http { headers, .. } => headers,
            Transport::Stdio { command, env, cwd, .. } => {
                // Arguments may hold a secret.
                let shown = command.split_once(' ').map_or(command.clone(), |(program, _)| format!("{program} ..."));
                let directory = qed_files::resolve(&config.cwd, cwd.as_deref().unwrap_or("."));
                if !directory.is_dir() {
                    fail(format!("{} is not a directory", directory.display()), "correct its `cwd`");
                } else if !can_run(command, &directory) && !env.contains_key("PATH") {
                    fail(
                        format!("`{shown}` cannot be run"),
                        "install it; `command` is one program, and the rest goes in `args`",
                    );
                }
                env
            }
        };
        // What starts with `!` is a command.
        for (name, value) in values.iter().filter(|(_, value)| !value.starts_with('!')) {
            if let Err(fault) = qed_llm::resolve_value(value).await {
                fail(format!("`{name}`: {fault}"), "set the variable");
            }
        }
    }
    match servers.len() {
        0 => "no servers".into(),
        number => format!("{}, which `qed mcp list` tries", counted(number, "server")),
    }
}
