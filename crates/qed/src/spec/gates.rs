//! Takes a spec through its two gates, for as long as the person goes along.

use qed_agent::{Body, CommandError, Document, Report, Status};
use qed_mission::{Phase, Plan};
use qed_runner::{Record, gates, views};
use qed_spec::{Findings, Wish};
use serde_json::json;

use super::sitting::{Ending, Sitting, notes};

#[derive(Clone, Copy)]
enum Signing {
    Sign,
    Edit,
    SendBack,
    Later,
}

const SIGNING: [(Signing, char, &str, &str); 4] = [
    (Signing::Sign, 's', "Sign", "Start the work, in a worktree"),
    (Signing::Edit, 'e', "Edit", "Change it in your editor, and read it again"),
    (Signing::SendBack, 'b', "Send back", "Say what is wrong, and get a new draft"),
    (Signing::Later, 'l', "Later", "Keep the draft, and run nothing"),
];

#[derive(Clone, Copy)]
enum Reviewing {
    Accept,
    Discard,
    Later,
}

const REVIEWING: [(Reviewing, char, &str, &str); 3] = [
    (Reviewing::Accept, 'a', "Accept", "Keep it staged, for you to commit"),
    (Reviewing::Discard, 'd', "Discard", "Put the checkout back as it was"),
    (Reviewing::Later, 'l', "Later", "Leave it staged, to try it or change it first"),
];

impl Sitting {
    /// `findings` are those of the draft as it is, if they are at hand.
    pub async fn proceed(&self, id: &str, mut findings: Option<Findings>) -> Ending {
        let (journal, mut has_run) = (&self.desk.journal, false);
        loop {
            let record = journal.current(id)?;
            let left = match record.mission.phase {
                Phase::Draft => self.sign(id, findings.take()).await?,
                Phase::Review => self.review(&record).await?,
                phase if phase.has_ended() || has_run => Some((self.standing(&record), record.mission.status())),
                _ => self.work(&record).await?,
            };
            if let Some(ending) = left {
                return Ok(ending);
            }
            has_run = !matches!(record.mission.phase, Phase::Draft | Phase::Review);
        }
    }

    /// Returns nothing once it is signed.
    async fn sign(&self, id: &str, mut findings: Option<Findings>) -> Result<Option<(Report, Status)>, CommandError> {
        let (journal, mut unsaved, mut trouble) = (&*self.desk.journal, None, None);
        loop {
            let record = journal.current(id)?;
            let repository = record.repository().map_err(CommandError::failed)?;
            let plan = record.mission.contract.as_deref().unwrap_or(&record.mission.plan);
            let today = match findings.take() {
                Some(findings) => findings,
                None => self.try_checks(plan, &repository, &record.origin.cwd).await?,
            };
            let title =
                if trouble.is_some() { "That did not work. Sign the spec as shown?" } else { "Sign this spec?" };
            // The dialog may fill the screen, so what must not be missed comes first in it.
            let lead = trouble.take().into_iter().chain([today.summary()]).map(|line| format!("{line}\n\n"));
            let text = format!("{}{}\n\n{}", String::from_iter(lead), gates::spec(&record), today.markdown());
            let pages = vec![("Spec".to_owned(), Body::Markdown(text.clone()))];
            match self.ask(self.person.decide(title.into(), pages, &SIGNING)).await? {
                Some(Signing::Sign) => match gates::sign(journal, id, &record.mission.contract_hash()).await {
                    Ok(Report { body: Body::Text(message), .. }) => {
                        self.events.emit(qed_agent::Event::Notice { message }).await;
                        return Ok(None);
                    }
                    Err(_) if journal.current(id)?.mission.contract != record.mission.contract => {
                        trouble = Some("It is not signed, since it was edited meanwhile.".to_owned());
                    }
                    signed => return signed.map(|_| None),
                },
                Some(Signing::Edit) => {
                    let edited = self.edit(id, plan, &mut unsaved).await?;
                    findings = (edited != Ok(true)).then_some(today);
                    trouble =
                        edited.err().map(|fault| format!("Your edit was refused, and Edit goes on from it: {fault}"));
                }
                Some(Signing::SendBack) => {
                    findings = Some(today);
                    let remark = self.ask(self.person.text("What should be different?")).await?;
                    if let Some(remark) = remark.filter(|remark| !remark.trim().is_empty()) {
                        let note = format!(
                            "A draft of \"{}\" was sent back: {remark}",
                            plan.goal.lines().next().unwrap_or_default()
                        );
                        notes(&self.config).learn(id, "remark", note)?;
                        let wish = Wish { plan: plan.clone(), remark: Some(remark), conversation: self.said.clone() };
                        let (plan, today) = self.draft(wish, &repository).await?;
                        gates::edit(journal, id, plan)?;
                        (findings, unsaved) = (Some(today), None);
                    }
                }
                Some(Signing::Later) | None => {
                    let mut data = views::show(journal, &record).data;
                    let contract = Plan { hidden_checks: Vec::new(), ..plan.clone() };
                    (data["contract"], data["today"]) = (json!(contract), today.data());
                    return Ok(Some(self.postponed(&record, text, data)));
                }
            }
        }
    }

    /// Whether the spec has changed, or what is wrong with the edit. A text that is refused is kept in `unsaved`, for the next try.
    async fn edit(
        &self,
        id: &str,
        plan: &Plan,
        unsaved: &mut Option<String>,
    ) -> Result<Result<bool, String>, CommandError> {
        let document =
            Document { name: "spec.yaml".into(), text: unsaved.clone().unwrap_or_else(|| qed_spec::to_yaml(plan)) };
        let Some(text) = self.ask(self.person.edit(document)).await? else { return Ok(Ok(false)) };
        let save = |edited: Plan| match edited == *plan {
            true => Ok(false),
            false => self
                .vet(&edited)
                .and_then(|()| gates::edit(&self.desk.journal, id, edited).map(|_| true).map_err(|it| it.to_string())),
        };
        let saved = qed_spec::from_yaml(&text).and_then(save);
        *unsaved = saved.is_err().then_some(text);
        Ok(saved)
    }

    /// Returns nothing once it is accepted.
    async fn review(&self, record: &Record) -> Result<Option<(Report, Status)>, CommandError> {
        let (journal, Record { id, mission, .. }) = (&*self.desk.journal, record);
        let Report { body, data } = gates::packet(journal, record)?;
        let diff = async { record.repository()?.diff(mission.reviewed(), &mission.head).await };
        let pages = vec![
            ("Packet".to_owned(), body.clone()),
            ("Diff".to_owned(), Body::Diff(diff.await.map_err(CommandError::failed)?)),
        ];
        Ok(match self.ask(self.person.decide("Accept this work?".into(), pages, &REVIEWING)).await? {
            // What is staged by now may be a later phase, which this person has not seen.
            Some(Reviewing::Accept | Reviewing::Discard) if journal.current(id)?.mission.head != mission.head => None,
            Some(Reviewing::Accept) => gates::accept(journal, id, &self.config.dirs.agent).await.map(|_| None)?,
            Some(Reviewing::Discard) => {
                Some((self.closed(gates::discard(journal, id, &self.config.dirs.agent).await?), Status::Success))
            }
            Some(Reviewing::Later) | None => {
                let Body::Markdown(text) = body else {
                    return Ok(Some((Report { body, data }, Status::InputRequired)));
                };
                Some(self.postponed(record, text, data))
            }
        })
    }

    /// A person has just read `text`. With nobody there, it is what is printed.
    fn postponed(&self, record: &Record, text: String, data: serde_json::Value) -> (Report, Status) {
        let body = match self.person.is_present() {
            true => self.standing(record).body,
            false => {
                Body::Markdown(format!("{}\n\nNext: `{}`", text.trim_end(), self.next_step(record).unwrap_or_default()))
            }
        };
        (Report { body, data }, Status::InputRequired)
    }
}
