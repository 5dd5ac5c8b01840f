//! The lessons of a project: those in its own file, and those that only this machine knows of.

use std::collections::BTreeMap;
use std::path::PathBuf;

use qed_agent::{Body, CommandError, Report};
use qed_mission::{Closing, Mission};
use qed_roles::{Limits, Role};
use qed_runner::Journal;
use qed_runner::gates::{self, LESSONS, Lesson};
use serde_json::json;

use crate::Notes;
use crate::notes::lesson;

const DISTILLED: &str = "distilled";
const MAX_RECALLED_BYTES: usize = 16_000;
const MAX_DISTILLED_BYTES: usize = 250_000;
const MAX_NOTE_BYTES: usize = 2000;
const MAX_DISTILLATE: usize = 50;

pub struct Memory {
    notes: Notes,
    /// Oldest first.
    pub lessons: Vec<Lesson>,
    /// The numbers of the file's lines that hold no lesson. They are left as they are.
    pub bad_lines: Vec<usize>,
}

/// The oldest lessons, as many as a model can be given at once.
pub struct Distillation<'a> {
    notes: &'a Notes,
    pub lessons: &'a [Lesson],
}

impl Memory {
    pub fn load(notes: &Notes, journal: &Journal) -> Result<Self, CommandError> {
        let (mut lessons, mut bad_lines) = (Vec::new(), Vec::new());
        for (number, line) in (1..).zip(read(notes)?.lines()).filter(|(_, line)| !line.trim().is_empty()) {
            parse(line).map_or_else(|| bad_lines.push(number), |lesson| lessons.push(lesson));
        }
        let (noted, records) = (notes.read()?, journal.list()?.into_iter().flatten());
        // A review has put its own in the file.
        let is_unreviewed = |mission: &Mission| {
            mission.phase.has_ended() && matches!(mission.review.closed, None | Some(Closing::Abandoned))
        };
        for record in
            records.filter(|record| record.origin.repository == notes.project && is_unreviewed(&record.mission))
        {
            let is_new = |lesson: &Lesson| Some(&lesson.at) > noted.distilled.get(&record.id);
            lessons.extend(gates::lessons(journal, &record)?.into_iter().filter(is_new));
        }
        lessons.extend(noted.lessons.into_values());
        lessons.sort_by(|one, other| one.at.cmp(&other.at));
        Ok(Self { notes: notes.clone(), lessons, bad_lines })
    }

    /// For a model: what was distilled, and then the latest, as far as there is room.
    pub fn recalled(&self) -> String {
        let (distilled, others): (Vec<_>, Vec<_>) = self.lessons.iter().rev().partition(|it| it.kind == DISTILLED);
        let lessons = Vec::from_iter(distilled.into_iter().chain(others));
        lessons[..fitting(lessons.iter().copied(), MAX_RECALLED_BYTES)].iter().copied().map(line).collect()
    }

    pub fn report(&self) -> Report {
        let mut kinds: BTreeMap<&str, BTreeMap<&str, usize>> = BTreeMap::new();
        for lesson in &self.lessons {
            *kinds.entry(&lesson.kind).or_default().entry(lesson.note.trim()).or_default() += 1;
        }
        let row = |kind: &str, (note, times): (&&str, &usize)| [kind.to_owned(), times.to_string(), (*note).to_owned()];
        let rows = kinds.iter().flat_map(|(kind, notes)| notes.iter().map(move |note| row(kind, note)));
        let report = Report::table(["kind", "times", "lesson"], rows, json!(self.lessons));
        match self.lessons.is_empty() {
            true => Report { body: Body::Text("There are no lessons yet.".into()), ..report },
            false => report,
        }
    }

    pub fn distillation(&self) -> Distillation<'_> {
        let mut count = fitting(self.lessons.iter(), MAX_DISTILLED_BYTES);
        // Lessons of one moment go together, since a time is all that tells which are done.
        count += self.lessons[count..].iter().take_while(|it| count > 0 && it.at == self.lessons[count - 1].at).count();
        Distillation { notes: &self.notes, lessons: &self.lessons[..count] }
    }
}

impl Distillation<'_> {
    pub fn role() -> Role {
        Role {
            name: "distiller".into(),
            instructions: format!(
                "Condense a project's lessons into 1 to {MAX_DISTILLATE}, each one sentence that will help to write the \
                 next spec. Merge those that say the same, keep names and commands exact, and add nothing of your own."
            ),
            read_only: true,
            model_class: Some("standard".into()),
            limits: Limits { turns: 4, tool_calls: 0, seconds: 300 },
            result_schema: Some(json!({
                "type": "object",
                "required": ["lessons"],
                "properties": {"lessons": {"type": "array", "items": {"type": "string"}}},
            })),
            ..Role::default()
        }
    }

    pub fn request(&self) -> String {
        format!("The lessons, oldest first:\n{}", self.lessons.iter().map(line).collect::<String>())
    }

    pub fn read(answer: &str) -> Result<Vec<String>, String> {
        let notes: Vec<String> =
            qed_runner::from_value(Self::role().check_result(answer)?["lessons"].take(), "lessons")?;
        match notes.len() {
            _ if notes.iter().any(|note| note.trim().is_empty()) => Err("a lesson is blank".into()),
            1..=MAX_DISTILLATE => Ok(notes),
            count => Err(format!("give 1 to {MAX_DISTILLATE} lessons, not {count}")),
        }
    }

    /// Puts `notes` in place of the lessons, in one step, and returns where these are kept. Lines that were added
    /// meanwhile stay.
    pub fn swap(&self, notes: &[String]) -> Result<PathBuf, CommandError> {
        let file = gates::own_file(&self.notes.project, LESSONS).map_err(CommandError::failed)?;
        let failed = |error| CommandError::failed(format!("cannot replace {LESSONS}, so nothing was deleted: {error}"));
        let archive = self.notes.state_dir().join(format!("lessons/{}.jsonl", qed_llm::now_ms()));
        qed_files::write_private(&archive, self.lessons.iter().map(stored).collect::<String>().as_bytes())
            .map_err(failed)?;

        let mut text: String = notes.iter().map(|note| stored(&lesson("", DISTILLED, note.clone()))).collect();
        let is_old = |line: &str| parse(line).is_some_and(|lesson| self.lessons.contains(&lesson));
        let now = read(self.notes)?;
        text.extend(now.lines().filter(|line| !line.trim().is_empty() && !is_old(line)).flat_map(|line| [line, "\n"]));
        qed_files::write_atomic(&file, text.as_bytes()).map_err(failed)?;
        self.notes.hand_over(self.lessons)?;
        Ok(archive)
    }
}

fn read(notes: &Notes) -> Result<String, CommandError> {
    match qed_files::read_text(notes.project.join(LESSONS)) {
        Err(error) if qed_files::is_absent(&error) => Ok(String::new()),
        read => read.map_err(|error| CommandError::failed(format!("cannot read {LESSONS}: {error}"))),
    }
}

fn parse(line: &str) -> Option<Lesson> {
    serde_json::from_str(line).ok().filter(|lesson: &Lesson| !lesson.note.trim().is_empty())
}

fn stored(lesson: &Lesson) -> String {
    format!("{}\n", json!(lesson))
}

fn line(Lesson { kind, note, .. }: &Lesson) -> String {
    format!("- {kind}: {}\n", note[..note.floor_char_boundary(MAX_NOTE_BYTES)].trim().replace('\n', "\n  "))
}

/// How many of the first lessons fit in `room` bytes.
fn fitting<'a>(lessons: impl Iterator<Item = &'a Lesson>, room: usize) -> usize {
    let left = |room: &mut usize, lesson| room.checked_sub(line(lesson).len()).map(|left| *room = left);
    lessons.scan(room, left).count()
}
