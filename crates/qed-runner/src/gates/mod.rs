//! What a person does at a mission's two gates.

mod close;
mod documents;
mod flags;
mod lessons;
mod stage;

use std::path::Path;

use qed_agent::{CommandError, Report, Stop};
use qed_mission::{Event, Plan, Signature};
use serde_json::json;

pub use self::close::{abandon, accept, append_lessons, discard, own_file};
pub use self::documents::{Grade, Opinion, packet, spec};
pub use self::flags::Change;
pub use self::lessons::{LESSONS, Lesson, lessons};
pub(crate) use self::stage::stage;
use crate::Journal;

pub const DECISIONS: &str = ".qed/decisions";

/// `shown_hash` is that of the contract which the person has seen.
pub async fn sign(journal: &Journal, id: &str, shown_hash: &str) -> Result<Report, CommandError> {
    require_person("sign")?;
    let repository = journal.get(id)?.repository().map_err(CommandError::failed)?;
    let proof = repository.attest(&format!("Sign the contract of {id}\n\nQed-Contract: sha256:{shown_hash}\n")).await;
    let proof =
        proof.map_err(|error| CommandError::failed(format!("git cannot sign with user.signingKey: {error}")))?;
    let signature =
        Signature { signer: repository.user().await, hash: shown_hash.into(), at: qed_llm::now_ms(), proof };
    journal.apply(id, Event::Sign(signature.clone()))?;
    Ok(Report::text(documents::signed(&signature), json!({"id": id, "signature": signature})))
}

pub fn edit(journal: &Journal, id: &str, mut plan: Plan) -> Result<Report, CommandError> {
    require_person("edit")?;
    let record = journal.current(id)?;
    if stage::saved(journal, &record).map_err(CommandError::failed)?.is_some() {
        return Err(CommandError::failed("its work is staged in the checkout; accept or discard that first"));
    }
    plan.check().and_then(|()| add_denied(&mut plan, &record.origin.repository)).map_err(CommandError::Usage)?;
    journal.apply(id, Event::Edit(Box::new(plan)))?;
    Ok(crate::views::show(journal, &*journal.get(id)?))
}

/// The globs after `DENY:` in the project's decision records.
pub fn denied(root: &Path) -> Result<Vec<String>, String> {
    let mut files: Vec<_> =
        std::fs::read_dir(root.join(DECISIONS)).into_iter().flatten().flatten().map(|it| it.path()).collect();
    files.retain(|file| file.extension().is_some_and(|it| it.eq_ignore_ascii_case("md")));
    files.sort();
    let mut globs = Vec::new();
    for file in files {
        let text = qed_files::read_text(&file).map_err(|error| format!("cannot read {}: {error}", file.display()))?;
        let rules = text.split(['\r', '\n']).filter_map(|line| line.split_once(':'));
        let rules = rules.filter(|(word, _)| {
            word.trim_matches(|it: char| it.is_whitespace() || "-*`".contains(it)).eq_ignore_ascii_case("deny")
        });
        // A bold label ends after its colon, and a remark may follow the glob.
        let words = rules.filter_map(|(_, rest)| rest.strip_prefix("** ").unwrap_or(rest).split_whitespace().next());
        globs.extend(words.map(|glob| glob.trim_matches(['`', '"']).to_owned()));
    }
    Ok(globs)
}

pub fn add_denied(plan: &mut Plan, root: &Path) -> Result<(), String> {
    for glob in denied(root)? {
        plan.deny.extend((!plan.deny.contains(&glob)).then_some(glob));
    }
    qed_gate::matcher(&plan.deny).map(drop).map_err(|fault| format!("a denied path: {fault}"))
}

/// The sandbox keeps an agent from the journal. This is for where there is none.
fn require_person(verb: &str) -> Result<(), Stop> {
    match qed_exec::is_started_by_qed() {
        true => Err(Stop::needs_person(format!(
            "only a person can {verb} a mission, from a shell of their own or with /spec"
        ))),
        false => Ok(()),
    }
}
