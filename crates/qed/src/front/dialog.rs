//! Puts a question to the person at the terminal, and reads the answer a line at a time.

use std::io;

use qed_agent::{Answer, Approval, Asked, Choice, Decision, Dossier, Event, Question, Selection, Way};
use qed_draw::{Look, harmless};
use qed_files::os::AsFd;
use tokio::sync::mpsc::Receiver;

use super::console::{diagnostic, look, write_all};
use super::keyboard::Keyboard;

pub struct Dialog {
    keyboard: Keyboard,
    color: bool,
}

/// A front end for work that has no conversation: it shows notices and asks questions until the events end.
pub async fn attend(mut events: Receiver<Event>, mut questions: Receiver<Asked>) {
    loop {
        tokio::select! {
            biased;
            event = events.recv() => match event {
                Some(Event::Notice { message }) => say(&format!("{}\n", harmless(&message))),
                Some(_) => {}
                None => return,
            },
            Some(asked) = questions.recv() => {
                put(asked, look(io::stderr().as_fd(), true).is_some_and(|look| look.color), None).await;
            }
        }
    }
}

/// Asks until there is an answer, or nobody waits for one any more.
pub async fn put(Asked { question, mut reply }: Asked, color: bool, editor: Option<String>) {
    let answer = tokio::select! {
        answer = ask(&question, color, editor) => answer,
        () = reply.closed() => None,
    };
    match answer {
        Some(answer) => drop(reply.send(answer)),
        // Ends the prompt's line.
        None => say("\n"),
    }
}

fn say(text: &str) {
    let _ = write_all(io::stderr().as_fd(), text.as_bytes());
}

/// `None` if the terminal is gone or the person ends the input.
async fn ask(question: &Question, color: bool, editor: Option<String>) -> Option<Answer> {
    let dialog = Dialog { keyboard: Keyboard::open()?, color };
    // What was typed before the question appeared is no answer to it.
    dialog.keyboard.line.discard_input().ok()?;
    Some(match question {
        Question::Approve(approval) => Answer::Decided(dialog.approve(approval).await?),
        Question::Decide(dossier) => Answer::label(dialog.decide(dossier).await?),
        Question::Edit(document) => {
            drop(dialog);
            let edited = qed_tui::edit_outside(document, editor).await;
            Answer::Text(edited.inspect_err(|fault| say(&diagnostic(fault))).ok()?)
        }
        Question::Secret(prompt) => {
            dialog.keyboard.line.hide_input().ok()?;
            Answer::Secret(dialog.line(&format!("{} ", harmless(prompt))).await?)
        }
        Question::Text(prompt) => Answer::Text(dialog.line(&format!("{} ", harmless(prompt))).await?),
        Question::Choose(choices) => {
            let mut selections = Vec::new();
            for (number, choice) in (1..).zip(choices) {
                selections.push(dialog.choose(choice, number, choices.len()).await?);
            }
            Answer::Chosen(selections)
        }
    })
}

impl Dialog {
    async fn approve(&self, approval: &Approval) -> Option<Decision> {
        let mut prompt = qed_tui::approval(approval, self.color) + "› ";
        loop {
            if let Some(decision) = decision(&self.line(&prompt).await?, approval.can_remember) {
                return Some(decision);
            }
            prompt = "Please answer y or n.\n› ".into();
        }
    }

    async fn decide<'a>(&self, dossier: &'a Dossier) -> Option<&'a str> {
        let look = look(io::stderr().as_fd(), self.color).unwrap_or(Look { width: 80, ..Look::default() });
        let mut prompt = qed_tui::dossier(dossier, &look) + "› ";
        loop {
            let line = self.line(&prompt).await?;
            let is_meant =
                |way: &&Way| [&way.key.to_string(), &way.label].iter().any(|it| it.eq_ignore_ascii_case(line.trim()));
            if let Some(way) = dossier.ways.iter().find(is_meant) {
                return Some(&way.label);
            }
            prompt = "Please answer with one of the letters above.\n› ".into();
        }
    }

    async fn choose(&self, choice: &Choice, number: usize, count: usize) -> Option<Selection> {
        let mut prompt = qed_tui::choice(choice, number, count, self.color) + "› ";
        loop {
            if let Some(selection) = selection(&self.line(&prompt).await?, choice) {
                return Some(selection);
            }
            prompt =
                format!("Please choose {} of the numbers above.\n› ", if choice.multi_select { "some" } else { "one" });
        }
    }

    async fn line(&self, prompt: &str) -> Option<String> {
        write_all(io::stderr().as_fd(), prompt.as_bytes()).ok()?;
        Some(self.keyboard.read().await?.trim_end_matches(['\r', '\n']).to_owned())
    }
}

impl Drop for Dialog {
    fn drop(&mut self) {
        qed_term::restore_line();
    }
}

/// A yes is a yes only if it stands alone: "yes, but not on main" asks again.
fn decision(line: &str, can_remember: bool) -> Option<Decision> {
    let line = line.trim();
    let (word, rest) = line.split_once([' ', ',']).unwrap_or((line, ""));
    match (word.to_ascii_lowercase().as_str(), rest) {
        ("y" | "yes" | "once", "") => Some(Decision::Once),
        ("a" | "always", "") if can_remember => Some(Decision::Always),
        ("n" | "no", because) => {
            Some(Decision::No { because: because.trim().trim_start_matches("because").trim().to_owned() })
        }
        _ => None,
    }
}

fn selection(line: &str, choice: &Choice) -> Option<Selection> {
    let words = line.split([' ', ',']).filter(|word| !word.is_empty());
    match words.map(str::parse::<usize>).collect::<Result<Vec<_>, _>>() {
        Ok(numbers) if numbers.is_empty() || !choice.options.is_empty() => {
            let label = |number: &usize| Some(choice.options.get(number.checked_sub(1)?)?.label.clone());
            let labels = numbers.iter().map(label).collect::<Option<Vec<_>>>()?;
            (choice.multi_select || labels.len() <= 1).then_some(Selection { labels, other: None })
        }
        _ => Some(Selection { labels: Vec::new(), other: Some(line.trim().to_owned()) }),
    }
}
