//! Facts that may have been recorded before the context begins, and are looked for only when asked.

use std::collections::HashMap;
use std::io;

use memchr::memmem::Finder;
use qed_llm::Thinking;
use serde_json::Value;

use super::Session;
use crate::walk::Walk;
use crate::{EntryKind, line};

/// The results of searches through the file.
#[derive(Debug, Default)]
pub(super) struct Facts {
    name: Option<Option<String>>,
    on_branch: HashMap<Fact, Option<EntryKind>>,
}

#[derive(Debug, PartialEq, Eq, Hash)]
enum Fact {
    Model,
    Thinking,
    Custom(String),
}

impl Facts {
    pub fn note(&mut self, appended: &EntryKind) {
        if matches!(appended, EntryKind::SessionInfo { .. }) {
            self.name = None;
        }
    }

    pub fn forget_branch(&mut self) {
        self.on_branch.clear();
    }
}

impl Fact {
    /// Text that is in every line that states the fact.
    fn needle(&self) -> String {
        match self {
            Self::Model => "\"provider\"".to_owned(),
            Self::Thinking => "\"thinking_level_change\"".to_owned(),
            Self::Custom(custom_type) => Value::from(custom_type.as_str()).to_string(),
        }
    }
}

impl Session {
    /// The provider and model last chosen or heard from on the active branch.
    pub fn model(&mut self) -> Option<(String, String)> {
        self.latest(Fact::Model, |kind| match kind {
            EntryKind::ModelChange { provider, model_id } => Some((provider.clone(), model_id.clone())),
            _ => (kind.message()?.as_assistant())
                .filter(|reply| !reply.model.is_empty())
                .map(|reply| (reply.provider.clone(), reply.model.clone())),
        })
    }

    pub fn thinking(&mut self) -> Option<Thinking> {
        self.latest(Fact::Thinking, |kind| match kind {
            EntryKind::ThinkingLevelChange { thinking_level } => Some(*thinking_level),
            _ => None,
        })
    }

    /// The data of the last `custom` entry of this type on the active branch.
    pub fn latest_custom(&mut self, custom_type: &str) -> Option<Value> {
        self.latest(Fact::Custom(custom_type.to_owned()), |kind| match kind {
            EntryKind::Custom { custom_type: found, data } if found == custom_type => Some(data.clone()),
            _ => None,
        })
    }

    pub fn name(&mut self) -> Option<String> {
        if self.facts.name.is_none() {
            self.facts.name = Some(self.or_warn(self.log.name()));
        }
        self.facts.name.clone().flatten()
    }

    fn latest<T>(&mut self, fact: Fact, pick: impl Fn(&EntryKind) -> Option<T>) -> Option<T> {
        let in_context = self.context.entries.iter().rev().find_map(|entry| pick(&entry.kind));
        if in_context.is_some() || self.last_compaction().is_none() {
            return in_context;
        }
        if let Some(known) = self.facts.on_branch.get(&fact) {
            return pick(known.as_ref()?);
        }
        let found = self.or_warn(self.search_branch(&fact.needle(), |kind| pick(kind).is_some()));
        pick(self.facts.on_branch.entry(fact).or_insert(found).as_ref()?)
    }

    fn search_branch(&self, needle: &str, wanted: impl Fn(&EntryKind) -> bool) -> io::Result<Option<EntryKind>> {
        let needle = Finder::new(needle);
        // Learning that no branch has the fact is cheaper than following this one's links to the root.
        if self.log.backwards()?.find_map(&needle, |text| line::parse(text).filter(&wanted))?.is_none() {
            return Ok(None);
        }
        let mut walk = Walk::new(&self.log, self.leaf())?;
        while let Some(entry) = walk.step(Some(&needle))? {
            if wanted(&entry.kind) {
                return Ok(Some(entry.kind));
            }
        }
        Ok(None)
    }

    fn or_warn<T>(&mut self, searched: io::Result<Option<T>>) -> Option<T> {
        searched.unwrap_or_else(|cause| {
            self.warnings.push(self.log.error("read")(cause).to_string());
            None
        })
    }
}
