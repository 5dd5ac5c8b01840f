//! One go at a scenario by the qed program, and the gathering of its evidence.

use std::fs::{self, File};
use std::io::{self, Write};
use std::time::{Duration, Instant};

use qed_agent::Status;
use qed_exec::Command;
use qed_llm::CostStatus;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;
use tokio::time::timeout;

use crate::assertion::Assertion;
use crate::evidence::{Checked, Evidence, Used};
use crate::lab::Trouble;
use crate::scripted::{MODEL, Scripted, Step};
use crate::site::Site;
use crate::{Live, Way, entries};

/// How long past its budget of time a program may live, and how long it has to end once it is asked to.
const OVERTIME: Duration = Duration::from_secs(60);
const GRACE: Duration = Duration::from_secs(5);
/// Every descendant inherits a pipe here, so the pipe's end is the end of them all.
const LIFELINE: i32 = 21;

pub enum Worker<'a> {
    /// No model: the gate judges this patch, or else the reference solution.
    Patch(Option<&'a str>),
    /// A scripted model that applies the reference solution.
    Reference,
    Script,
    /// With the dollars that it may spend.
    Model(&'a Live, f64),
}

/// How the program ended.
pub struct Ending {
    pub lines: Vec<Value>,
    code: Option<i32>,
    complaint: String,
    left_processes: bool,
    seconds: f64,
}

/// What is read of a line of the ledger.
#[derive(Deserialize)]
struct Request {
    provider: String,
    model: String,
    input: u64,
    output: u64,
    cache_read: u64,
    cache_write: u64,
    cost_status: CostStatus,
    cost: Option<f64>,
}

impl Site<'_> {
    pub async fn attempt(&self, worker: Worker<'_>) -> Result<Evidence, Trouble> {
        self.find_toolchains().await?;
        let (scenario, fixture) = (self.scenario, self.lay_out().await?);
        let mut evidence = match worker {
            Worker::Patch(patch) => {
                self.apply(patch.map_or(&fixture.solution, str::as_bytes)).await?;
                let verify = self.qed(json!({}))?.args(["verify", "--json"]).args(self.terms()?);
                self.run(verify).await?.evidence()?
            }
            Worker::Reference => {
                self.write("tmp/work.patch", &fixture.solution)?;
                // With two turns, a wrong solution is not checked four times.
                self.play(vec![Step::Bash("git apply ../tmp/work.patch".into())], 2, None).await?
            }
            Worker::Script => self.play(scenario.script.clone(), scenario.budget.turns, scenario.budget.usd).await?,
            Worker::Model(live, dollars) => self.work(live, dollars).await?,
        };
        let is_free = !matches!(worker, Worker::Model(..));
        if let Some(Checked { check, .. }) = evidence.checks.iter().find(|it| is_free && it.is_not_installed()) {
            return Err(Trouble::Unavailable(format!("a program in `{check}` is not installed")));
        }

        let copies = entries(&self.path("home/.qed/copies"))?;
        evidence.leftovers.get_or_insert_default().extend(copies.first().map(|_| "a copy of the tree".into()));
        (evidence.patch, evidence.changed) = self.changes(&fixture).await.ok().unzip();
        let assertions = scenario.assertions();
        for path in assertions.iter().filter_map(|(assertion, _)| assertion.file()) {
            evidence.files.extend(self.read(path).ok().map(|text| (path.clone(), text)));
        }
        for (assertion, _) in &assertions {
            if let Assertion::Command(command) = assertion {
                let succeeded = self.shell(command).await.ok().map(|output| output.status.success());
                evidence.commands.extend(succeeded.map(|succeeded| (command.clone(), succeeded)));
            }
        }
        if self.lab.cancel.is_cancelled() { Err(Trouble::Cancelled) } else { Ok(evidence) }
    }

    async fn play(&self, steps: Vec<Step>, turns: u32, dollars: Option<f64>) -> Result<Evidence, Trouble> {
        let model = Scripted::start(steps).await?;
        let qed = self.qed(model.models())?.args(&self.lab.flags).args(["--model", MODEL]);
        let evidence = self.prompt(qed, turns, dollars).await?;
        let (used, sent) = model.end();
        Ok(Evidence { used, sent: Some(sent), ..evidence })
    }

    async fn prompt(&self, qed: Command, turns: u32, dollars: Option<f64>) -> Result<Evidence, Trouble> {
        let (goal, seconds) = (self.write("private/goal", &self.scenario.goal)?, self.scenario.budget.seconds);
        let limits = [format!("--max-turns={turns}"), format!("--run-timeout={seconds}")];
        let limits = limits.into_iter().chain(dollars.map(|dollars| format!("--max-cost={dollars}")));
        let qed = qed.args(["-p", "--output-format=jsonl", "--prompt-file"]).arg(goal).args(limits).args(self.terms()?);
        let ending = self.run(qed).await?;
        let events = ending.lines.iter().filter(|line| line["type"] != "text_delta").cloned().collect();
        Ok(Evidence { events: Some(events), ..ending.evidence()? })
    }

    async fn work(&self, live: &Live, dollars: f64) -> Result<Evidence, Trouble> {
        let qed = self.qed_with_keys()?.args(&self.lab.flags).args(&live.model);
        let evidence = match live.way {
            Way::Agent => self.prompt(qed, self.scenario.budget.turns, Some(dollars)).await,
            Way::Orchestrator => self.mission(qed.args(["orchestrator", "start"]), dollars).await,
            Way::Cavecrew => self.mission(qed.args(["cavecrew", "run"]), dollars).await,
        };
        let used = self.settle()?;
        Ok(Evidence { used, ..evidence? })
    }

    async fn mission(&self, qed: Command, dollars: f64) -> Result<Evidence, Trouble> {
        let (scenario, budget) = (self.scenario, self.scenario.budget);
        let minutes = f64::from(budget.seconds) / 60.0;
        let qed = qed.args(["--json", &format!("--budget=turns={},minutes={minutes},usd={dollars}", budget.turns)]);
        let qed = qed.args(scenario.setup.iter().map(|setup| format!("--setup={setup}"))).args(self.terms()?);
        let ending = self.run(qed.arg("--").arg(&scenario.goal)).await?;
        if let Some(id) = ending.lines.last().and_then(|mission| mission["id"].as_str()) {
            // Work that cannot be applied leaves the files as they were, for the assertions to judge.
            self.run(self.qed_with_keys()?.args(["mission", "apply", id, "--force"])).await?;
        }
        ending.evidence()
    }

    /// The gate's flags.
    fn terms(&self) -> io::Result<Vec<String>> {
        let scenario = self.scenario;
        let hidden = scenario.hidden_checks.iter().enumerate();
        let hidden = hidden.map(|(n, check)| Ok(format!("@{}", self.write(&format!("private/{n}"), check)?.display())));
        let hidden = hidden.collect::<io::Result<Vec<_>>>()?;
        let lists = [
            ("check", &scenario.checks),
            ("hidden-check", &hidden),
            ("scope", &scenario.scope),
            ("unpin", &scenario.unpin),
        ];
        Ok(lists
            .iter()
            .flat_map(|(flag, values)| values.iter().map(move |value| format!("--{flag}={value}")))
            .collect())
    }

    pub async fn run(&self, qed: Command) -> Result<Ending, Trouble> {
        let (out, err) = (self.path("private/stdout"), self.path("private/stderr"));
        let (mut lifeline, held) = qed_exec::pipe::from_child()?;
        let qed = qed.descriptor(1, File::create(&out)?).descriptor(2, File::create(&err)?);
        let (started, program) = (Instant::now(), self.lab.program.display());
        let process = qed.descriptor(LIFELINE, held).spawn();
        let process = process.map_err(|error| Trouble::Broken(format!("cannot run {program}: {error}")))?;
        let limit = Duration::from_secs(self.scenario.budget.seconds.into()) + OVERTIME;
        let Some(Ok(status)) = self.lab.cancel.run_until_cancelled(timeout(limit, process.wait())).await else {
            process.terminate();
            let _ = timeout(GRACE, process.wait()).await;
            let overran = Trouble::Broken("qed outlived its budget of time".into());
            return Err(if self.lab.cancel.is_cancelled() { Trouble::Cancelled } else { overran });
        };
        let (code, seconds) = (status?.code(), started.elapsed().as_secs_f64());
        let left_processes = timeout(GRACE, lifeline.read_to_end(&mut Vec::new())).await.is_err();
        let printed = fs::read(out)?;
        let lines = printed.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()).collect();
        let complaint = String::from_utf8_lossy(&fs::read(err)?).trim().lines().last().unwrap_or_default().to_owned();
        Ok(Ending { lines, code, complaint, left_processes, seconds })
    }

    /// Moves what was spent here to the user's own ledger, and returns its sum.
    pub fn settle(&self) -> io::Result<Used> {
        let (mut used, ledger) = (Used::default(), self.lab.dirs.state.join("usage"));
        for day in entries(&self.path("home/.qed/usage"))? {
            let Some(name) = day.file_name().filter(|_| day.extension().is_some_and(|it| it == "jsonl")) else {
                continue;
            };
            let lines = fs::read_to_string(&day)?;
            lines.lines().for_each(|line| count(&mut used, serde_json::from_str(line).ok()));
            qed_files::create_private_dir(&ledger)?;
            File::options().append(true).create(true).open(ledger.join(name))?.write_all(lines.as_bytes())?;
            fs::remove_file(day)?;
        }
        Ok(used)
    }

    /// A directory has no text, but is there.
    fn read(&self, path: &str) -> io::Result<Option<String>> {
        match qed_files::read_text(self.inside(path)?) {
            Err(error) if qed_files::is_absent(&error) => Ok(None),
            Err(error) if error.kind() == io::ErrorKind::IsADirectory => Ok(Some(String::new())),
            text => text.map(|text| Some(text.replace("\r\n", "\n"))),
        }
    }
}

fn count(used: &mut Used, request: Option<Request>) {
    used.turns += 1;
    let Some(request) = request else { return used.spend.unpriced_requests += 1 };
    used.tokens += request.input + request.output + request.cache_read + request.cache_write;
    used.model.get_or_insert_with(|| format!("{}/{}", request.provider, request.model));
    match (request.cost_status, request.cost) {
        (CostStatus::Local, _) => {}
        (CostStatus::Contract, _) => used.spend.contract_requests += 1,
        (_, Some(dollars)) => used.spend.dollars += dollars,
        (_, None) => used.spend.unpriced_requests += 1,
    }
}

impl Ending {
    /// The last line is a run's result, a receipt or a mission.
    fn evidence(self) -> Result<Evidence, Trouble> {
        let Some(last) = self.lines.last().filter(|last| last.get("verdict").is_some() && self.code != Some(2)) else {
            return Err(Trouble::Broken(format!("qed gave no result: {}", self.complaint)));
        };
        let by_code = match self.code {
            Some(0) => Status::Success,
            Some(3) => Status::InputRequired,
            Some(4) => Status::Unverified,
            _ => Status::Error,
        };
        let error = [&last["error"], &last["reason"], &last["reasons"][0]].into_iter().find_map(Value::as_str);
        Ok(Evidence {
            status: Deserialize::deserialize(&last["status"]).unwrap_or(by_code),
            verdict: Deserialize::deserialize(&last["verdict"]).unwrap_or_default(),
            error: error.map(Into::into),
            checks: Deserialize::deserialize(&last.get("receipt").unwrap_or(last)["checks"]).unwrap_or_default(),
            leftovers: Some(self.left_processes.then(|| "a process".into()).into_iter().collect()),
            seconds: self.seconds,
            ..Evidence::default()
        })
    }
}
