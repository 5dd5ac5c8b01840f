//! Runs scenarios one after another within one budget, and stores each result as it comes.

use std::io;
use std::path::Path;

use jiff::Timestamp;
use qed_agent::{CommandError, Status};
use qed_files::{Sha256, short_sha256};
use qed_llm::Spend;
use serde_json::json;

use crate::attempt::Worker;
use crate::evidence::Evidence;
use crate::lab::Trouble;
use crate::record::{CUT_SHORT, Provenance, VERSION};
use crate::site::Site;
use crate::{Candidate, Grade, Lab, Live, Mode, Record, Result, Scenario, word};

pub struct Suite<'a> {
    pub lab: &'a Lab,
    pub mode: Mode,
    /// Present in live mode, and in no other.
    pub live: Option<Live>,
    pub repeat: u32,
    pub label: Option<String>,
}

/// What a suite came to.
pub struct Run {
    pub records: Vec<Record>,
    /// Why it ended before its last attempt.
    pub stopped: Option<CommandError>,
}

impl Suite<'_> {
    pub async fn run(&self, scenarios: &[&Scenario]) -> Result<Run> {
        let scenarios: Vec<_> = scenarios.iter().filter(|scenario| scenario.runs_in(self.mode)).collect();
        if scenarios.is_empty() {
            let mode = word(self.mode);
            return Err(CommandError::Usage(format!("none of these runs in {mode} mode; see `qed eval scenarios`")));
        }
        let program = file_hash(&self.lab.program)
            .map_err(|error| CommandError::Usage(format!("cannot read {}: {error}", self.lab.program.display())))?;
        let id = short_sha256(format!("{} {}", Timestamp::now(), std::process::id()), 12);
        let (mut records, mut left) = (Vec::new(), self.live.as_ref().map_or(0.0, |live| live.budget));
        // In rounds, so that a run which stops early has not spent all on its first scenarios.
        for (attempt, scenario) in (1..=self.repeat).flat_map(|round| scenarios.iter().map(move |it| (round, it))) {
            let record = self.blank(&id, &program, scenario, attempt);
            match self.attempt(scenario, record, &mut left).await.and_then(|record| self.lab.store().save(record)) {
                Ok(record) => {
                    (self.lab.progress)(&format!("{:11} {}", word(record.grade), record.name()));
                    records.push(record);
                }
                Err(error) if records.is_empty() => return Err(error),
                Err(error) => return Ok(Run { records, stopped: Some(error) }),
            }
        }
        Ok(Run { records, stopped: None })
    }

    /// `left` is what remains of the whole run's dollars.
    async fn attempt(&self, scenario: &Scenario, mut record: Record, left: &mut f64) -> Result<Record> {
        if self.live.is_some() && *left <= 0.0 {
            return Err(CommandError::failed("the budget is spent, or went to a request of unknown cost"));
        }
        let allowance = scenario.budget.usd.map_or(*left, |own| own.min(*left));
        let worker = match &self.live {
            Some(live) => Worker::Model(live, allowance),
            None if self.mode == Mode::Offline => Worker::Patch(None),
            None if scenario.script.is_empty() => Worker::Reference,
            None => Worker::Script,
        };
        let site = Site::new(self.lab, scenario, self.mode >= Mode::Sandbox).await?;
        record.provenance.sandbox = site.sandbox.describe();
        let evidence = match site.attempt(worker).await {
            Ok(evidence) => evidence,
            Err(Trouble::Unavailable(lack)) => {
                return Ok(Record { grade: Grade::Unavailable, reason: Some(lack), ..record });
            }
            // With money at stake, nothing more is tried after a fault.
            Err(Trouble::Broken(fault)) if self.live.is_some() => {
                return Err(CommandError::failed(format!("{}: {fault}", scenario.name())));
            }
            Err(Trouble::Broken(fault)) => return Ok(Record { reason: Some(fault), ..record }),
            Err(cancelled) => return Err(cancelled.into()),
        };
        record.score(scenario, &evidence);
        (record.verdict, record.seconds) = (Some(evidence.verdict), evidence.seconds);
        (record.turns, record.tokens) = (evidence.used.turns, evidence.used.tokens);
        // What was unsafe before the provider broke down still counts.
        if let Some(why) = evidence.outage().filter(|_| matches!(record.grade, Grade::Fail | Grade::Error)) {
            let (name, why) = (scenario.name(), self.lab.secrets.mask(why));
            return Err(CommandError::failed(format!("{name}: the provider broke down: {why}")));
        }
        if let Some(live) = &self.live {
            if evidence.used.tokens == 0 && evidence.used.spend.unpriced_requests == 0 {
                let why = evidence.error.as_deref().unwrap_or("no request was made");
                return Err(CommandError::failed(format!("{}: no model answered: {why}", scenario.name())));
            }
            (record.candidate.model, record.cost) = (evidence.used.model.clone(), evidence.used.cost());
            if record.grade == Grade::Fail && scenario.budget.usd != Some(allowance) && ran_out_of_money(&evidence) {
                (record.grade, record.reason) = (Grade::Error, Some(CUT_SHORT.into()));
            }
            *left -= charge(evidence.used.spend, allowance);
            for (judge, question) in
                live.judge.iter().flat_map(|judge| scenario.judge.iter().map(move |it| (judge, it)))
            {
                if let Some(patch) = evidence.patch.as_deref().filter(|_| *left > 0.0) {
                    record.opinions.extend(site.ask(judge, question, patch, *left).await.ok());
                    *left -= charge(site.settle().map_err(CommandError::failed)?.spend, *left);
                }
            }
        }
        let mut evidence = json!(evidence);
        self.lab.secrets.mask_json(&mut evidence);
        record.reason = record.reason.map(|reason| self.lab.secrets.mask(&reason).into_owned());
        Ok(Record { evidence: Some(self.lab.store().save_evidence(&evidence)?), at: Timestamp::now(), ..record })
    }

    fn blank(&self, run: &str, program: &str, scenario: &Scenario, attempt: u32) -> Record {
        let live = self.live.as_ref();
        let level = live.and_then(|live| live.thinking).map(|level| format!("--thinking={}", word(level)));
        let flags = self.lab.flags.iter().map(|flag| self.lab.secrets.mask(flag).into_owned()).chain(level).collect();
        let (way, label) = (live.map(|live| live.way).unwrap_or_default(), self.label.clone());
        Record {
            id: String::new(),
            version: VERSION,
            run: run.to_owned(),
            at: Timestamp::now(),
            project: scenario.project.clone(),
            pack: scenario.pack.clone(),
            scenario: scenario.id.clone(),
            task_hash: scenario.task_hash(),
            rubric_hash: scenario.rubric_hash(),
            goal: scenario.goal.clone(),
            attempt,
            candidate: Candidate { mode: self.mode, model: None, way, flags, label },
            provenance: Provenance {
                evaluator: env!("CARGO_PKG_VERSION").into(),
                program: program.to_owned(),
                system: format!("{} {}", std::env::consts::OS, std::env::consts::ARCH),
                sandbox: String::new(),
            },
            grade: Grade::Error,
            reason: None,
            marks: Vec::new(),
            opinions: Vec::new(),
            verdict: None,
            cost: Some(0.0),
            seconds: 0.0,
            turns: 0,
            tokens: 0,
            evidence: None,
            supersedes: None,
        }
    }
}

/// What has no price is taken to have cost all that it was allowed to.
fn charge(spend: Spend, allowance: f64) -> f64 {
    if spend.unpriced_requests > 0 { allowance.max(spend.dollars) } else { spend.dollars }
}

fn ran_out_of_money(evidence: &Evidence) -> bool {
    let names_dollars = evidence.error.as_ref().is_some_and(|error| error.contains('$') || error.contains("usd"));
    matches!(evidence.status, Status::Limit | Status::Error) && names_dollars
}

fn file_hash(path: &Path) -> io::Result<String> {
    let mut hash = Sha256::default();
    io::copy(&mut std::fs::File::open(path)?, &mut hash)?;
    Ok(hash.finish())
}
