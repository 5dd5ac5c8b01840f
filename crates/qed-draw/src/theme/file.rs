//! pi's theme files.

use anstyle::{Ansi256Color, Color};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Scheme, color};
use crate::Role;

#[derive(Deserialize)]
pub struct ThemeFile {
    pub name: String,
    #[serde(default)]
    vars: Map<String, Value>,
    colors: Map<String, Value>,
}

impl ThemeFile {
    /// Fails with what is wrong, in the file's own words.
    pub fn scheme(&self) -> Result<Scheme, String> {
        let (mut colors, mut missing) = (Vec::new(), Vec::new());
        for &role in &Role::ALL[..Role::AddedBg as usize] {
            match self.entry(role).or_else(|| self.entry(fallback(role)?)) {
                Some((key, value)) => colors.push(self.color(value).map_err(|why| format!("`colors.{key}`: {why}"))?),
                None if fallback(role).is_some() => {}
                None => {
                    let (first, rest) = Role::NAMES[role as usize].split_at(1);
                    missing.push(first.to_lowercase() + rest);
                }
            }
        }
        if missing.is_empty() {
            Ok(Scheme::Custom(colors))
        } else {
            Err(format!("`colors` lacks {}", missing.join(", ")))
        }
    }

    fn entry(&self, role: Role) -> Option<(&String, &Value)> {
        self.colors.iter().find(|(key, _)| key.eq_ignore_ascii_case(Role::NAMES[role as usize]))
    }

    fn color<'a>(&'a self, mut value: &'a Value) -> Result<Option<Color>, String> {
        for _ in 0..=self.vars.len() {
            let Value::String(text) = value else {
                let index = value.as_u64().and_then(|index| u8::try_from(index).ok());
                let color = index.map(|index| Some(Ansi256Color(index).into()));
                return color.ok_or_else(|| format!("{value} is neither text nor a number from 0 to 255"));
            };
            value = match (color::parse(text.trim()), self.vars.get(text)) {
                _ if text.is_empty() => return Ok(None),
                (Some(color), _) => return Ok(Some(color.into())),
                (None, Some(value)) => value,
                (None, None) => return Err(format!("{value} is neither a colour nor one of `vars`")),
            };
        }
        Err(format!("the variable {value} is defined by itself"))
    }
}

/// What stands in for an optional role.
fn fallback(role: Role) -> Option<Role> {
    match role {
        Role::ScrollbarTrack => Some(Role::Muted),
        Role::ScrollbarThumb | Role::SearchMatchText => Some(Role::Text),
        Role::SearchMatchBg => Some(Role::SelectedBg),
        Role::ThinkingMax => Some(Role::ThinkingXhigh),
        _ => None,
    }
}
