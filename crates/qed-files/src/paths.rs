//! Paths as people type them.

use std::path::{Component, Path, PathBuf};

pub fn home() -> Option<PathBuf> {
    std::env::home_dir()
}

/// Replaces a leading `~` or `~/` with the home directory.
pub fn expand_home(path: &str) -> PathBuf {
    let expanded = || Path::new(path).strip_prefix("~").ok().and_then(|rest| Some(home()?.join(rest)));
    expanded().unwrap_or_else(|| path.into())
}

/// Where `path` leads from `base`, with `~`, `.` and `..` resolved without a look at the disk.
pub fn resolve(base: impl AsRef<Path>, path: &str) -> PathBuf {
    let mut resolved = PathBuf::new();
    for component in base.as_ref().join(expand_home(path)).components() {
        match (component, resolved.components().next_back()) {
            (Component::CurDir, _) | (Component::ParentDir, Some(Component::RootDir)) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => _ = resolved.pop(),
            _ => resolved.push(component),
        }
    }
    resolved
}

/// `path` with its symbolic links resolved, also one that leads to a file that does not exist yet.
pub fn real(path: &Path) -> PathBuf {
    const MAX_LINKS: usize = 40;
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        let Some(existing) = path.ancestors().find(|ancestor| ancestor.symlink_metadata().is_ok()) else { break };
        let rest = path.strip_prefix(existing).unwrap_or(Path::new(""));
        let with_rest = |start: PathBuf| start.components().chain(rest.components()).collect();
        match (crate::os::canonical(existing), existing.read_link(), existing.parent()) {
            (Ok(real), ..) => return with_rest(real),
            (_, Ok(target), Some(directory)) => path = with_rest(directory.join(target)),
            _ => break,
        }
    }
    path
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dots_are_resolved_and_only_a_leading_tilde_is_home() {
        for (base, path, resolved) in [
            ("/a/b", "./c/../d", "/a/b/d"),
            ("/a", "../../c", "/c"),
            ("/a", "/b/", "/b"),
            ("a", "../../b", "../b"),
            ("/a", "~b/~", "/a/~b/~"),
            ("/a", "./~", "/a/~"),
        ] {
            assert_eq!(resolve(base, path).to_str(), Some(resolved));
        }
        assert_eq!(resolve("/a", "~/b"), home().unwrap().join("b"));
    }
}
