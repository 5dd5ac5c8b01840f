//! One setting, and how it is changed: flipped, picked from a menu, or typed.

use qed_draw::Role;
use serde_json::{Value, json};

use crate::desk::Desk;
use crate::dialogs::{Menu, Step, Typing, option};

const TABLE: &str = include_str!("table.txt");

#[derive(Clone, Copy)]
pub struct Setting {
    pub group: &'static str,
    pub label: &'static str,
    pub key: &'static str,
    /// With spaces between. Those of the group "Safety" go from tightest to loosest. With none, a value is typed.
    values: &'static str,
    pub meaning: &'static str,
}

impl Setting {
    pub fn all() -> Vec<Self> {
        let read = |row: &'static str| {
            let mut cells = row.split('|');
            let [group, label, key, values, meaning] = std::array::from_fn(|_| cells.next().unwrap_or_default());
            Self { group, label, key, values, meaning }
        };
        TABLE.lines().map(read).collect()
    }

    /// As `/set` takes it, from all the settings as JSON.
    fn value(&self, all: &Value) -> String {
        match self.key.split('.').fold(all, |section, name| &section[name]) {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            Value::Number(number) => number.as_f64().unwrap_or_default().to_string(),
            other => other.to_string(),
        }
    }

    pub fn shown(&self, all: &Value) -> String {
        word(&self.value(all)).into()
    }

    pub fn change(self, overrider: Option<&'static str>, desk: &mut Desk) {
        let (current, values) = (self.value(&json!(desk.settings())), Vec::from_iter(self.values.split_whitespace()));
        let caveat = overrider.map(|by| format!("Here {by} overrides what you save."));
        // Under an override, what is saved may be tighter than what is in force.
        let tightness = values.iter().position(|value| *value == current).filter(|_| overrider.is_none()).unwrap_or(0);
        let mut menu = match values.as_slice() {
            [] if self.key == "theme" => self.themes(desk),
            [] => return desk.open(self.typing(caveat).holding(&current)),
            [_, _] if overrider.is_none() => return self.choose(1 - tightness, tightness, desk),
            _ => {
                let options = values.iter().map(|value| option(word(value), "")).collect();
                Menu::new(self.label, options, move |step, desk| {
                    if let Step::Chosen(label) = step {
                        self.choose(values.iter().position(|value| word(value) == label).unwrap_or(0), tightness, desk);
                    }
                })
            }
        };
        menu.question = caveat.unwrap_or_else(|| self.meaning.into());
        desk.open(menu.at(word(&current)));
    }

    /// Saves the `index`th value, after a question if that is looser than the `current`th.
    fn choose(self, index: usize, current: usize, desk: &mut Desk) {
        let value = self.values.split(' ').nth(index).unwrap_or_default();
        if self.group != "Safety" || index <= current {
            return self.save(value, desk);
        }
        let options = vec![option("Keep it", ""), option("Loosen it", "for every project")];
        let mut menu = Menu::new("Less safe", options, move |step, desk| {
            if let Step::Chosen("Loosen it") = step {
                self.save(value, desk);
            }
        });
        menu.question = format!("Set {} to {}? {}.", self.label.to_lowercase(), word(value), self.meaning);
        menu.border = Role::Warning;
        desk.open(menu);
    }

    fn themes(self, desk: &Desk) -> Menu {
        let options = desk.themes.names().iter().map(|name| option(name, "")).collect();
        Menu::new(self.label, options, move |step, desk| match step {
            Step::Moved(name) => desk.themes.preview(Some(name)),
            Step::Chosen(name) | Step::Saved(name) => self.save(&json!(name).to_string(), desk),
            Step::Cancelled => desk.themes.preview(None),
        })
    }

    fn typing(self, caveat: Option<String>) -> Typing {
        let prompt = format!("{}. Leave it empty for the default. {}", self.meaning, caveat.unwrap_or_default());
        Typing::new(self.label, &prompt, move |text, desk| match text.as_deref().map(str::trim) {
            Some("") => _ = desk.query("unset", &[self.key], &[]),
            Some(value) => self.save(value, desk),
            None => {}
        })
    }

    fn save(self, value: &str, desk: &mut Desk) {
        desk.query("set", &[self.key, value], &[]);
    }
}

fn word(value: &str) -> &str {
    match value {
        "true" => "on",
        "false" => "off",
        "" => "unset",
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use qed_config::Settings;

    use super::*;

    #[test]
    fn every_row_names_a_setting_that_takes_its_values() {
        for setting in Setting::all() {
            let (pointer, mut all) = (format!("/{}", setting.key.replace('.', "/")), json!(Settings::default()));
            assert!(all.pointer(&pointer).is_some() && !setting.meaning.is_empty(), "{}", setting.key);
            for value in setting.values.split_whitespace() {
                *all.pointer_mut(&pointer).unwrap() = value.parse().unwrap_or(value.into());
                let read: Settings = serde_json::from_value(all.clone()).unwrap();
                assert_eq!(setting.value(&json!(read)), value);
            }
        }
    }
}
