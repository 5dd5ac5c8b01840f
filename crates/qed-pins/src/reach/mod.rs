//! What the checks run: the tools and scripts that they name, directly or through tasks and other scripts.

mod follow;
mod shell;
mod tasks;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use qed_files::os::Canonical;
use serde::{Deserialize, Serialize};

use crate::content::by_path;
use crate::table::{self, Role};

/// It is saved, and so holds no more of a check's text than names: the check may be a hidden one.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Reach {
    pub tools: BTreeSet<String>,
    #[serde(with = "by_path")]
    named: BTreeMap<PathBuf, Role>,
    /// Where something runs.
    directories: BTreeSet<String>,
    /// The name of each link in the workspace, and where it leads.
    links: Vec<(String, String)>,
}

impl Reach {
    pub fn runs(&self, tool: &str) -> bool {
        self.tools.contains(tool)
    }

    pub fn runs_python(&self) -> bool {
        self.tools.iter().any(|tool| tool.starts_with("python") || table::is_listed("pytest tox nox coverage", tool))
    }

    pub fn note_link(&mut self, root: &Path, link: &Path) {
        if let (Some(name), Ok(target)) = (link.file_name(), root.join(link).canonical())
            && let Ok(target) = target.strip_prefix(root)
        {
            self.links.push((name.to_string_lossy().into(), target.to_string_lossy().into()));
        }
    }

    pub fn role(&self, path: &Path) -> Option<Role> {
        let by_name = |path: &Path| table::role(path, |tool| self.runs(tool));
        // The link's own name has to say so: one from among the tests to the sources does not make those tests.
        let by_link = |(name, target): &(String, String)| {
            let below = path.strip_prefix(target).ok()?;
            by_name(&Path::new(name).iter().chain(below).collect::<PathBuf>()).filter(|role| *role != Role::Rust)
        };
        let has_doctests = self.runs("doctest") && path.extension().is_some_and(|extension| extension == "py");
        match by_name(path) {
            None | Some(Role::Rust) if let Some(role) = self.links.iter().find_map(by_link) => Some(role),
            None => (self.named.get(path).copied())
                .or(self.shadows(path).then_some(Role::Shadow))
                .or(has_doctests.then_some(Role::Doctest)),
            role => role,
        }
    }

    fn shadows(&self, path: &Path) -> bool {
        let Some((stem, extension)) = path.file_name().and_then(|name| name.to_str()?.split_once('.')) else {
            return false;
        };
        let module = match stem {
            "__init__" | "__main__" => path.parent().unwrap_or(path).to_owned(),
            _ => path.with_file_name(stem),
        };
        let is_searched = |directory: &Path| {
            self.directories.iter().map(Path::new).any(|known| directory == known || directory == known.join("src"))
        };
        (table::is_listed("py pyc so", extension) || extension.ends_with(".so"))
            && module.file_name().and_then(|name| name.to_str()).is_some_and(table::is_shadowed)
            && module.parent().is_some_and(is_searched)
    }
}

#[cfg(test)]
mod tests {
    use super::{shell, tasks};

    #[test]
    fn fuzz_scripts_and_recipes() {
        let script = "cd \"a b\" && X=1 ./c.sh 'é' $(d `e`) 2>&1 | grep -x \\\n f; cat <<G >h # i\nj\nG\n";
        let recipes = "A := b\n.PHONY: test\ntest all: lint $(A) ; c\n\t@./d.sh \\\n\t e\n[f]\n@g h='i:j': k\n  l\n";
        qed_fuzz::text(1000, &[script, recipes], |text| {
            assert!(shell::commands(text).len() <= text.len() && tasks::of_recipes(text).len() <= text.len());
        });
    }
}
