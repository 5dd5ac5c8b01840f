//! A host for a program. Nobody is asked about trust or led through setup, and every order gets an answer.

use qed_agent::{CancellationToken, CommandError, Report, Stop};
use qed_config::Config;
use qed_link::{HostEnd, Meanwhile, Task, Update};
use qed_session::Session;
use serde_json::json;

use super::lines::{Job, command, needs_no_turn};
use super::serve::{Turn, told};
use super::{Audience, Host, requests};
use crate::cli::Flags;
use crate::setup::Extras;

/// How much can wait for its turn, in the inbox or outside.
const MAX_WAITING: usize = 256;
const MAX_WAITING_BYTES: usize = 64 << 20;

/// Holds a conversation until the orders end or `quit` fires. The model is looked for on first need.
pub async fn for_program(
    flags: &Flags,
    config: Config,
    session: Session,
    extras: Extras,
    link: HostEnd,
    quit: CancellationToken,
    wants_status: bool,
) -> Result<(), CommandError> {
    let mut host = Host::new(flags, link, quit, Audience::Program { wants_status }, &|_| {});
    host.extras = extras;
    host.show_session(&session).await;
    let wired = host.wire(config, session, None).await?;
    host.hold(wired).await;
    Ok(())
}

impl Host<'_> {
    pub(super) async fn submit<'a>(&mut self, id: u64, task: Task, turn: &mut Turn<'a>) {
        let harness = &turn.wired.harness;
        let is_talking = turn.is_talking() || self.waiting.iter().any(|(_, job)| job.is_prompt(harness));
        let spec = if let Task::Say { text, .. } = &task { command(text, harness) } else { None };
        let answer = match task {
            _ if !self.has_room(turn) => Err(overfull()),
            Task::Say { .. } if turn.is_busy() && spec.is_some_and(|spec| needs_no_turn(&spec)) => {
                return turn.answer_aside(id, Job::Task(task).run(harness, self.quit.child_token()));
            }
            Task::Say { text, attached, meanwhile } if is_talking && spec.is_none() && meanwhile != Meanwhile::Wait => {
                if meanwhile == Meanwhile::Refuse {
                    Err(CommandError::failed("a prompt is at work; with streamingBehavior this one would be queued"))
                } else {
                    let queued = requests::queue(harness, &text, attached, meanwhile == Meanwhile::FollowUp).await;
                    self.tell(Update::Event(harness.conversation.inbox.update())).await;
                    queued.map(|()| Report::text("Queued", json!("queued")))
                }
            }
            task => return self.waiting.push_back((Some(id), Job::Task(task))),
        };
        self.tell(Update::Answered { id, reported: told(answer) }).await;
    }

    pub(super) async fn cancel(&mut self, id: u64, turn: &Turn<'_>) {
        turn.cancel(id);
        if let Some(at) = self.waiting.iter().position(|(ticket, _)| *ticket == Some(id)) {
            self.waiting.remove(at);
            self.tell(Update::Answered { id, reported: told(Err(Stop::cancelled().into())) }).await;
        }
    }

    pub(super) fn has_room(&self, turn: &Turn<'_>) -> bool {
        let mut sizes = turn.wired.harness.conversation.inbox.sizes();
        sizes.extend(self.waiting.iter().map(|(_, job)| job.size()));
        sizes.len() < MAX_WAITING && sizes.iter().sum::<usize>() < MAX_WAITING_BYTES
    }
}

pub fn overfull() -> CommandError {
    CommandError::failed(format!(
        "too much is waiting: the limit is {MAX_WAITING} messages or {} MiB",
        MAX_WAITING_BYTES >> 20
    ))
}
