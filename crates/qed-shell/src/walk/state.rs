//! What is known of a shell's directory and variables at one point.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::{SOME_NAME, UNKNOWN};
use crate::Place;
use crate::programs::TEMPORARY_NAME;

const MAX_DIRECTORIES: usize = 8;
/// Further variables are unknown.
const MAX_VARIABLES: usize = 256;

#[derive(Clone, PartialEq)]
pub struct State {
    /// Each directory that the shell may be in. None at all means that it could be anywhere.
    pub directories: Vec<PathBuf>,
    variables: Rc<BTreeMap<Rc<str>, Variable>>,
    /// An option or `IFS` has changed how words expand.
    pub expands_oddly: bool,
    /// No run gets here, as after `exit`.
    pub unreachable: bool,
}

#[derive(Clone, PartialEq)]
struct Variable {
    elements: Rc<[String]>,
    exported: bool,
}

impl State {
    pub fn new(place: &Place) -> Self {
        let directories = vec![place.cwd.clone()];
        let mut state = Self { directories, variables: Rc::default(), expands_oddly: false, unreachable: false };
        for (name, path) in [("HOME", &place.home), ("TMPDIR", &place.tmp), ("QED_TASK", &place.task)] {
            if let Some(path) = path.as_deref().and_then(Path::to_str) {
                state.export_as(name, path);
            }
        }
        state
    }

    pub fn directory(&self) -> Option<&Path> {
        if let [only] = self.directories.as_slice() { Some(only) } else { None }
    }

    pub fn directory_text(&self) -> &str {
        self.directory().and_then(Path::to_str).unwrap_or(UNKNOWN)
    }

    pub fn elements(&self, name: &str) -> Option<&[String]> {
        self.variables.get(name).map(|variable| &*variable.elements)
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        let (elements, index) = match name.parse::<usize>() {
            Ok(position) => (self.elements("@"), position.checked_sub(1)?),
            Err(_) => (self.elements(name), 0),
        };
        match (elements, name) {
            (Some(elements), _) if elements == [UNKNOWN] => Some(UNKNOWN),
            (Some(elements), _) => Some(elements.get(index).map_or("", String::as_str)),
            (None, "PWD") => Some(self.directory_text()),
            (None, "$" | "!" | "?" | "#" | "RANDOM" | "UID" | "USER" | "SECONDS" | "BASHPID") => Some(SOME_NAME),
            (None, _) => None,
        }
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.set_elements(name, vec![value.into()]);
    }

    pub fn set_elements(&mut self, name: &str, elements: Vec<String>) {
        self.expands_oddly |= matches!(name, "IFS" | "GLOBIGNORE");
        let variables = Rc::make_mut(&mut self.variables);
        if let Some(variable) = variables.get_mut(name) {
            variable.elements = elements.into();
        } else if variables.len() < MAX_VARIABLES {
            variables.insert(name.into(), Variable { elements: elements.into(), exported: false });
        }
    }

    pub fn export(&mut self, name: &str) {
        if let Some(variable) = Rc::make_mut(&mut self.variables).get_mut(name) {
            variable.exported = true;
        }
    }

    pub fn export_as(&mut self, name: &str, value: &str) {
        self.set(name, value);
        self.export(name);
    }

    pub fn enter_shell(&mut self, arguments: &[String]) {
        Rc::make_mut(&mut self.variables).retain(|_, variable| variable.exported);
        self.expands_oddly = false;
        self.set_elements("@", arguments.to_vec());
    }

    /// Keeps what holds whichever of two ways the shell came.
    pub fn merge(&mut self, other: &Self) {
        if self.unreachable != other.unreachable {
            if self.unreachable {
                self.clone_from(other);
            }
            return;
        }
        self.expands_oddly |= other.expands_oddly;
        let anywhere = self.directories.is_empty() || other.directories.is_empty();
        for directory in &other.directories {
            if !self.directories.contains(directory) {
                self.directories.push(directory.clone());
            }
        }
        if anywhere || self.directories.len() > MAX_DIRECTORIES {
            self.directories.clear();
        }
        if Rc::ptr_eq(&self.variables, &other.variables) {
            return;
        }
        let ours = self.variables.clone();
        for name in ours.keys().chain(other.variables.keys()) {
            match (ours.get(name), other.variables.get(name)) {
                (Some(a), Some(b)) if a.elements == b.elements => {}
                // In `x && tmp=$(mktemp); rm "$tmp"`, either the file is ours or nothing is named.
                (Some(only), None) | (None, Some(only)) if only.is_temporary() => {
                    self.set_elements(name, only.elements.to_vec());
                }
                (Some(a), Some(b)) if a.is_tame() && b.is_tame() => self.set(name, SOME_NAME),
                _ => self.set(name, UNKNOWN),
            }
        }
    }
}

impl Variable {
    fn is_temporary(&self) -> bool {
        matches!(&*self.elements, [path] if path.ends_with(TEMPORARY_NAME))
    }

    fn is_tame(&self) -> bool {
        matches!(&*self.elements, [value] if value == SOME_NAME || value.parse::<u64>().is_ok())
    }
}
