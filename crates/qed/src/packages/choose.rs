//! `qed config`.

use std::path::PathBuf;

use clap::Args;
use qed_agent::{CommandError, Report};
use qed_config::{Config, Package, Resource};
use serde_json::json;

use super::{scope_name, scoped};
use crate::families::{Call, Exit, Family};

pub const CONFIG: Family =
    Family { name: "config", grammar: Choose::augment_args, run: |call| Box::pin(async move { choose(&call) }) };

/// Turn extensions, skills, prompts and themes on and off
#[derive(Args)]
struct Choose {
    /// For this project, in .pi
    #[arg(short, long)]
    local: bool,
    /// Turn on what has this name, or all that this package has
    #[arg(long, value_name = "NAME")]
    enable: Vec<String>,
    /// Turn it off
    #[arg(long, value_name = "NAME")]
    disable: Vec<String>,
}

fn choose(call: &Call) -> Exit {
    let Choose { local, enable, disable } = call.subcommand()?;
    let (config, scope) = scoped(call, local)?;
    // A project's rules would hide what the user's own say.
    let load = || {
        let config = Config::load(config.dirs.clone(), &config.cwd, Some(local), &[]).map_err(CommandError::failed)?;
        Ok::<_, CommandError>(qed_packages::choices(&config))
    };
    let save = |resource: &Resource, is_enabled| {
        qed_packages::choose(&config, scope, resource, is_enabled).map_err(CommandError::failed)
    };
    let mut choices = load()?;
    let wishes = enable.iter().map(|name| (name, true)).chain(disable.iter().map(|name| (name, false)));
    let wishes = wishes.map(|(name, wanted)| Ok((named(&choices, name, &config)?, wanted)));
    let wishes = wishes.collect::<Result<Vec<_>, CommandError>>()?;
    for (paths, wanted) in &wishes {
        for resource in choices.iter().filter(|it| it.is_enabled != *wanted && paths.contains(&it.path)) {
            save(resource, *wanted)?;
        }
        choices = load()?;
    }
    loop {
        let code = call.print(&table(&choices))?;
        let asks = wishes.is_empty() && call.console.is_attended();
        let answer = asks.then(|| call.console.ask("Numbers to turn on or off, or Enter to finish: ")).flatten();
        let Some(answer) = answer.filter(|answer| !answer.is_empty()) else { return Ok(code) };
        for word in answer.replace(',', " ").split_whitespace() {
            match word.parse::<usize>().ok().and_then(|number| choices.get(number.checked_sub(1)?)) {
                Some(resource) => save(resource, !resource.is_enabled)?,
                None => call.console.tell(&format!("`{word}` is not a number in the list")),
            }
        }
        choices = load()?;
    }
}

/// The paths of a package's resources, or that of the one resource whose path ends in `name`.
fn named(choices: &[Resource], name: &str, config: &Config) -> Result<Vec<PathBuf>, CommandError> {
    let paths = |is_named: &dyn Fn(&&Resource) -> bool| {
        choices.iter().filter(is_named).map(|resource| resource.path.clone()).collect::<Vec<_>>()
    };
    let packages = qed_packages::find(config, name).unwrap_or_default();
    let whole =
        paths(&|it| packages.iter().any(|package| it.package.as_ref().is_some_and(|it| it.root == package.root)));
    let single = paths(&|it| {
        let folder = it.path.parent().filter(|_| it.path.ends_with("SKILL.md"));
        !name.is_empty()
            && [&*it.path, &it.path.with_extension("")].into_iter().chain(folder).any(|it| it.ends_with(name))
    });
    match &single[..] {
        _ if !whole.is_empty() => Ok(whole),
        [_] => Ok(single),
        [] => Err(CommandError::Usage(format!("nothing is named `{name}`; `qed config` lists what there is"))),
        several => {
            let several: Vec<_> = several.iter().map(|path| path.to_string_lossy()).collect();
            Err(CommandError::Usage(format!("`{name}` could be any of these:\n{}", several.join("\n"))))
        }
    }
}

fn table(choices: &[Resource]) -> Report {
    let origin = |it: &Resource| it.package.as_ref().map_or(scope_name(it.scope), Package::name).to_owned();
    let rows = (1..).zip(choices).map(|(number, it): (u32, _)| {
        let name = it.path.strip_prefix(&it.base).ok().filter(|name| name.file_name().is_some()).unwrap_or(&it.path);
        let state = if it.is_enabled { "on" } else { "off" };
        [number.to_string(), state.into(), it.kind.key().into(), name.display().to_string(), origin(it)]
    });
    let data = choices.iter().map(|it| {
        json!({"kind": it.kind.key(), "path": it.path.to_string_lossy(), "enabled": it.is_enabled, "from": origin(it)})
    });
    Report::table(["#", "State", "Kind", "Name", "From"], rows, data.collect())
}
