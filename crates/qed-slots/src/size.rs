//! How many requests a server takes at once.

use std::num::NonZeroU32;

use qed_llm::Llm;
use qed_llm::relay::{Load, Slots};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size {
    pub slots: u32,
    pub source: Source,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Server,
    /// The server is `qed inference serve`, which keeps the queue itself.
    Proxy(Load),
    Setting,
    Default,
}

impl Size {
    /// May ask the server.
    pub async fn of(llm: &Llm, setting: Option<NonZeroU32>) -> Self {
        Self::given(llm.stated_slots().await, llm, setting)
    }

    pub(crate) fn given(stated: Option<Slots>, llm: &Llm, setting: Option<NonZeroU32>) -> Self {
        let (slots, source) = match (stated, setting, llm.model().provider.as_str()) {
            (Some(Slots { total_slots, qed_load }), ..) => {
                (total_slots.get(), qed_load.map_or(Source::Server, Source::Proxy))
            }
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
            Self::Proxy(_) => "proxy",
            Self::Setting => "setting",
            Self::Default => "default",
        }
    }
}
