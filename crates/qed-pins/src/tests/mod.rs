//! On small real repositories.

mod copies;
mod fuzz;
mod pinned;
mod review;

use std::fs;
use std::process::{Command, Output};

use qed_git::Snapshot;
use tempfile::TempDir;

use super::*;

const COMMIT: &str = "git add -A && git -c user.name=t -c user.email=t@example.com commit -qm files";
/// `put PATH TEXT` writes a file and the directories above it.
const PUT: &str = r#"put() { mkdir -p "$(dirname "$1")"; printf '%b\n' "$2" > "$1"; }"#;

struct Project {
    site: Site,
    state: PathBuf,
    directory: TempDir,
}

impl Project {
    fn new(script: &str) -> Self {
        let directory = TempDir::new().unwrap();
        let top = directory.path().canonicalize().unwrap();
        let (workspace, state) = (top.join("projects/app"), top.join("state"));
        fs::create_dir_all(&workspace).unwrap();
        let snapshots = Arc::new(Snapshots::new(&state, Some(workspace.clone()), 1 << 30));
        let site = Site { snapshots, cwd: workspace.clone(), workspace, state_dir: Some(state.clone()) };
        let project = Self { site, state, directory };
        project.sh(&format!("git init -q; put README hello; {script}\nCOMMIT"));
        project
    }

    fn shell(&self, script: &str) -> Command {
        let mut shell = Command::new("sh");
        shell.args(["-ec", &format!("{PUT}\n{}", script.replace("COMMIT", COMMIT))]).env_clear();
        shell.env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", self.directory.path());
        shell.env("GIT_CONFIG_NOSYSTEM", "1").current_dir(&self.site.workspace);
        shell
    }

    #[track_caller]
    fn sh(&self, script: &str) -> String {
        printed(self.shell(script).output().unwrap(), script)
    }

    #[track_caller]
    fn sh_in(&self, copy: &Copy, script: &str) -> String {
        printed(self.shell(script).current_dir(copy.cwd()).envs(copy.variables()).output().unwrap(), script)
    }

    async fn take(&self) -> Snapshot {
        self.site.snapshots.take().await.unwrap()
    }

    async fn record(&self, check: &str, unpin: &[String]) -> Pins {
        Pins::record(self.site.clone(), &self.take().await, &[check.to_owned()], unpin).await.unwrap()
    }

    async fn work(&self, check: &str, work: &str) -> (Pins, Examined) {
        let pins = self.record(check, &[]).await;
        self.sh(work);
        let examined = pins.examine(&self.take().await).await.unwrap();
        (pins, examined)
    }

    /// A whole run, none of whose pinned changes was shown to be harmless.
    async fn run(&self, work: &str) -> Vec<String> {
        let (pins, examined) = self.work("make", work).await;
        pins.close(&self.take().await, Left { pinned: true, ..Left::default() }).await.unwrap();
        lines(&examined)
    }
}

#[track_caller]
fn printed(output: Output, script: &str) -> String {
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}

fn lines(examined: &Examined) -> Vec<String> {
    let pinned = examined.pinned.iter().map(|Pinned { path, what }| format!("{}: {what}", path.display()));
    pinned.chain(examined.new_tests.iter().map(|path| format!("{}: new", path.display()))).collect()
}
