//! The read-only agents that work while a person waits, and the trial of what the drafter proposes.

use std::path::Path;
use std::time::Instant;

use qed_agent::{
    Answer, Asked, Board, BoardRow, CommandError, Event, Events, Mark, Person, Question, Selection, Status,
};
use qed_check::Bench;
use qed_git::Repository;
use qed_mission::{Mission, Plan};
use qed_roles::{ResultCheck, Role};
use qed_session::Session;
use qed_spec::{Findings, Trial, Wish};

use super::sitting::Sitting;
use super::watch::tally;
use crate::cli::Hidden;
use crate::setup::{self, Extras, Parts, Safety};

const QUESTION_ROUNDS: usize = 4;

impl Sitting {
    pub async fn draft(&self, wish: Wish, repository: &Repository) -> Result<(Plan, Findings), CommandError> {
        let request = wish.request(repository.root(), &self.config.settings.checks, &self.memory().await?);
        let (role, config) = (wish.role(), self.config.clone());
        let read = move |answer: &str| {
            let plan = wish.read(answer)?;
            crate::missions::vet(&Mission::new(plan.clone()), &config).map(|()| plan)
        };
        let (mut plan, unanswered) = self.consult("Drafting", role, request, read).await?;
        plan.debt.extend(unanswered.iter().map(|question| format!("Not answered: {question}")));
        let findings = self.try_checks(&plan, repository, &self.config.cwd).await?;
        findings.write_off(&mut plan);
        Ok((plan, findings))
    }

    pub async fn try_checks(&self, plan: &Plan, repository: &Repository, cwd: &Path) -> Result<Findings, CommandError> {
        let flags = &self.desk.call.flags;
        let mut safety = Safety::new(flags, &self.config)?;
        safety.hide_checks(flags, &mut Vec::new())?;
        let bench = Bench {
            root: cwd.to_owned(),
            sandbox: safety.sandbox,
            variables: Vec::new(),
            timeout: self.config.settings.check_timeout,
            secrets: safety.secrets,
            cancel: self.cancel.clone(),
        };
        Ok(Trial { repository, state_dir: &self.config.dirs.state, bench, events: &self.events }.hold(plan).await?)
    }

    /// What `read` makes of the agent's answer, which is asked for again if it is refused, and the agent's questions
    /// that got no answer.
    pub async fn consult<T>(
        &self,
        doing: &str,
        role: Role,
        request: String,
        read: impl Fn(&str) -> Result<T, String> + Clone + Send + Sync + 'static,
    ) -> Result<(T, Vec<String>), CommandError> {
        let (mut flags, mut config, check) = (self.desk.call.flags.clone(), self.config.clone(), read.clone());
        // The checks are for the work, and not for its spec.
        let hidden = Hidden::read(&std::mem::take(&mut flags.gate).hidden_check)?;
        config.settings.sandbox_paths.hidden.extend(hidden.files.iter().map(|file| file.display().to_string()));
        config.settings.checks.clear();
        let mut row =
            BoardRow { label: role.name.clone(), mark: Mark::Working, state: "running".into(), ..BoardRow::default() };
        let extras = Extras {
            role: Some(role),
            result_check: Some(ResultCheck::new(move |answer| check(answer).map(drop))),
            accounts: self.accounts.clone(),
            ..Extras::default()
        };
        let ((events, mut received), (person, mut questions)) = (Events::channel(), Person::channel());
        let session = Session::create(None, &config.cwd, None)?;
        let wired = setup::wire(
            &flags,
            Parts { config, session, keep_shell_state: false, events, person, extras, earlier: None },
        )?;
        hidden.checks.iter().for_each(|check| wired.secrets.learn("HIDDEN_CHECK", check));

        let work = async move { wired.prompt_once(request, &self.cancel).await };
        let show = async {
            let (began, mut turns, mut tokens) = (Instant::now(), 0, 0);
            let mut board = |turns: u64, tokens: u64, mark| {
                (row.mark, row.elapsed_ms) = (mark, began.elapsed().as_millis() as u64);
                row.state = if mark == Mark::Working { "running" } else { "done" }.into();
                let (title, is_final) = (tally(doing, turns, tokens), mark != Mark::Working);
                Event::Board(Box::new(Board { id: "draft".into(), title, rows: vec![row.clone()], is_final }))
            };
            self.events.emit(board(turns, tokens, Mark::Working)).await;
            while let Some(event) = received.recv().await {
                match event {
                    Event::MessageEnd { ref message } if let Some(reply) = message.as_assistant() => {
                        (turns, tokens) = (turns + 1, tokens + reply.usage.context_tokens());
                        self.events.emit(board(turns, tokens, Mark::Working)).await;
                    }
                    Event::ToolExecutionStart { .. }
                    | Event::ToolExecutionEnd { .. }
                    | Event::AutoRetryStart(_)
                    | Event::Warning { .. }
                    | Event::Notice { .. } => self.events.emit(event).await,
                    _ => {}
                }
            }
            self.events.emit(board(turns, tokens, Mark::Done)).await;
        };
        let relay = async {
            let (mut rounds, mut unanswered) = (0, Vec::new());
            while let Some(Asked { question, mut reply }) = questions.recv().await {
                let answer = tokio::select! {
                    answer = self.pass_on(question, &mut rounds, &mut unanswered) => answer,
                    () = reply.closed() => None,
                };
                let _ = answer.map(|answer| reply.send(answer));
            }
            unanswered
        };
        let (outcome, (), unanswered) = tokio::join!(work, show, relay);
        match outcome? {
            outcome if outcome.status == Status::Success => {
                Ok((read(&outcome.text).map_err(CommandError::failed)?, unanswered))
            }
            outcome => Err(outcome.into_stop().into()),
        }
    }

    /// A question that is left open counts as skipped, so the draft goes on.
    async fn pass_on(&self, question: Question, rounds: &mut usize, unanswered: &mut Vec<String>) -> Option<Answer> {
        let Question::Choose(choices) = question else { return self.person.ask(question).await };
        *rounds += 1;
        let given = if *rounds <= QUESTION_ROUNDS { self.person.choose(choices.clone()).await } else { None };
        let selections = given.unwrap_or_else(|| vec![Selection::default(); choices.len()]);
        let skipped = choices.into_iter().zip(&selections).filter(|(_, selection)| **selection == Selection::default());
        unanswered.extend(skipped.map(|(choice, _)| choice.question));
        Some(Answer::Chosen(selections))
    }
}
