//! Which keys do what: the defaults, under `keybindings.json`.

use std::path::Path;

use serde_json::{Map, Value};

use crate::{Action, Key};

#[derive(Clone, Debug)]
pub struct Keymap {
    /// By action.
    keys: Vec<Vec<Key>>,
    /// Whether hints may name keys that not every terminal can tell apart.
    pub has_distinct_keys: bool,
}

impl Default for Keymap {
    fn default() -> Self {
        let keys = Action::described().map(|(_, [_, keys, _])| keys.split_whitespace().flat_map(str::parse).collect());
        Self { keys: keys.collect(), has_distinct_keys: false }
    }
}

impl Keymap {
    /// Whatever cannot be used draws a warning, and keeps its default.
    pub fn load(path: &Path, warnings: &mut Vec<String>) -> Self {
        let mut keymap = Self::default();
        let file = qed_files::read_json::<Map<String, Value>>(path).map_err(|error| warnings.push(error.to_string()));
        for (id, keys) in file.ok().flatten().into_iter().flat_map(|file| file.value) {
            if let Err(fault) = keymap.bind(&id, keys) {
                warnings.push(format!("{}: `{id}`: {fault}", path.display()));
            }
        }
        keymap
    }

    pub fn is(&self, key: Key, action: Action) -> bool {
        self.keys(action).contains(&key)
    }

    /// The first of `actions` that `key` is bound to.
    pub fn find(&self, key: Key, actions: &[Action]) -> Option<Action> {
        actions.iter().copied().find(|action| self.is(key, *action))
    }

    pub fn keys(&self, action: Action) -> &[Key] {
        &self.keys[action as usize]
    }

    /// The name of a key that does `action` on this terminal.
    pub fn hint(&self, action: Action) -> Option<String> {
        let best = self.keys(action).iter().min_by_key(|key| key.is_exotic() && !self.has_distinct_keys);
        best.map(Key::to_string)
    }

    fn bind(&mut self, id: &str, keys: Value) -> Result<(), String> {
        let Some((action, _)) = Action::described().find(|(_, [known, ..])| known.eq_ignore_ascii_case(id)) else {
            // An extension has actions of its own, so only a likely slip is worth a word.
            let meant = qed_files::nearest(id, Action::described().map(|(_, [known, ..])| known));
            return meant.map_or(Ok(()), |meant| Err(format!("no such action; did you mean `{meant}`?")));
        };
        let names = if let Value::Array(names) = keys { names } else { vec![keys] };
        let key = |name: &Value| name.as_str().ok_or("expected a key or a list of keys")?.parse();
        self.keys[action as usize] = names.iter().map(key).collect::<Result<_, String>>()?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_default_key_reads_back_from_its_name() {
        for name in Action::described().flat_map(|(_, [_, keys, _])| keys.split_whitespace()) {
            let key: Key = name.parse().unwrap();
            assert_eq!(key.to_string().parse(), Ok(key));
        }
    }
}
