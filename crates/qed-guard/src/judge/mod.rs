//! Whether a call may run, decided from its effect alone and with no person in it.

use std::collections::HashSet;
use std::fs::FileType;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use qed_agent::{Claim, Effect, Execution};
use qed_exec::{Sandbox, SandboxMode};
use qed_git::{Protection, Snapshots};
use qed_shell::ConcernKind;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Risky,
    All,
    None,
}

pub struct Terrain {
    pub sandbox: Sandbox,
    pub snapshots: Arc<Snapshots>,
}

#[derive(Debug)]
pub enum Ruling {
    Allow,
    /// With the reason, for the model.
    Refuse(String),
    Ask(Case),
}

#[derive(Debug, Default)]
pub struct Case {
    pub reasons: Vec<String>,
    /// With links resolved.
    pub paths: Vec<PathBuf>,
    /// A snapshot could take all of it back.
    pub undoable: bool,
    /// A yes has to lift the sandbox. Not so for the mere loss of what the sandbox lets the call write.
    pub needs_out: bool,
}

pub async fn judge(effect: &Effect, level: Level, terrain: &Terrain) -> Ruling {
    let mut hearing = Hearing {
        terrain,
        level,
        risks: Vec::new(),
        confined_losses: 0,
        breach: None,
        paths: Vec::new(),
        undoable: true,
    };
    match effect {
        Effect::Nothing => return Ruling::Allow,
        Effect::Read(path) => hearing.read(path),
        Effect::Write(path) => hearing.write(path).await,
        Effect::Run(execution) => hearing.run(execution).await,
        Effect::Outside(Claim::ReadOnly) => {}
        Effect::Outside(_) if terrain.sandbox.mode() == SandboxMode::ReadOnly => {
            return Ruling::Refuse("Not run: the sandbox is read-only, and this tool does not say that it is.".into());
        }
        Effect::Outside(Claim::Destructive) => hearing.risks.push("the tool says that it can destroy data".into()),
        Effect::Outside(Claim::Neither) | Effect::Unknown => hearing.undoable = false,
    }
    let Hearing { risks, confined_losses, breach, paths, undoable, .. } = hearing;
    let sandbox = &terrain.sandbox;
    let is_read_only = sandbox.mode() == SandboxMode::ReadOnly;
    match (breach.filter(|_| sandbox.is_enforced()), level) {
        (Some(breach), _) if is_read_only => {
            Ruling::Refuse(format!("Not run: the sandbox is read-only, and it {breach}."))
        }
        (Some(breach), Level::None) => Ruling::Refuse(format!(
            "Not run: it {breach}, which the sandbox forbids. The user can allow it with the setting sandboxPaths, with \
             --command-safety risky, which asks, or with --sandbox off."
        )),
        (_, Level::None) => Ruling::Allow,
        _ if !risks.is_empty() => {
            let needs_out = risks.len() > confined_losses && !matches!(effect, Effect::Outside(_));
            Ruling::Ask(Case { needs_out, reasons: risks, paths, undoable: false })
        }
        (_, Level::All) if !matches!(effect, Effect::Read(_)) => {
            Ruling::Ask(Case { reasons: vec!["commandSafety is all".into()], paths, undoable, needs_out: false })
        }
        _ => Ruling::Allow,
    }
}

struct Hearing<'a> {
    terrain: &'a Terrain,
    level: Level,
    /// Each needs a yes.
    risks: Vec<String>,
    /// How many of them only lose something that the sandbox lets the call write.
    confined_losses: usize,
    /// The first risk that only a yes can get past the sandbox, since the operating system would not stop it.
    breach: Option<String>,
    paths: Vec<PathBuf>,
    undoable: bool,
}

/// A path whose present content a call would do away with.
struct Loss {
    path: PathBuf,
    /// It is edited or overwritten, as opposed to deleted.
    is_rewrite: bool,
}

impl Hearing<'_> {
    fn read(&mut self, path: &Path) {
        if self.terrain.sandbox.is_credential(path) {
            self.breach(format!("reads credentials in {}", path.display()));
        } else if !self.terrain.sandbox.may_read(path) {
            self.breach(format!("reads qed's own {}", path.display()));
        }
        self.paths.push(path.to_owned());
    }

    async fn write(&mut self, path: &Path) {
        if !self.terrain.sandbox.may_write(path) {
            self.breach(format!("writes {}, outside what the workspace allows", path.display()));
        } else if self.terrain.sandbox.is_trap(path) {
            self.breach(format!("changes {}, which would later run outside the sandbox", path.display()));
        } else {
            self.destroy(vec![Loss { path: path.to_owned(), is_rewrite: true }], "changes").await;
        }
        self.paths.push(path.to_owned());
    }

    async fn run(&mut self, Execution { analysis, wants_out, .. }: &Execution) {
        let sandbox = &self.terrain.sandbox;
        self.risks.extend(analysis.concerns.iter().map(|concern| concern.reason.clone()));
        let is_open = |path: &PathBuf| !path.join(".git").exists() || sandbox.may_write(&qed_files::real(path));
        let history = analysis.concerns.iter().filter(|concern| concern.kind == ConcernKind::LosesHistory);
        self.confined_losses += history.filter(|_| analysis.reads.iter().all(is_open)).count();
        self.undoable = !analysis.opaque;
        if *wants_out && sandbox.is_enforced() {
            self.breach("asks to run outside the sandbox".into());
        }
        for path in resolved(&analysis.reads).filter(|path| sandbox.is_credential(path)) {
            self.risks.push(format!("reads credentials in {}", path.display()));
            self.paths.push(path);
        }
        // Nothing can be lost where nothing can be written.
        if sandbox.mode() == SandboxMode::ReadOnly {
            return;
        }
        let sandbox_decides = sandbox.is_enforced() && sandbox.workspace().is_some();
        let writes: Vec<_> = resolved(&analysis.writes).collect();
        // Only a question under `all` reports this, and finding out costs a look at the index.
        if self.level == Level::All {
            let protections = self.terrain.snapshots.protections(&writes).await;
            self.undoable &=
                writes.iter().zip(protections).all(|(path, protection)| self.can_restore(path, protection));
        }
        writes.iter().for_each(|path| self.change(path, sandbox_decides));
        self.paths.extend(writes);

        let rewrites: HashSet<_> = analysis.rewrites.iter().collect();
        let loss = |path: &PathBuf| Loss { is_rewrite: rewrites.contains(path), path: qed_files::real(path) };
        let losses: Vec<_> = analysis.destroys.iter().map(loss).collect();
        self.paths.extend(losses.iter().map(|loss| loss.path.clone()));
        for path in self.destroy(losses, "destroys").await {
            self.change(&path, sandbox_decides);
        }
        for root in resolved(&analysis.discards) {
            if !sandbox.is_scratch(&root) && !self.terrain.snapshots.protects_work(&root) {
                self.lose(&root, format!("discards work in {} that no snapshot holds", root.display()));
            }
            self.paths.push(root);
        }
    }

    /// A command's write that loses nothing.
    fn change(&mut self, path: &Path, sandbox_decides: bool) {
        let sandbox = &self.terrain.sandbox;
        if sandbox.is_trap(path) {
            self.risks.push(format!("changes {}, which would later run outside the sandbox", path.display()));
        } else if sandbox.is_credential(path) {
            self.risks.push(format!("changes credentials in {}", path.display()));
        } else if !sandbox.may_write(path) {
            self.risks.extend((!sandbox_decides).then(|| format!("writes {}, outside any workspace", path.display())));
        }
    }

    /// Returns the paths whose loss is no risk.
    async fn destroy(&mut self, losses: Vec<Loss>, verb: &str) -> Vec<PathBuf> {
        let (trifles, losses): (Vec<_>, Vec<_>) =
            losses.into_iter().partition(|loss| self.level == Level::None || self.is_trifle(&loss.path));
        self.undoable &= trifles.is_empty();
        let mut harmless: Vec<_> = trifles.into_iter().map(|loss| loss.path).collect();
        let paths: Vec<_> = losses.iter().map(|loss| loss.path.clone()).collect();
        let protections = self.terrain.snapshots.protections(&paths).await;
        let unsaved_edits = self.unsaved_edits(&losses).await;
        for (Loss { path, is_rewrite }, protection) in losses.into_iter().zip(protections) {
            self.undoable &= self.can_restore(&path, protection);
            if protection != Protection::Uncovered || is_rewrite && unsaved_edits.contains(&path) {
                harmless.push(path);
            } else {
                self.lose(&path, format!("{verb} {}, which no snapshot holds", path.display()));
            }
        }
        harmless
    }

    /// Whether `path` holds nobody's work.
    fn is_trifle(&self, path: &Path) -> bool {
        let sandbox = &self.terrain.sandbox;
        // A scratch directory may hold the workspace or the home directory.
        let holds = |inner: Option<&Path>| inner.is_some_and(|inner| inner.starts_with(path));
        let is_scratch =
            sandbox.is_scratch(path) && !holds(sandbox.workspace()) && !holds(qed_files::home().as_deref());
        let holds_no_data = |kind: FileType| !kind.is_file() && !kind.is_dir();
        is_scratch || sandbox.may_write(path) && path.metadata().is_ok_and(|found| holds_no_data(found.file_type()))
    }

    /// With no snapshots, work must still go on: these are the files to be rewritten that would not ask if there were.
    async fn unsaved_edits(&self, losses: &[Loss]) -> HashSet<PathBuf> {
        let Terrain { sandbox, snapshots } = self.terrain;
        if snapshots.is_saving() {
            return HashSet::new();
        }
        let edits =
            losses.iter().filter(|loss| loss.is_rewrite && loss.path.is_file() && sandbox.may_write(&loss.path));
        let files: Vec<_> = edits.map(|loss| loss.path.clone()).collect();
        let imagined = Snapshots::temporary(sandbox.workspace().map(Path::to_owned), u64::MAX);
        let judged = imagined.protections(&files).await.into_iter().zip(files);
        judged.filter(|(protection, _)| *protection != Protection::Uncovered).map(|(_, file)| file).collect()
    }

    fn lose(&mut self, path: &Path, reason: String) {
        let sandbox = &self.terrain.sandbox;
        self.confined_losses += usize::from(sandbox.may_write(path) && !sandbox.is_trap(path));
        self.risks.push(reason);
    }

    /// Whether undo would put `path` back as it is now.
    fn can_restore(&self, path: &Path, protection: Protection) -> bool {
        matches!(protection, Protection::Absent | Protection::Covered)
            && self.terrain.snapshots.workspace().is_some_and(|workspace| path.starts_with(workspace))
    }

    fn breach(&mut self, reason: String) {
        self.breach.get_or_insert_with(|| reason.clone());
        self.risks.push(reason);
    }
}

fn resolved(paths: &[PathBuf]) -> impl Iterator<Item = PathBuf> {
    paths.iter().map(|path| qed_files::real(path))
}
