//! Edits the lists in a settings file.

use std::path::Path;

use qed_config::{Config, Package, PackageEntry, Scope};
use qed_files::Lock;
use serde_json::Value;

use crate::{Result, at};

pub const PACKAGES: &str = "packages";

pub fn add(config: &Config, scope: Scope, package: &Package) -> Result<()> {
    edit(config, scope, PACKAGES, |entries| match entries.iter_mut().find(|it| names(config, scope, it, package)) {
        Some(Value::Object(entry)) => entry["source"] = package.name().into(),
        Some(entry) => *entry = package.name().into(),
        None => entries.push(package.name().into()),
    })
}

pub fn remove(config: &Config, scope: Scope, package: &Package) -> Result<()> {
    edit(config, scope, PACKAGES, |entries| entries.retain(|entry| !names(config, scope, entry, package)))
}

/// Whether an entry in the settings of `scope` is about this package.
pub fn names(config: &Config, scope: Scope, entry: &Value, package: &Package) -> bool {
    let source = entry.as_str().or(entry["source"].as_str()).unwrap_or_default();
    let listed = config.package(PackageEntry::Whole(source.into()), scope.into());
    listed.is_ok_and(|listed| listed.source.is_same(&package.source))
}

/// Reads the list anew under the file's lock, since pi may have changed it while a package was fetched.
pub fn edit(config: &Config, scope: Scope, key: &str, change: impl FnOnce(&mut Vec<Value>)) -> Result<()> {
    let file = scope.file(&config.dirs, &config.cwd);
    let lock = Lock::acquire(&file).map_err(at(&file))?;
    let settings = qed_files::read_json::<Value>(&file)?;
    let before = settings.and_then(|settings| settings.value[key].as_array().cloned()).unwrap_or_default();
    let mut after = before.clone();
    change(&mut after);
    if after != before {
        qed_files::edit_json_under(&lock, &file, &[key], Some(after.into()))?;
    }
    Ok(())
}

/// The way from the folder of the settings file to `path`.
pub fn relative(config: &Config, scope: Scope, path: &Path) -> String {
    let base = qed_files::resolve(scope.file(&config.dirs, &config.cwd), "..");
    let shared = base.components().zip(path.components()).take_while(|(one, other)| one == other).count();
    let up = base.components().skip(shared).map(|_| "..".into());
    let down = path.components().skip(shared).map(|part| part.as_os_str().to_string_lossy());
    let way = up.chain(down).collect::<Vec<_>>().join("/");
    if way.is_empty() { ".".into() } else { way }
}
