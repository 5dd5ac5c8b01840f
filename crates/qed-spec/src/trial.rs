//! Runs a draft's checks on today's code, in a copy that is thrown away.

use std::io;
use std::path::{Path, PathBuf};

use qed_agent::{CheckPhase, Event, Events, Stop};
use qed_check::{Bench, Check, Finding, State};
use qed_exec::{SandboxMode, SandboxSettings};
use qed_git::{Repository, Worktree};
use qed_mission::Plan;
use qed_pins::Move;
use serde_json::{Value, json};

pub struct Trial<'a> {
    pub repository: &'a Repository,
    pub state_dir: &'a Path,
    /// As for the checkout itself.
    pub bench: Bench,
    pub events: &'a Events,
}

#[derive(Default)]
pub struct Findings {
    checks: Vec<(String, Finding)>,
    /// Why no check was run.
    obstacle: Option<String>,
}

impl Trial<'_> {
    pub async fn hold(&self, plan: &Plan) -> Result<Findings, Stop> {
        let mut checks = Vec::new();
        let proposed = plan.criteria.iter().flat_map(|it| &it.check).chain(plan.tasks.iter().flat_map(|it| &it.checks));
        for check in plan.checks.iter().chain(proposed) {
            checks.extend((!checks.contains(&check)).then_some(check));
        }
        let tried = if checks.is_empty() { Ok(Vec::new()) } else { self.run_in_copy(plan, &checks).await };
        match tried {
            _ if self.bench.cancel.is_cancelled() => Err(Stop::cancelled()),
            Ok(checks) => Ok(Findings { checks, obstacle: None }),
            Err(error) => Ok(Findings { checks: Vec::new(), obstacle: Some(error.to_string()) }),
        }
    }

    async fn run_in_copy(&self, plan: &Plan, checks: &[&String]) -> io::Result<Vec<(String, Finding)>> {
        let place = tempfile::TempDir::with_prefix_in("trial-", self.state_dir)?;
        let commit = self.repository.commit_checkout("Uncommitted work before a draft").await?;
        let carry = plan.carry.iter().flat_map(|path| [path.clone(), self.below().join(path).display().to_string()]);
        let copy =
            Worktree::create(self.repository, &place.path().join("copy"), &commit, &Vec::from_iter(carry)).await?;
        let work = async {
            let moved = Move { from: self.repository.root().to_owned(), to: copy.root().to_owned() };
            copy.carried().try_for_each(|path| moved.carried(path))?;
            let (bench, mut findings) = (self.moved(copy.root())?, Vec::new());
            if let Some(setup) = &plan.setup {
                let finding = self.run(&format!("set -e; {setup}"), &bench).await?;
                if finding.exit_code != Some(0) {
                    return Err(io::Error::other(format!("`setup` failed: {}", finding.describe())));
                }
            }
            for check in checks {
                findings.push(((*check).clone(), self.run(check, &bench).await?));
            }
            Ok(findings)
        };
        let findings = work.await;
        // What is left goes with the directory around it.
        let _ = copy.discard().await;
        findings
    }

    /// Nobody has read these commands yet, so they are confined whatever the settings say.
    fn moved(&self, copy: &Path) -> io::Result<Bench> {
        let (root, own) = (self.repository.root(), self.bench.sandbox.settings());
        let is_apart =
            |path: &&PathBuf| !root.starts_with(qed_files::real(path)) && !qed_files::real(path).starts_with(root);
        let copies = own.hidden.iter().filter_map(|path| Some(copy.join(path.strip_prefix(root).ok()?)));
        let settings = SandboxSettings {
            mode: if own.mode == SandboxMode::ReadOnly { own.mode } else { SandboxMode::Workspace },
            workspace: Some(copy.to_owned()),
            git_dirs: Repository::discover(copy).map(|own| own.git_dirs()).unwrap_or_default(),
            writable: own.writable.iter().filter(is_apart).cloned().collect(),
            hidden: own.hidden.iter().cloned().chain(copies).collect(),
            ..own.clone()
        };
        let sandbox = self
            .bench
            .sandbox
            .with_settings(settings)
            .map_err(|_| io::Error::other("no sandbox can be enforced here"))?;
        let sandbox = sandbox.with_unwritable(self.repository.git_dirs().into_iter().chain([root.to_owned()]));
        let root: PathBuf = copy.iter().chain(self.below()).collect();
        std::fs::create_dir_all(&root)?;
        Ok(Bench { root, sandbox, ..self.bench.clone() })
    }

    fn below(&self) -> &Path {
        self.bench.root.strip_prefix(self.repository.root()).unwrap_or(Path::new(""))
    }

    async fn run(&self, text: &str, bench: &Bench) -> io::Result<Finding> {
        let (check, phase) = (Check::parse(text).map_err(io::Error::other)?, CheckPhase::Before);
        self.events.emit(Event::CheckStart { check: text.into(), phase }).await;
        let finding = check.run(bench).await;
        let (passed, summary) = (finding.state == State::Passed, finding.describe());
        self.events.emit(Event::CheckEnd { check: text.into(), phase, passed, summary }).await;
        Ok(finding)
    }
}

impl Findings {
    /// Turns the drafter's checks that cannot run into debt. The user's own stay.
    pub fn write_off(&self, plan: &mut Plan) {
        for (check, finding) in &self.checks {
            let Some(fault) = fault(finding).filter(|_| !plan.checks.contains(check)) else { continue };
            for criterion in &mut plan.criteria {
                if criterion.check.take_if(|own| own == check).is_some() {
                    plan.debt.push(format!("{}: its check cannot run ({fault}): {check}", criterion.id));
                }
            }
            for phase in &mut plan.tasks {
                if phase.checks.extract_if(.., |own| own == check).count() > 0 {
                    plan.debt.push(format!("{}: a check of it cannot run ({fault}): {check}", phase.id));
                }
            }
        }
    }

    /// A section to follow the spec.
    pub fn markdown(&self) -> String {
        let row = |(check, finding): &(String, Finding)| {
            format!(
                "{:7} {}\n        {}\n",
                colour(finding),
                check.replace('\n', "\n        "),
                fault(finding).unwrap_or(finding.describe())
            )
        };
        let rows: String = self.checks.iter().map(row).collect();
        let fence = "`".repeat(rows.split(|letter| letter != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
        if rows.is_empty() { rows } else { format!("## The checks today\n\n{fence}\n{rows}{fence}\n") }
    }

    pub fn summary(&self) -> String {
        let red = self.checks.iter().filter(|(_, finding)| colour(finding) == "red").count();
        match (&self.obstacle, red) {
            (Some(obstacle), _) => format!("No check was run, since {obstacle}."),
            (None, 0) => "No check is red today, so passing will not prove that anything was done.".into(),
            (None, red) => format!("Checks that are red today: {red} of {}.", self.checks.len()),
        }
    }

    pub fn data(&self) -> Value {
        let told = |(check, finding): &(String, Finding)| json!({"check": check, "today": colour(finding), "summary": finding.describe()});
        self.checks.iter().map(told).collect()
    }
}

fn colour(finding: &Finding) -> &'static str {
    match finding.state {
        _ if fault(finding).is_some() => "broken",
        State::Passed => "green",
        _ => "red",
    }
}

/// Why no work could turn it green.
fn fault(finding: &Finding) -> Option<String> {
    let is_shells = |line: &str| {
        line.starts_with("qed-check: eval:") && (line.contains("syntax error") || line.contains("unexpected EOF"))
    };
    match finding.state {
        State::NotFound | State::TimedOut => Some(finding.describe()),
        State::Failed if finding.excerpt.lines().any(is_shells) => Some("a syntax error".into()),
        _ => None,
    }
}
