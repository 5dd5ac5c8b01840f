//! How many requests a server takes at once.

use std::num::NonZeroU32;

use qed_llm::Llm;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size {
    pub slots: u32,
    pub source: Source,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Server,
    Setting,
    Default,
}

impl Size {
    /// May ask the server.
    pub async fn of(llm: &Llm, setting: Option<NonZeroU32>) -> Self {
        let (slots, source) = match (llm.stated_slots().await, setting, llm.model().provider.as_str()) {
            (Some(slots), ..) => (slots.get(), Source::Server),
            (_, Some(slots), _) => (slots.get(), Source::Setting),
            (.., "lmstudio") => (4, Source::Default),
            // It batches whatever it is sent.
            (.., "vllm") => (32, Source::Default),
            _ => (1, Source::Default),
        };
        Self { slots, source }
    }
}

impl Source {
    pub fn name(self) -> &'static str {
        match self {
            Self::Server => "server",
            Self::Setting => "setting",
            Self::Default => "default",
        }
    }
}
