//! The gate of a project that requires a spec. Signed work happens in a mission, so a conversation writes nothing.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use qed_agent::{Admission, Body, Effect, Hook, Permit, Run, Stop, async_trait};
use qed_exec::Sandbox;
use qed_secrets::Secrets;

use crate::Notes;

/// The kind of lesson that a write without a spec leaves.
pub const OVERRIDE: &str = "override";
const MAX_NOTED_BYTES: usize = 300;
const SIGN_FIRST: &str = "a spec has to be signed first";
const RULE: &str = "This project changes only under a spec that the user has signed. Commands run read-only. If the \
    request needs a change, attempt the first edit with `edit` or `write`: the user is then asked to start a spec.";

#[derive(Clone, Copy)]
enum Way {
    Sign,
    Once,
    Block,
}

const WAYS: [(Way, char, &str, &str); 3] = [
    (Way::Sign, 's', "Sign a spec", "Stop here, draft a spec from this conversation, and read it"),
    (Way::Once, 'o', "Allow once", "Let this one call through. It is flagged, and becomes a lesson"),
    (Way::Block, 'b', "Block", "Refuse it, and let the agent go on without"),
];

pub struct Unsigned {
    notes: Notes,
    sandbox: Sandbox,
    secrets: Secrets,
    wants_spec: AtomicBool,
}

impl Unsigned {
    pub fn new(notes: Notes, sandbox: Sandbox, secrets: Secrets) -> Self {
        Self { notes, sandbox, secrets, wants_spec: AtomicBool::new(false) }
    }

    /// Whether the person has chosen to sign a spec since this was last asked.
    pub fn take_wish(&self) -> bool {
        self.wants_spec.swap(false, Ordering::Relaxed)
    }

    /// What cannot be told from a command's words is left to the sandbox.
    fn is_write(&self, effect: &Effect, cwd: &Path) -> bool {
        // A subagent's worktree may be a temporary one, and what it holds comes back.
        let is_work = |path: &PathBuf| {
            let path = qed_files::real(path);
            !self.sandbox.is_scratch(&path) || path.starts_with(qed_git::workspace(cwd).as_deref().unwrap_or(cwd))
        };
        match effect {
            Effect::Write(path) => is_work(path),
            Effect::Run(run) => {
                let paths = [&run.analysis.writes, &run.analysis.destroys, &run.analysis.discards];
                run.wants_out || paths.into_iter().flatten().any(is_work)
            }
            effect => effect.may_write(),
        }
    }

    async fn ask(&self, run: &Run<'_>, admission: &Admission<'_>) -> Result<(), String> {
        let (Admission { call, tool, effect, .. }, conversation) = (admission, run.conversation);
        let subject = self.secrets.mask(&admission.subject()).into_owned();
        let diff = tool.preview(&call.arguments, &conversation.cwd).filter(|_| matches!(effect, Effect::Write(_)));
        let page = diff.map_or(Body::Text(subject.clone()), |diff| Body::Diff(self.secrets.mask(&diff).into_owned()));
        let subject = subject.replace(&format!(" {}/", self.notes.project.display()), " ");
        let subject = &subject[..subject.floor_char_boundary(MAX_NOTED_BYTES)];
        let title = format!("No spec is signed for: {}", subject.lines().next().unwrap_or_default());
        let asked = conversation.person.decide(title, vec![(String::new(), page)], &WAYS);
        let refusal = "Not run: this project changes only under a signed spec";
        match run.cancel.run_until_cancelled(asked).await.flatten() {
            Some(Way::Once) => {
                let note = format!("Allowed once without a signed spec: {subject}");
                self.notes.learn("", OVERRIDE, note).map_err(|error| format!("{refusal}, and {error}."))
            }
            Some(Way::Block) => Err(format!("{refusal}, and the user blocked this. Do not try another way.")),
            Some(Way::Sign) => {
                self.wants_spec.store(true, Ordering::Relaxed);
                run.stop(Stop::needs_person(SIGN_FIRST));
                Err(format!("{refusal}. One is being drafted, and other agents will do the work."))
            }
            None => {
                run.stop(Stop::needs_person(format!(
                    "this project requires a signed spec, so this was blocked: {subject}\n\
                     To draft one: qed spec \"what you want\""
                )));
                Err(format!("{refusal}."))
            }
        }
    }
}

#[async_trait]
impl Hook for Unsigned {
    async fn before_prompt(&self, run: &Run<'_>) -> Result<(), Stop> {
        Ok(run.conversation.tell([("spec", (!self.notes.is_gate_off()).then(|| RULE.to_owned()))])?)
    }

    async fn before_call(&self, run: &Run<'_>, admission: &mut Admission<'_>) -> Result<(), String> {
        if matches!(admission.effect, Effect::Nothing | Effect::Read(_)) || self.notes.is_gate_off() {
            return Ok(());
        }
        if self.wants_spec.load(Ordering::Relaxed) {
            run.stop(Stop::needs_person(SIGN_FIRST));
            return Err("Not run: a spec is being drafted.".into());
        }
        match admission.effect {
            ref effect if self.is_write(effect, &run.conversation.cwd) => return self.ask(run, admission).await,
            Effect::Run(_) if self.sandbox.read_only().is_none() => {
                return Err(
                    "Not run: with no signed spec a command has to be read-only, which cannot be enforced here.".into(),
                );
            }
            Effect::Run(_) if admission.permit != Permit::Inspect => admission.permit = Permit::ReadOnly,
            _ => {}
        }
        Ok(())
    }

    /// For a wish that a subagent has met with.
    async fn before_request(&self, _: &Run<'_>) -> Result<(), Stop> {
        match self.wants_spec.load(Ordering::Relaxed) {
            true => Err(Stop::needs_person(SIGN_FIRST)),
            false => Ok(()),
        }
    }
}
