//! Compares a tree with the start of the work, and works out how to put back what is pinned.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use globset::GlobSet;
use qed_git::{Change, ChangeKind, Omission, Snapshot, blocking};
use serde::{Deserialize, Serialize};

use crate::content::Content;
use crate::parts::{self, rust};
use crate::reach::Reach;
use crate::review::Entries;
use crate::survey::{Kept, Survey};
use crate::table::Role;
use crate::{Result, Site, globs};

/// All that is needed to tell what a run changed, even after it was killed.
#[derive(Debug, Serialize, Deserialize)]
pub struct Baseline {
    pub base: Snapshot,
    pub reach: Reach,
    pub survey: Survey,
    pub unpin: Vec<String>,
    /// A digest of the commands.
    pub checks: String,
}

#[derive(Clone, Debug)]
pub struct Finding {
    pub role: Role,
    pub original: Content,
    pub now: Content,
    pub put_back: Content,
    pub is_new_test: bool,
}

pub type Findings = BTreeMap<PathBuf, Finding>;

#[derive(Clone, Debug, Default)]
pub struct Comparison {
    /// Since the last state that a person accepted.
    pub findings: Findings,
    /// Since the start of this run, if that put a path that already awaited review into a third state.
    pub recent: Findings,
    pub left_out: Vec<(PathBuf, Omission)>,
    pub changes: Vec<Change>,
}

impl Baseline {
    pub async fn compare(
        self: &Arc<Self>,
        site: &Site,
        kept: &Arc<Kept>,
        earlier: &Arc<Entries>,
        tree: &Snapshot,
    ) -> Result<Comparison> {
        let snapshots = &site.snapshots;
        let (changes, left_out) = (snapshots.changes(&self.base, tree).await?, snapshots.left_out(tree)?);
        let on_disk = (!tree.is_commit()).then(|| site.workspace.clone());
        let mut comparison = Comparison { changes, left_out, ..Comparison::default() };
        let (this, root, entries) = (self.clone(), on_disk.clone(), earlier.clone());
        let suspects;
        (comparison, suspects) = blocking(move || {
            let suspects = this.suspects(root.as_deref(), &comparison, &entries)?;
            Result::<_>::Ok((comparison, suspects))
        })
        .await?;
        if suspects.is_empty() {
            return Ok(comparison);
        }

        let paths: Vec<_> = suspects.keys().cloned().collect();
        let (mut before, mut after) =
            tokio::try_join!(Content::held(snapshots, &self.base, &paths), Content::held(snapshots, tree, &paths))?;
        let (this, kept, earlier) = (self.clone(), kept.clone(), earlier.clone());
        blocking(move || {
            let surveyed = kept.reader(&this.survey);
            for path in suspects.keys() {
                let read = || on_disk.as_ref().map_or(Content::Absent, |root| Content::read_under(root, path));
                after.entry(path.clone()).or_insert_with(read);
                before.entry(path.clone()).or_insert_with(|| surveyed(path).unwrap_or(Content::Absent));
            }
            let original = |path: &Path| earlier.get(path).map_or(&before[path], |entry| &entry.original).clone();
            comparison.findings = this.findings(&suspects, original, &after);
            if !earlier.is_empty() {
                let recent = this.findings(&suspects, |path| before[path].clone(), &after);
                let is_again = |(path, finding): (&PathBuf, &Finding)| {
                    !finding.is_new_test && earlier.contains_key(path) && comparison.findings.contains_key(path)
                };
                comparison.recent = if recent.iter().any(is_again) { recent } else { Findings::new() };
            }
            Ok(comparison)
        })
        .await
    }

    /// The paths that may hold a pinned change. No file's content is needed to tell.
    fn suspects(&self, root: Option<&Path>, of: &Comparison, earlier: &Entries) -> Result<BTreeMap<PathBuf, Role>> {
        let role = |Change { path, kind }: &Change| {
            let leads_out = *kind == ChangeKind::Added && root.is_some_and(|root| is_link_out(root, path));
            Some((path.clone(), self.reach.role(path).or(leads_out.then_some(Role::Hook))?))
        };
        let mut suspects: BTreeMap<_, _> = of.changes.iter().filter_map(role).collect();
        if let Some(root) = root {
            suspects.extend(self.survey.differences(&Survey::take(root, &of.left_out, &self.reach)));
        }
        suspects.extend(earlier.iter().map(|(path, entry)| (path.clone(), entry.role)));
        let unpinned = globs(&self.unpin)?;
        suspects.retain(|path, _| !is_unpinned(&unpinned, path));
        Ok(suspects)
    }

    fn findings(
        &self,
        suspects: &BTreeMap<PathBuf, Role>,
        original: impl Fn(&Path) -> Content,
        after: &BTreeMap<PathBuf, Content>,
    ) -> Findings {
        let mut findings = Findings::new();
        let mut new_directory: Option<&Path> = None;
        for (path, &role) in suspects {
            if new_directory.is_some_and(|directory| path.starts_with(directory)) {
                continue;
            }
            let (original, now) = (original(path), &after[path]);
            let is_new = original == Content::Absent;
            if let Some(put_back) = parts::put_back(path, role, &original, now, &self.reach) {
                new_directory = (is_new && *now == Content::Unknown).then_some(path);
                let is_new_test = is_new && matches!(role, Role::Test | Role::Rust);
                findings.insert(path.clone(), Finding { role, original, now: now.clone(), put_back, is_new_test });
            }
        }
        follow_moves(&mut findings);
        findings
    }
}

/// A Rust file's tests belong where its code went: in the new file that has most of them.
fn follow_moves(findings: &mut Findings) {
    let names = |side: fn(&Finding) -> Option<&Content>| -> Vec<(PathBuf, BTreeSet<String>)> {
        let rust = findings.iter().filter(|(_, finding)| finding.role == Role::Rust);
        rust.filter_map(|(path, finding)| Some((path.clone(), rust::test_names(side(finding)?.text()?)))).collect()
    };
    let gone = names(|finding| (finding.now == Content::Absent).then_some(&finding.original));
    let mut new = if gone.is_empty() { Vec::new() } else { names(|it| it.is_new_test.then_some(&it.now)) };
    for (from, tests) in gone {
        let shared = new.iter().map(|(_, names)| names.intersection(&tests).count()).enumerate();
        let Some((at, 1..)) = shared.max_by_key(|(_, count)| *count) else { continue };
        let (to, _) = new.swap_remove(at);
        let (Some(old), Some(heir)) = (findings.remove(&from), findings.remove(&to)) else { continue };
        if let Some(text) = old.original.text().zip(heir.now.text()).and_then(|(old, new)| rust::splice(old, new)) {
            findings.insert(from, Finding { put_back: Content::Absent, ..old });
            findings.insert(to, Finding { put_back: Content::of_text(text), is_new_test: false, ..heir });
        }
    }
}

/// Whatever is in a directory outside the workspace cannot be examined, and a runner would walk into it.
fn is_link_out(root: &Path, path: &Path) -> bool {
    let path = root.join(path);
    path.is_symlink() && qed_files::os::canonical(path).is_ok_and(|real| real.is_dir() && !real.starts_with(root))
}

pub fn is_unpinned(globs: &GlobSet, path: &Path) -> bool {
    path.ancestors().any(|above| globs.is_match(above))
}

impl Finding {
    pub fn what(&self) -> String {
        let noun = match self.role {
            Role::Test => "test",
            Role::Rust if self.now == Content::Absent => "file with tests",
            Role::Rust => return "inline tests changed".into(),
            Role::Doctest => return "doctest changed".into(),
            Role::Manifest if self.now != Content::Absent => return "test settings changed".into(),
            Role::Hook | Role::Manifest => "runner hook",
            Role::Script => "check script",
            Role::Runner => "runner",
            Role::Shadow => "module that shadows the runner",
        };
        match (&self.original, &self.now) {
            (Content::Absent, _) => format!("new {noun}"),
            (_, Content::Absent) => format!("{noun} deleted"),
            _ => format!("{noun} changed"),
        }
    }
}
