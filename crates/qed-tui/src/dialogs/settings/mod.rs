//! The settings that people change, and the tools. Each change is saved at once, for every project.

mod setting;
mod tools;

use qed_draw::style::{ACCENT, CAUTION, DIM, MUTED, PLAIN};
use qed_draw::{Align, Line, Panel};
use qed_link::Reported;
use qed_term::{Action, Code, Input};
use serde_json::{Value, json};

use self::setting::Setting;
use super::{Picker, arrows, pressed};
use crate::desk::{Component, Desk, Effect};
use crate::widgets::{Frame, apart, hint};

const GROUP_WIDTH: usize = 12;
const LABEL_WIDTH: usize = 21;
const DETAIL_ROWS: usize = 3;

pub struct Settings {
    settings: Vec<Setting>,
    /// They follow the settings in the list.
    tools: Vec<String>,
    picker: Picker,
    asked: u64,
    /// What `/config` says of each setting.
    sources: Value,
}

impl Settings {
    pub fn new(desk: &mut Desk) -> Self {
        let (settings, tools) =
            (Setting::all(), Vec::from_iter(desk.loaded.tools.iter().map(|(name, _)| name.clone())));
        let texts = settings.iter().map(|it| format!("{} {} {}", it.label, it.group, it.key));
        let picker = Picker::new(texts.chain(tools.iter().map(|name| format!("{name} Tools"))).collect());
        Self { settings, tools, picker, asked: desk.query("config", &[], &[]), sources: Value::Null }
    }

    /// What outranks the saved value, if anything does.
    fn overrider(&self, key: &str) -> Option<&'static str> {
        match self.sources.as_array()?.iter().find(|setting| setting["key"] == key)?["source"].as_str()? {
            "project" => Some("this project"),
            "--set" => Some("a flag"),
            _ => None,
        }
    }

    fn group(&self, index: usize) -> &str {
        self.settings.get(index).map_or("Tools", |setting| setting.group)
    }

    fn row(&self, index: usize, values: &Value, width: usize, desk: &Desk) -> Line {
        let (label, value, note) = match self.settings.get(index) {
            Some(it) => (it.label, it.shown(values), self.overrider(it.key).map(|by| format!("set by {by}"))),
            None => {
                let name = &self.tools[index - self.settings.len()];
                let (state, note) = tools::shown(name, desk);
                (name.as_str(), state.to_owned(), note.map(String::from))
            }
        };
        let style = match (&note, value.as_str()) {
            (Some(_), _) => CAUTION,
            (_, "off" | "unset" | "idle") => DIM,
            _ => ACCENT,
        };
        let row = Line::new(label, PLAIN).cut(LABEL_WIDTH - 1).padded(LABEL_WIDTH, Align::Left).with(&value, style);
        apart(&row, &Line::new(&note.unwrap_or_default(), DIM), width)
    }

    fn detail(&self, index: usize) -> Line {
        let Some(setting) = self.settings.get(index) else { return Line::new(tools::MEANING, MUTED) };
        let overridden = self.overrider(setting.key).map(|by| format!("Set by {by}. ")).unwrap_or_default();
        Line::new(&overridden, CAUTION).with(setting.meaning, MUTED).with("  ", PLAIN).with(setting.key, DIM)
    }
}

impl Component for Settings {
    fn input(&mut self, input: &Input, desk: &mut Desk) -> bool {
        let is_space = *input == Input::Key(Code::Char(' ').into()) && self.picker.query().is_empty();
        let action = pressed(input, &[Action::Cancel, Action::Confirm], desk).or(is_space.then_some(Action::Confirm));
        match (action, self.picker.selected()) {
            (Some(Action::Cancel), _) => desk.push(Effect::Close),
            (Some(_), Some(index)) => match self.settings.get(index) {
                Some(setting) => setting.change(self.overrider(setting.key), desk),
                None => tools::switch(&self.tools[index - self.settings.len()], self.overrider("defaultTools"), desk),
            },
            _ => return self.picker.input(input, &desk.keys),
        }
        true
    }

    fn answered(&mut self, id: u64, reported: &Reported, desk: &mut Desk) -> bool {
        match reported {
            Ok(report) if id == self.asked => self.sources = report.data.clone(),
            Ok(_) => {}
            // A theme that was chosen is still in preview.
            Err(_) => desk.themes.preview(None),
        }
        id == self.asked && reported.is_ok()
    }

    fn draw(&mut self, height: usize, desk: &Desk) -> Panel {
        let ((width, height), values) = (Frame::room(height, desk), json!(desk.settings()));
        let detail_rows = (DETAIL_ROWS + usize::from(width < 60)).min(height / 3);
        // A group is named at its first row in sight.
        let (mut picker, named) = (std::mem::take(&mut self.picker), std::cell::Cell::new(""));
        let mut body = picker.draw((width, height - detail_rows), |index, width| {
            let group = Some(self.group(index)).filter(|group| named.replace(group) != *group).unwrap_or_default();
            let margin =
                if width < 56 { Line::default() } else { Line::new(group, DIM).padded(GROUP_WIDTH, Align::Left) };
            let row = self.row(index, &values, width - margin.width(), desk);
            margin.then(&row)
        });
        self.picker = picker;
        let mut detail = vec![Line::default()];
        detail.extend(self.picker.selected().into_iter().flat_map(|index| self.detail(index).wrap(width)));
        detail.resize(detail_rows, Line::default());
        body.append(detail);
        let hints = [hint(Action::Confirm, "change", desk), hint(Action::Cancel, "close", desk), arrows("move", desk)];
        let note = if desk.is_busy { Line::new("this run keeps its settings", DIM) } else { self.picker.note() };
        Frame { note, ..Frame::new("Settings", hints) }.around(body, desk)
    }
}
