//! Turns single resources on and off, with the rules that `pi config` writes.

use std::path::Path;

use qed_config::{Config, Package, PackageSource, Resource, ResourceKind, Scope, Source};
use serde_json::{Value, json};

use crate::Result;
use crate::listing::{self, PACKAGES};

const BUILT_IN: [&str; 3] = ["mcp", "codemode", "tool-search"];

/// Every resource, and then the features that pi counts as extensions.
pub fn choices(config: &Config) -> Vec<Resource> {
    let built_in = BUILT_IN.map(|name| Resource {
        kind: ResourceKind::Extensions,
        path: format!("builtin:{name}").into(),
        is_enabled: config.settings.has_builtin(name),
        scope: Source::Default,
        base: Default::default(),
        package: None,
    });
    config.resources().into_iter().chain(built_in).collect()
}

/// Saves the choice in the settings of `scope`, which for a project may overrule the user's own.
pub fn choose(config: &Config, scope: Scope, resource: &Resource, is_enabled: bool) -> Result<()> {
    let key = resource.kind.key();
    let Some(package) = &resource.package else {
        return listing::edit(config, scope, key, |rules| {
            let is_inherited = resource.scope == Source::Global && scope == Scope::Project;
            // A project's rules reach only the files that it lists.
            rules.extend(is_inherited.then(|| resource.path.to_string_lossy().into()));
            set_rule(rules, resource, !is_inherited, is_enabled);
        });
    };
    listing::edit(config, scope, PACKAGES, |entries| {
        let listed = entries.iter().position(|entry| listing::names(config, scope, entry, package));
        let index = listed.unwrap_or(entries.len());
        entries.extend(listed.is_none().then(|| adjusting(config, package)));
        let entry = &mut entries[index];
        if entry.is_string() {
            *entry = json!({"source": entry.take()});
        }
        let mut rules = match entry[key].take() {
            // An empty list means none, which it would stop meaning once it had grown.
            Value::Array(rules) if rules.is_empty() && entry["autoload"] != false => vec!["!**".into()],
            Value::Array(rules) => rules,
            _ => Vec::new(),
        };
        set_rule(&mut rules, resource, true, is_enabled);
        entry[key] = rules.into();
    })
}

/// A project's entry that changes only what its rules name in the user's package.
fn adjusting(config: &Config, package: &Package) -> Value {
    let source = match &package.source {
        PackageSource::Path(path) => listing::relative(config, Scope::Project, path),
        _ => package.name().to_owned(),
    };
    json!({"source": source, "autoload": false})
}

fn set_rule(rules: &mut Vec<Value>, resource: &Resource, is_relative: bool, is_enabled: bool) {
    let Resource { path, base, .. } = resource;
    let is_about = |named: &Path| named == path || (path.ends_with("SKILL.md") && Some(named) == path.parent());
    rules.retain(|rule| {
        let named = rule.as_str().and_then(|rule| rule.strip_prefix(['+', '-']));
        !named.is_some_and(|named| is_about(&qed_files::resolve(base, named)))
    });
    let inside = path.strip_prefix(base).ok().filter(|inside| is_relative && !inside.as_os_str().is_empty());
    rules.push(format!("{}{}", if is_enabled { '+' } else { '-' }, inside.unwrap_or(path).display()).into());
}
