//! The pins of one run, from before the work until its verdict.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use qed_files::os::Canonical;
use qed_git::{Omission, Snapshot, blocking};

use crate::Watch;
use crate::content::{self, Content};
use crate::copy::is_installed;
use crate::examine::{Baseline, Comparison, is_unpinned};
use crate::reach::Reach;
use crate::review::{Desk, Entries, Floor, Ledger, OpenRun};
use crate::survey::{Kept, Survey};
use crate::table::Role;
use crate::{Copy, Examined, Pinned, Result, Site, Variant, globs};

#[derive(Debug)]
pub struct Pins {
    site: Site,
    commands: Vec<String>,
    baseline: Arc<Baseline>,
    kept: Arc<Kept>,
    /// What awaited review at the start. Its entries are in `earlier`.
    ledger: Ledger,
    earlier: Arc<Entries>,
    open: Option<(Desk, OpenRun)>,
}

/// What a run leaves for a person to review.
#[derive(Clone, Debug, Default)]
pub struct Left {
    /// False if the pinned changes were shown to be harmless.
    pub pinned: bool,
    /// Writes out of scope.
    pub strays: Vec<PathBuf>,
    /// By check, the tests run and skipped before a drop. A floor under one of this run's commands ends unless it is
    /// given again.
    pub floors: BTreeMap<String, (u64, u64)>,
}

impl Pins {
    /// Call it before the work, which starts from `base`.
    pub async fn record(mut site: Site, base: &Snapshot, commands: &[String], unpin: &[String]) -> Result<Self> {
        globs(unpin)?;
        let desk = site.state_dir.as_ref().map(|state_dir| Desk::of(state_dir, &site.workspace));
        (site.workspace, site.cwd) = (site.workspace.canonical()?, site.cwd.canonical()?);
        let (mut ledger, mut lock) = (Ledger::default(), None);
        if let Some(desk) = &desk {
            let locked = lock.insert(desk.open().await?);
            locked.ledger.start_work(&site.workspace).await;
            desk.recover(locked, &site, base).await?;
            locked.save()?;
            ledger = locked.ledger.clone();
        }
        let earlier = Arc::new(std::mem::take(&mut ledger.entries));

        let (modes, left_out) = (site.snapshots.modes(base).await?, site.snapshots.left_out(base)?);
        let exported = base.is_commit().then(tempfile::tempdir).transpose()?;
        if let Some(directory) = &exported {
            site.snapshots.export(base, directory.path()).await?;
        }
        let (base, commands, unpin) = (base.clone(), commands.to_vec(), unpin.to_vec());
        blocking(move || {
            let root = exported.as_ref().map_or(site.workspace.as_path(), |it| it.path()).canonical()?;
            let read = |path: &Path| match earlier.get(path).map(|entry| entry.original.clone()) {
                Some(Content::File { bytes, .. }) => Some(bytes),
                Some(Content::Absent) => None,
                _ if let Content::File { bytes, .. } = Content::read(&root.join(path).canonical().ok()?) => Some(bytes),
                _ => None,
            };
            let mut reach = Reach::of(&commands, &root, site.relative_cwd(), &read);
            for (link, _) in modes.iter().filter(|(_, mode)| content::is_link(**mode)) {
                reach.note_link(&root, link);
            }
            let survey = if base.is_commit() { Survey::default() } else { Survey::take(&root, &left_out, &reach) };
            let kept = Arc::new(Kept::make(&survey, &root, desk.as_ref().map(|desk| desk.directory.as_path()))?);
            let checks = content::digest(commands.join("\0").as_bytes());
            let baseline = Arc::new(Baseline { base, reach, survey, unpin, checks });
            let open = desk.map(|desk| OpenRun::begin(&desk, &baseline).map(|run| (desk, run))).transpose()?;
            drop(lock);
            Ok(Self { site, commands, baseline, kept, ledger, earlier, open })
        })
        .await
    }

    /// `tree` has to be the latest snapshot, or a commit: what it leaves out is looked for on the disk.
    pub async fn examine(&self, tree: &Snapshot) -> Result<Examined> {
        let doubt = self.ledger.doubt.clone().zip(self.open.as_ref());
        let doubt = doubt.map(|(what, (desk, _))| Pinned { path: desk.file(), what });
        Ok(Examined::new(tree.clone(), self.compare(tree).await?, doubt))
    }

    pub async fn copy(&self, examined: &Examined, variant: Variant) -> Result<Copy> {
        self.copy_with(examined, variant, self.left_out(examined).await?).await
    }

    /// For checks that read build output and do not build it. What was built from a changed or new test stays behind.
    pub async fn copy_with_output(&self, examined: &Examined, variant: Variant) -> Result<Copy> {
        let mut left_out = self.left_out(examined).await?;
        let is_cache =
            |path: &Path| self.site.workspace.join(path).join("CACHEDIR.TAG").exists() || path.ends_with("__pycache__");
        let mut output = Vec::new();
        for (path, why) in &mut left_out {
            if *why == Omission::Disposable && !is_cache(path) && !is_installed(&self.site.workspace.join(&path)) {
                *why = Omission::Uncovered;
                output.push(path.clone());
            }
        }
        let copy = self.copy_with(examined, variant, left_out).await?;

        let tests = examined.pinned.iter().map(|pinned| &pinned.path).chain(&examined.new_tests);
        let stems: Vec<_> = tests.filter_map(|path| path.file_stem()).collect();
        let built = output
            .iter()
            .flat_map(|path| walkdir::WalkDir::new(copy.root().join(path)).follow_root_links(false))
            .flatten();
        for file in built.filter(|file| {
            !file.file_type().is_dir() && file.path().file_stem().is_some_and(|stem| stems.contains(&stem))
        }) {
            std::fs::remove_file(file.path())?;
        }
        Ok(copy)
    }

    /// For a trial that keeps no record of its own: takes on what the agent's runs left for review, and names the
    /// pinned changes that are already part of the base, where putting back cannot find them.
    pub async fn inherit(&mut self, state_dir: &Path) -> Result<Vec<Pinned>> {
        let Some(watch) = Watch::begin(state_dir, &self.site.workspace).await else { return Ok(Vec::new()) };
        watch.end().await?;
        let desk = Desk::of(state_dir, &self.site.workspace);
        self.ledger = desk.open().await?.ledger;
        let paths: Vec<_> = self.ledger.entries.keys().cloned().collect();
        let at_base = Content::held(&self.site.snapshots, &self.baseline.base, &paths).await?;
        let in_base = self.ledger.entries.iter().filter(|(path, entry)| {
            !self.is_back(path, &entry.original)
                && !at_base.get(*path).unwrap_or(&Content::Absent).is_known_as(&entry.original)
        });
        let changed = in_base.map(|(path, _)| Pinned { path: path.clone(), what: "changed by an earlier run".into() });
        Ok(changed.chain(self.ledger.doubt.clone().map(|what| Pinned { path: desk.file(), what })).collect())
    }

    async fn left_out(&self, examined: &Examined) -> Result<Vec<(PathBuf, Omission)>> {
        let snapshots = &self.site.snapshots;
        Ok(match examined.tree.is_commit() {
            true => snapshots.left_out(&snapshots.take().await?)?,
            false => examined.comparison.left_out.clone(),
        })
    }

    async fn copy_with(
        &self,
        examined: &Examined,
        variant: Variant,
        left_out: Vec<(PathBuf, Omission)>,
    ) -> Result<Copy> {
        let edits = examined.edits(variant)?;
        let is_start = matches!(variant, Variant::Start | Variant::StartWithNewTests);
        Copy::make(&self.site, if is_start { &self.baseline.base } else { &examined.tree }, left_out, edits).await
    }

    /// The files that earlier runs wrote out of scope, and that are still not as they were.
    pub fn strays(&self) -> Vec<PathBuf> {
        let open = self.ledger.strays.iter().filter(|(path, original)| !self.is_back(path, original));
        open.map(|(path, _)| path.clone()).collect()
    }

    /// By check, the tests run and skipped before a drop that nobody has accepted.
    pub fn floors(&self) -> BTreeMap<String, (u64, u64)> {
        self.ledger.floors.iter().map(|(check, floor)| (check.clone(), floor.counts)).collect()
    }

    /// Ends the run. One that is never closed leaves all that it changed of what is pinned for review.
    pub async fn close(&self, tree: &Snapshot, left: Left) -> Result<()> {
        let Some((desk, run)) = &self.open else { return Ok(()) };
        let is_needed = left.pinned || !self.earlier.is_empty() || !left.floors.is_empty();
        let comparison = if is_needed { self.compare(tree).await? } else { Comparison::default() };
        let mut originals = Content::held(&self.site.snapshots, &self.baseline.base, &left.strays).await?;
        let (checks, unpinned) = (&self.baseline.checks, globs(&self.baseline.unpin)?);

        let mut locked = desk.open().await?;
        let ledger = &mut locked.ledger;
        ledger.entries.retain(|path, entry| match comparison.findings.contains_key(path) {
            _ if !self.earlier.contains_key(path) || is_unpinned(&unpinned, path) => true,
            true => left.pinned || entry.checks != *checks,
            // Which of a manifest's keys are pinned depends on the checks.
            false => entry.role == Role::Manifest && entry.checks != *checks && !self.is_back(path, &entry.original),
        });
        if left.pinned {
            ledger.add(comparison.findings, checks);
        }
        for path in left.strays {
            let original = originals.remove(&path).unwrap_or(Content::Absent);
            ledger.strays.entry(path).or_insert(original);
        }
        ledger.strays.retain(|path, original| !self.is_back(path, original));
        ledger.floors.retain(|check, _| !self.commands.contains(check) || left.floors.contains_key(check));
        for (check, counts) in left.floors {
            let changed = comparison.changes.iter().map(|change| change.path.to_string_lossy().into()).collect();
            ledger.floors.entry(check).or_insert(Floor { counts, changed }).counts = counts;
        }
        ledger.stop_work(&self.site.workspace).await;
        locked.save()?;
        Ok(run.close()?)
    }

    async fn compare(&self, tree: &Snapshot) -> Result<Comparison> {
        self.baseline.compare(&self.site, &self.kept, &self.earlier, tree).await
    }

    fn is_back(&self, path: &Path, original: &Content) -> bool {
        Content::read_under(&self.site.workspace, path).is_known_as(original)
    }
}
