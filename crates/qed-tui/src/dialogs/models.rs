//! Picks the model, and what the two lists of models share.

use qed_draw::style::{ACCENT, BAD, DIM, GOOD, MUTED, PLAIN};
use qed_draw::{Align, Line, Panel, units};
use qed_link::Reported;
use qed_term::{Action, Input};
use serde::Deserialize;

use super::{Picker, arrows, pressed};
use crate::desk::{Component, Desk, Effect};
use crate::widgets::{Frame, hint};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Listed {
    pub provider: String,
    pub id: String,
    pub name: String,
    context_window: u64,
    reasoning: bool,
    images: bool,
    local: bool,
    cost: Option<Rates>,
}

/// Dollars for a million tokens.
#[derive(Deserialize)]
struct Rates {
    input: f64,
    output: f64,
}

impl Listed {
    pub fn reference(&self) -> String {
        format!("{}/{}", self.provider, self.id)
    }

    /// Its window, price and abilities, each in a column. Those that matter least come last.
    fn facts(&self) -> [Line; 3] {
        let dollars = |rate: f64| format!("${}", (rate * 100.0).round() / 100.0);
        let price = match &self.cost {
            _ if self.local => "local".into(),
            Some(rates) => format!("{}/{}", dollars(rates.input), dollars(rates.output)),
            None => String::new(),
        };
        let word = |has: bool, word| if has { word } else { "" };
        let abilities = format!("{:6} {:6}", word(self.reasoning, "thinks"), word(self.images, "images"));
        [(units::tokens(self.context_window), 7), (price, 14), (abilities, 15)]
            .map(|(text, width)| Line::new(&text, DIM).padded(width, Align::Right))
    }
}

/// What the host knows at once, and then what the providers say.
pub struct Catalogue {
    pub models: Vec<Listed>,
    awaited: Option<u64>,
    is_fresh: bool,
    fault: Option<String>,
}

impl Catalogue {
    pub fn ask(desk: &mut Desk) -> Self {
        Self { models: Vec::new(), awaited: Some(desk.query("model", &[], &["--known"])), is_fresh: false, fault: None }
    }

    pub fn answered(&mut self, id: u64, reported: &Reported, desk: &mut Desk) -> bool {
        if self.awaited != Some(id) {
            return false;
        }
        match reported {
            Ok(report) => self.models = Vec::deserialize(&report.data["models"]).unwrap_or_default(),
            Err(fault) => self.fault = Some(fault.clone()),
        }
        self.awaited = (!std::mem::replace(&mut self.is_fresh, true)).then(|| desk.query("model", &[], &[]));
        true
    }

    /// `note`, once all is in.
    pub fn note(&self, note: Line) -> Line {
        if self.awaited.is_some() { Line::new("refreshing…", DIM) } else { note }
    }

    pub fn fault(&self, width: usize) -> Vec<Line> {
        self.fault.as_ref().map(|fault| Line::new(fault, BAD).wrap(width)).unwrap_or_default()
    }
}

pub struct ModelPicker {
    catalogue: Catalogue,
    picker: Picker,
}

impl ModelPicker {
    pub fn new(desk: &mut Desk) -> Self {
        Self { catalogue: Catalogue::ask(desk), picker: Picker::searching() }
    }
}

/// Whether it is the one in use, and whether it is the default.
fn standing(model: &Listed, desk: &Desk) -> (bool, bool) {
    let (current, settings) = (desk.status.model.as_ref(), desk.settings());
    (
        current.is_some_and(|current| current.provider == model.provider && current.id == model.id),
        settings.default_model.as_ref() == Some(&model.id)
            && settings.default_provider.as_ref().is_none_or(|provider| *provider == model.provider),
    )
}

fn row(model: &Listed, width: usize, desk: &Desk) -> Line {
    /// What a name is left with before any fact is shown.
    const NAME_WIDTH: usize = 27;
    let (is_current, is_default) = standing(model, desk);
    let facts = model.facts().iter().fold((Line::default(), 0), |(facts, needed), fact| {
        let needed = needed + fact.width();
        (if needed + NAME_WIDTH <= width { facts.then(fact) } else { facts }, needed)
    });
    let (facts, mark) = (facts.0, Line::new(if is_default { " default" } else { "" }, ACCENT));
    let room = width.saturating_sub(facts.width());
    let name = Line::new(&model.provider, MUTED).with("/", DIM).with(&model.id, PLAIN);
    let name = name.cut_start(room.saturating_sub(2 + mark.width()));
    Line::new(if is_current { "● " } else { "  " }, GOOD).then(&name).then(&mark).padded(room, Align::Left).then(&facts)
}

impl Component for ModelPicker {
    fn input(&mut self, input: &Input, desk: &mut Desk) -> bool {
        let selected = self.picker.selected().map(|index| &self.catalogue.models[index]);
        match (pressed(input, &[Action::Cancel, Action::Confirm, Action::SaveModels], desk), selected) {
            (Some(Action::Cancel), _) => desk.push(Effect::Close),
            (Some(action), Some(model)) => {
                desk.query("model", &[&model.reference()], if action == Action::Confirm { &[] } else { &["--save"] });
                desk.push(Effect::Close);
            }
            _ => return self.picker.input(input, &desk.keys),
        }
        true
    }

    fn answered(&mut self, id: u64, reported: &Reported, desk: &mut Desk) -> bool {
        let is_ours = self.catalogue.answered(id, reported, desk);
        if is_ours {
            let models = &mut self.catalogue.models;
            models.sort_by_key(|model| std::cmp::Reverse(standing(model, desk)));
            self.picker.fill(models.iter().map(|model| format!("{} {}", model.reference(), model.name)).collect());
        }
        is_ours
    }

    fn draw(&mut self, height: usize, desk: &Desk) -> Panel {
        let (room, models) = (Frame::room(height, desk), &self.catalogue.models);
        let mut body = self.picker.draw(room, |index, width| row(&models[index], width, desk));
        body.append(self.catalogue.fault(room.0));
        let hints = [
            hint(Action::Confirm, "use", desk),
            hint(Action::SaveModels, "save as the default", desk),
            hint(Action::Cancel, "close", desk),
            arrows("move", desk),
        ];
        Frame { note: self.catalogue.note(self.picker.note()), ..Frame::new("Model", hints) }.around(body, desk)
    }
}
