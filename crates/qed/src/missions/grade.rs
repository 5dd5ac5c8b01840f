//! After the checks have passed, a fresh grader judges each criterion and a reviewer sums up.

use qed_agent::CommandError;
use qed_mission::{Class, Ending, Setback};
use qed_roles::{Limits, ResultCheck, Role, Roles};
use qed_runner::gates::{Grade, Opinion};
use serde_json::{Value, json};

use super::job::Site;
use crate::setup::Extras;

const LIMITS: Limits = Limits { turns: 20, tool_calls: 80, seconds: 600 };
const GRADER: &str = "Judge each criterion by the code itself, and change nothing. The checks have passed, but a check can be \
    met in name only. Give the evidence for each grade: a path and line, or what a command printed.";
const REVIEWER: &str = "Write for the person who will review this change, and change nothing. Say in a few sentences what it \
    does and where that differs from the intent, what could go wrong, and anything that undoing it takes besides the files.";

pub async fn run(site: &mut Site) -> Result<Ending, CommandError> {
    site.set_up().await?.map_err(CommandError::failed)?;
    site.config.settings.checks.clear();
    let record = site.record.clone();
    let (plan, mut opinion) = (&record.mission.plan, Opinion::default());
    let request = format!(
        "{}{}\n\n`git diff {:.12} HEAD` shows the work.",
        plan.goal,
        qed_runner::terms(plan),
        record.mission.base
    );

    if !plan.criteria.is_empty() {
        let grade =
            object(json!({"id": {"type": "string"}, "pass": {"type": "boolean"}, "evidence": {"type": "string"}}));
        let role = role(site, "grader", GRADER, object(json!({"grades": {"type": "array", "items": grade}})))?;
        let (reader, ids) =
            (role.clone(), plan.criteria.iter().map(|criterion| criterion.id.clone()).collect::<Vec<_>>());
        let check = ResultCheck::new(move |answer| {
            let grades = read(&reader, answer)?.grades;
            let is_graded =
                |id: &&String| grades.iter().any(|grade| grade.id == **id && !grade.evidence.trim().is_empty());
            ids.iter()
                .find(|id| !is_graded(id))
                .map_or(Ok(()), |id| Err(format!("`{id}` needs a grade, with evidence")))
        });
        match consult(site, role, check, &request).await? {
            Ok(graded) => opinion.grades = graded.grades,
            Err(ending) => return Ok(ending),
        }
    }
    let fields = json!({"summary": {"type": "string"}, "risks": {"type": "array", "items": {"type": "string"}}, "rollback": {"type": "string"}});
    let role =
        role(site, "reviewer", REVIEWER, json!({"type": "object", "required": ["summary"], "properties": fields}))?;
    match consult(site, role, ResultCheck::default(), &request).await? {
        Ok(written) => opinion = Opinion { grades: opinion.grades, ..written },
        Err(ending) => return Ok(ending),
    }

    // A criterion that is graded twice has to pass both times.
    opinion.grades.sort_by_key(|grade| grade.pass);
    let unmet = opinion.grades.iter().filter(|grade| !grade.pass && plan.criteria.iter().any(|it| it.id == grade.id));
    let objection = unmet
        .map(|Grade { id, evidence, .. }| format!("{id} is not met: {evidence}"))
        .reduce(|all, next| format!("{all}; {next}"));
    let unjudged =
        plan.criteria.iter().filter(|it| it.check.is_none() && opinion.grades.iter().all(|grade| grade.id != it.id));
    let doubt = unjudged.map(|it| it.id.clone()).reduce(|all, next| format!("{all}, {next}"));
    site.made.opinion = Some(opinion);
    Ok(Ending::Graded { objection, doubt: doubt.map(|ids| format!("no check and no grade covers {ids}")) })
}

/// An agent that comes to no usable answer has no opinion, which the person then sees.
async fn consult(
    site: &mut Site,
    role: Role,
    check: ResultCheck,
    request: &str,
) -> Result<Result<Opinion, Ending>, CommandError> {
    let (session, extras) = (
        site.session(&role.name)?,
        Extras { role: Some(role.clone()), result_check: Some(check), ..Extras::default() },
    );
    Ok(match site.converse(session, extras, request.to_owned()).await?.1 {
        None => Ok(read(&role, &site.made.answer).unwrap_or_default()),
        Some(Ending::Setback(Setback { class: Class::Result | Class::Stall, .. })) => Ok(Opinion::default()),
        Some(ending) => Err(ending),
    })
}

fn read(role: &Role, answer: &str) -> Result<Opinion, String> {
    serde_json::from_value(role.check_result(answer)?).map_err(|error| error.to_string())
}

/// With the rights and model of the `reviewer` role.
fn role(site: &Site, name: &str, instructions: &str, schema: Value) -> Result<Role, CommandError> {
    let reviewer = Roles::load(&site.config).get("reviewer").map_err(CommandError::failed)?;
    let (name, instructions, objects_if) = (name.into(), instructions.into(), Default::default());
    Ok(Role { name, instructions, result_schema: Some(schema), objects_if, limits: LIMITS, ..reviewer })
}

fn object(properties: Value) -> Value {
    let required: Vec<_> = properties.as_object().into_iter().flat_map(|fields| fields.keys()).collect();
    json!({"type": "object", "required": required, "properties": properties})
}
