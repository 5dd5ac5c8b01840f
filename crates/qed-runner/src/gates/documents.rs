//! What a person reads at the gates, in Markdown: the spec, the review packet and a long run's digest.

use std::fmt::Display;
use std::io;

use qed_agent::{Body, Report};
use qed_git::Repository;
use qed_mission::{Ending, Gate, Mode, Plan, Signature, TaskState};
use qed_secrets::without_invisible;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::flags;
use crate::journal::Result;
use crate::views::amount;
use crate::{Journal, Record, Yield};

pub const DIGEST: &str = "digest.md";

/// What the grader and the reviewer say. Unlike checks and flags, it is no evidence.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Opinion {
    pub grades: Vec<Grade>,
    pub summary: String,
    pub risks: Vec<String>,
    pub rollback: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Grade {
    pub id: String,
    pub pass: bool,
    pub evidence: String,
}

/// Everything that a signature covers. Of hidden checks it gives only the number.
pub fn spec(record: &Record) -> String {
    let mission = &record.mission;
    let plan = mission.contract.as_deref().unwrap_or(&mission.plan);
    let criterion = |it: &qed_mission::Criterion| {
        format!(
            "**{}** {}  \n{}",
            prose(&it.id),
            prose(&it.text),
            it.check.as_ref().map_or("judged by the grader alone".into(), code)
        )
    };
    let task = |task: &qed_mission::Task| {
        let terms = [
            ("checks", codes(&task.checks)),
            ("scope", codes(&task.scope)),
            ("may change the tests", codes(&task.unpin)),
            ("after", codes(&task.after)),
            ("needs", codes(&task.needs)),
            ("role", codes(task.role.as_slice())),
            ("model", codes(task.model.as_slice())),
            (
                "budget",
                task.budget.iter().map(|(it, cap)| format!("{it} {}", amount(it, cap))).collect::<Vec<_>>().join(", "),
            ),
        ];
        let optional = if task.optional { " (optional)" } else { "" };
        labelled(terms)
            .fold(format!("**{}**{optional} {}", task.id, prose(&task.goal)), |text, term| format!("{text}  \n{term}"))
    };
    let hidden =
        (!plan.hidden_checks.is_empty()).then(|| qed_draw::units::counted(plan.hidden_checks.len(), "hidden check"));
    let signature = mission
        .signature
        .as_ref()
        .map_or_else(|| format!("Not signed. Contract {:.12}.", mission.contract_hash()), signed);
    document(&[
        format!("# Spec {}", record.id),
        section("Intent", &prose(&plan.goal)),
        section("Approach", &prose(plan.approach.as_deref().unwrap_or_default())),
        list("Criteria", plan.criteria.iter().map(criterion)),
        list("Checks", plan.checks.iter().map(code).chain(hidden)),
        list(if plan.mode.is_some() { "Phases" } else { "Tasks" }, plan.tasks.iter().map(task)),
        list("Constraints", plan.constraints.iter().map(prose)),
        list("Spec debt", plan.debt.iter().map(prose)),
        list("Terms", terms(plan, record)),
        signature,
    ])
}

fn terms(plan: &Plan, record: &Record) -> impl Iterator<Item = String> {
    let budget: Vec<_> =
        record.mission.plan.budget.iter().map(|(it, cap)| format!("{it} {}", amount(it, cap))).collect();
    let retries: Vec<_> = plan.retries.iter().map(|(class, count)| format!("{class} {count}")).collect();
    let mode = plan.mode.map(|mode| if mode == Mode::Auto { "once, at the end" } else { "after each phase" });
    labelled([
        ("scope", if plan.scope.is_empty() { "any file".into() } else { codes(&plan.scope) }),
        ("denied", codes(&plan.deny)),
        ("may change the tests", codes(&plan.unpin)),
        ("setup", codes(plan.setup.as_slice())),
        ("carried into worktrees", codes(&plan.carry)),
        ("needs", codes(&plan.needs)),
        ("attempts", if plan.attempts > 1 { plan.attempts.to_string() } else { String::new() }),
        ("models", codes(&plan.models)),
        ("review", if plan.has(Gate::Review) { mode.unwrap_or_default() } else { "none" }.into()),
        ("priority", if plan.priority == 0 { String::new() } else { plan.priority.to_string() }),
        ("retries", retries.join(", ")),
        ("budget", budget.join(", ")),
    ])
}

pub fn signed(Signature { signer, hash, proof, .. }: &Signature) -> String {
    format!(
        "Contract {hash:.12} is signed by {signer}, {}.",
        if proof.is_some() { "with their key" } else { "with no key" }
    )
}

/// What the latest jobs of the two gates made.
pub(super) fn findings(journal: &Journal, record: &Record) -> Result<(Opinion, Yield)> {
    let jobs = journal.jobs(&record.id)?;
    let latest = |is_it: fn(&Ending) -> bool| {
        jobs.iter().rfind(|job| job.ending.as_ref().is_some_and(is_it)).map(|job| job.made.clone())
    };
    let is_graded = record.mission.review.graded.as_ref() == Some(&record.mission.head);
    let opinion =
        latest(|ending| matches!(ending, Ending::Graded { .. })).and_then(|made| made.opinion).filter(|_| is_graded);
    Ok((opinion.unwrap_or_default(), latest(|ending| *ending == Ending::Staged).unwrap_or_default()))
}

pub fn packet(journal: &Journal, record: &Record) -> Result<Report> {
    let (Record { id, mission, .. }, (opinion, Yield { flags, changes, .. })) = (record, findings(journal, record)?);
    let done = mission.tasks.iter().rfind(|node| node.state == TaskState::Done);
    let verdict = match (mission.verdict, done.and_then(|node| Some((&node.task.id, node.verdict?)))) {
        (Some(verdict), _) => format!("**{verdict}**: {}.", mission.reason.as_deref().unwrap_or(verdict.meaning())),
        (None, Some((phase, verdict))) => format!("The phase {phase} is **{verdict}**, and more follow."),
        (None, None) => "There is no verdict yet.".into(),
    };
    let criterion = |it: &qed_mission::Criterion| {
        let check = it.check.as_ref().map(|check| format!("{} passes. ", code(check))).unwrap_or_default();
        match opinion.grades.iter().find(|grade| grade.id == it.id) {
            Some(grade) => format!(
                "{} **{}** {}  \n{check}Grader: {}",
                if grade.pass { '✓' } else { '✗' },
                it.id,
                it.text,
                grade.evidence
            ),
            None => format!("? **{}** {}  \n{check}The grader came to no conclusion.", it.id, it.text),
        }
    };
    let summary = if opinion.summary.is_empty() { &mission.plan.goal } else { &opinion.summary };
    let is_silent = opinion.summary.is_empty() && mission.verdict.is_some();
    let summary = if is_silent { &format!("The reviewer gave no summary. The goal was: {summary}") } else { summary };
    let digest = mission.plan.mode.map(|_| journal.places.file(id, DIGEST)).transpose()?;
    let text = [
        format!("# Review {id}"),
        verdict,
        section("Summary", summary),
        list("Spec debt", &mission.plan.debt),
        if flags.is_empty() { section("Flags", "None.") } else { list("Flags", &flags) },
        list("Risks", &opinion.risks),
        section(
            "Rollback",
            &format!("`qed mission discard {id}` puts the checkout back as it was. {}", opinion.rollback),
        ),
        list("Criteria", mission.plan.criteria.iter().filter(|_| mission.verdict.is_some()).map(criterion)),
        list("Files", changes.iter().map(|change| format!("{} {}", code(&change.path), change.how))),
        section("Digest", &digest.as_ref().map(|file| file.display().to_string()).unwrap_or_default()),
    ];
    let data = json!({
        "id": id, "state": mission.phase, "verdict": mission.verdict, "reason": mission.reason, "summary": summary,
        "debt": mission.plan.debt, "flags": flags, "risks": opinion.risks, "rollback": opinion.rollback,
        "grades": opinion.grades, "files": changes, "digest": digest,
    });
    Ok(Report { body: Body::Markdown(document(&text)), data })
}

pub async fn digest(journal: &Journal, record: &Record, repository: &Repository) -> io::Result<String> {
    let mission = &record.mission;
    let mut parts = vec![format!("# Digest {}", record.id), mission.plan.goal.clone()];
    for node in mission.tasks.iter().filter(|node| node.state == TaskState::Done) {
        let changes = match &node.commit {
            Some(commit) => flags::changes(repository, &format!("{commit}^"), commit).await?,
            None => Vec::new(),
        };
        let files: Vec<_> = changes.iter().map(|change| format!("{} {}", code(&change.path), change.how)).collect();
        let report = journal.answer(&record.id, &node.task.id).map_err(io::Error::other)?;
        let facts = labelled([
            ("checks", codes(&node.task.checks)),
            ("files", files.join(", ")),
            ("report", report.trim().into()),
        ]);
        parts.push(format!(
            "## {}: {}\n\n{}\n\n{}",
            node.task.id,
            node.verdict.unwrap_or_default(),
            node.task.goal,
            items(facts)
        ));
    }
    Ok(document(&parts) + "\n")
}

fn document(parts: &[String]) -> String {
    parts.iter().filter(|part| !part.is_empty()).map(String::as_str).collect::<Vec<_>>().join("\n\n")
}

fn labelled<const N: usize>(facts: [(&str, String); N]) -> impl Iterator<Item = String> {
    facts.into_iter().filter(|(_, fact)| !fact.is_empty()).map(|(label, fact)| format!("{label}: {fact}"))
}

fn section(title: &str, text: &str) -> String {
    if text.trim().is_empty() { String::new() } else { format!("## {title}\n\n{}", text.trim()) }
}

fn list(title: &str, all: impl IntoIterator<Item: Display>) -> String {
    section(title, &items(all))
}

fn items(all: impl IntoIterator<Item: Display>) -> String {
    all.into_iter().map(|item| format!("- {}\n", item.to_string().trim().replace('\n', "\n  "))).collect()
}

fn codes(all: &[String]) -> String {
    all.iter().map(code).collect::<Vec<_>>().join(", ")
}

/// Markdown would drop a link's title, the words after a fence and a table's spare cells, which an agent still reads.
fn prose(text: impl AsRef<str>) -> String {
    let text = text.as_ref();
    let may_hide = ["](", "```", "~~~", "|"].iter().any(|mark| text.contains(mark)) || without_invisible(text) != text;
    if may_hide { code(text) } else { text.into() }
}

/// A signer has to see a command as it is, so it cannot end its span, nor hide a line break or a letter in it.
fn code(text: impl AsRef<str>) -> String {
    let mut text = text.as_ref().replace('\n', "↵");
    if without_invisible(&text) != text {
        let shown = |letter: char| match letter.to_string() {
            alone if without_invisible(&alone) == alone => alone,
            _ => letter.escape_unicode().to_string(),
        };
        text = text.chars().map(shown).collect();
    }
    let fence = "`".repeat(1 + text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0));
    if fence.len() > 1 { format!("{fence} {text} {fence}") } else { format!("`{text}`") }
}
