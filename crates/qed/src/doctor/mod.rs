//! `qed doctor`: asks each part of qed what is wrong with its set-up. It changes nothing, and runs no code of the project's.

mod exam;
mod learning;
mod machine;
mod models;
mod plugins;
mod search;
mod settings;
mod state;

use std::fmt::Write;

use clap::{Args, ValueEnum};
use qed_agent::Report;
use serde::Serialize;
use serde_json::json;

use self::exam::{Exam, Finding, Level};
use crate::families::{Call, Exit, Family};

pub const FAMILY: Family =
    Family { name: "doctor", grammar: Doctor::augment_args, run: |call| Box::pin(async move { run(&call).await }) };

/// Check the set-up, and change nothing. Exits with 0 if it is healthy, 1 for a warning and 2 for a failure
#[derive(Args)]
struct Doctor {
    #[arg(ignore_case = true)]
    topic: Option<Topic>,
}

#[derive(Clone, Copy, PartialEq, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
enum Topic {
    #[value(alias = "config")]
    Settings,
    Credentials,
    Models,
    Shell,
    Git,
    Sandbox,
    Journal,
    Extensions,
    Skills,
    #[value(alias = "agents")]
    Subagents,
    Mcp,
    Web,
    Index,
    Embeddings,
    Retrieval,
    Routing,
    Eval,
    Remote,
    Cluster,
}

impl Topic {
    /// Notes what is wrong, and returns a line on how things stand.
    async fn examine(self, exam: &Exam<'_>) -> String {
        match self {
            Self::Settings => settings::settings(exam),
            Self::Credentials => models::credentials(exam).await,
            Self::Models => models::models(exam).await,
            Self::Shell => machine::shell(exam),
            Self::Git => machine::git(exam).await,
            Self::Sandbox => machine::sandbox(exam),
            Self::Journal => state::journal(exam),
            Self::Extensions => plugins::extensions(exam).await,
            Self::Skills => plugins::skills(exam),
            Self::Subagents => plugins::subagents(exam),
            Self::Mcp => plugins::mcp(exam).await,
            Self::Web => search::web(exam).await,
            Self::Index => search::index(exam),
            Self::Embeddings => search::embeddings(exam),
            Self::Retrieval => search::retrieval(exam),
            Self::Routing => learning::routing(exam),
            Self::Eval => learning::eval(exam),
            Self::Remote => state::remote(exam),
            Self::Cluster => state::cluster(exam),
        }
    }

    /// Whether its faults are also those of `other`.
    fn underlies(self, other: Self, exam: &Exam<'_>) -> bool {
        match (self, other) {
            (Self::Settings, _) => exam.broken.is_some(),
            (Self::Index | Self::Embeddings, Self::Retrieval) | (Self::Credentials, Self::Models) => true,
            _ => false,
        }
    }
}

#[derive(Serialize)]
struct Chapter {
    topic: Topic,
    status: Level,
    summary: String,
    findings: Vec<Finding>,
}

async fn run(call: &Call) -> Exit {
    let Doctor { topic: asked } = call.subcommand()?;
    let exam = Exam::begin(call, asked.is_some())?;
    let is_wanted = |topic: &&Topic| asked.is_none_or(|asked| asked == **topic || topic.underlies(asked, &exam));
    let mut chapters = Vec::new();
    for &topic in Topic::value_variants().iter().filter(is_wanted) {
        let (summary, findings) = (topic.examine(&exam).await, exam.take_findings());
        let status = findings.iter().map(|finding| finding.level).max().unwrap_or(Level::Ok);
        chapters.push(Chapter { topic, status, summary, findings });
    }
    let status = chapters.iter().map(|chapter| chapter.status).max().unwrap_or(Level::Ok);
    let report = Report::text(text(&chapters), json!({"status": status, "topics": chapters}));
    Ok(call.print(&report)?.max(status as u8))
}

fn text(chapters: &[Chapter]) -> String {
    let word = |value: serde_json::Value| value.as_str().unwrap_or_default().to_owned();
    let mut text = String::new();
    for Chapter { topic, status, summary, findings } in chapters {
        let _ =
            writeln!(text, "{}", format!("{:5} {:12} {summary}", word(json!(status)), word(json!(topic))).trim_end());
        for Finding { file, problem, fix, .. } in findings {
            let problem = problem.replace('\n', "\n        ");
            let _ = writeln!(text, "      {}\n        {problem}\n        Fix: {fix}", file.display());
        }
    }
    let count = |level| chapters.iter().flat_map(|it| &it.findings).filter(|it| it.level == level).count();
    match (count(Level::Fail), count(Level::Warn)) {
        (0, 0) => text + "\nHealthy.",
        (failures, warnings) => text + &format!("\nFailures: {failures}. Warnings: {warnings}."),
    }
}
