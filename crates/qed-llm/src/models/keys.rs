//! What to say about a key of `models.json` or `auth.json` that has no effect.

use std::path::Path;

use qed_files::suggestion;
use serde::de::value::Error;
use serde::de::{self, DeserializeOwned, Deserializer, Visitor};

/// Keys that only pi acts on. The files are shared with it, so these are no mistake.
const PI_ONLY: &str = "$schema name oauth output imageOutput inputLimits promptCache imageModelOverrides \
    classifierModelOverrides allowedFallbackModels imageInput requiresToolCallId sendImageOptInHeader \
    sendSessionAffinityHeaders sessionAffinityFormat supportsAdditionalTools supportsEagerToolInputStreaming \
    supportsExplicitPromptCacheMode supportsMessageThreads supportsMidConvoSystemMessages \
    supportsMidConvoToolAdditions supportsMidConvoToolChanges supportsOpenAIGrammarTools supportsReasoningReplay \
    supportsStrictTools supportsTemperature supportsThinkingTokenBudget supportsToolSearch thinkingConfig \
    thinkingTokenBudgetField vllmPriority zaiToolStream";

/// `path` is the key's whole path within `file`; `known` are the keys that do have an effect somewhere in it.
pub(super) fn unknown_key_warning(file: &Path, path: &str, known: &[&str]) -> Option<String> {
    let key = path.rsplit('.').next()?;
    if PI_ONLY.split(' ').any(|name| name == key) {
        return None;
    }
    let advice = if known.contains(&key) {
        "; it belongs at another level".to_owned()
    } else {
        suggestion(key, known.iter().copied())
    };
    Some(format!("{}: unknown key `{path}`{advice}", file.display()))
}

/// The keys of a struct, which its derived `Deserialize` announces before it reads anything.
pub(super) fn fields<T: DeserializeOwned>() -> &'static [&'static str] {
    let mut fields: &[&str] = &[];
    let _ = T::deserialize(Listener(&mut fields));
    fields
}

struct Listener<'a>(&'a mut &'static [&'static str]);

impl<'de> Deserializer<'de> for Listener<'_> {
    type Error = Error;

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        *self.0 = fields;
        self.deserialize_any(visitor)
    }

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
        Err(de::Error::custom("there is nothing to read"))
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}
