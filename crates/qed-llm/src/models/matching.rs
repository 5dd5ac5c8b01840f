//! Which models a name such as `sonnet`, `qwen3:8b` or `openai/gpt-5:high` means.

use std::cmp::Reverse;

use crate::Thinking;

#[derive(Clone, Copy, Debug)]
pub(super) struct Entry<'a> {
    pub provider: &'a str,
    pub id: &'a str,
    pub name: &'a str,
    /// Its provider has credentials.
    pub usable: bool,
    /// False for a model of the catalogue that its provider does not list. Only its whole id then finds it.
    pub offered: bool,
}

impl Entry<'_> {
    pub fn reference(&self) -> String {
        format!("{}/{}", self.provider, self.id)
    }
}

pub(super) struct Matches<'a> {
    /// One model, or one at each of several providers between which nothing decides.
    pub entries: Vec<Entry<'a>>,
    pub exact: bool,
    pub thinking: Option<Thinking>,
}

/// How well an entry fits. Earlier fields count for more, and more is better.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Fit<'a> {
    /// The name is its whole id, starts with its provider, or is what follows the maker's name at a usable gateway.
    pointed_at: bool,
    usable: bool,
    exact: bool,
    /// `openai/gpt-5` is also an id at gateways, but it means OpenAI first.
    provider_named: bool,
    offered: bool,
    same_case: bool,
    undated: bool,
    /// The last in a family is usually the newest.
    id: &'a str,
}

/// A final `:level` counts as one only if the name fits nothing with it.
pub(super) fn best<'a>(name: &str, entries: &[Entry<'a>]) -> Option<Matches<'a>> {
    [(name, None), split_level(name)].into_iter().find_map(|(name, thinking)| {
        let mut fits: Vec<_> = entries.iter().filter_map(|entry| Some((fit(name, entry)?, *entry))).collect();
        let top = fits.iter().map(|(fit, _)| *fit).max()?;
        if top.pointed_at || top.usable {
            fits.retain(|(fit, _)| *fit == top);
        } else {
            // Part of a name says nothing of the provider, and a guess could send a key to the wrong one.
            fits.sort_by_key(|&(fit, entry)| (entry.provider, Reverse(fit)));
            fits.dedup_by_key(|(_, entry)| entry.provider);
        }
        let entries = fits.into_iter().map(|(_, entry)| entry).collect();
        Some(Matches { entries, exact: top.exact, thinking })
    })
}

fn fit<'a>(name: &str, entry: &Entry<'a>) -> Option<Fit<'a>> {
    // Ollama adds this tag to a name that has none.
    let is_id =
        |name: &str| [entry.id, entry.id.trim_end_matches(":latest")].iter().any(|id| id.eq_ignore_ascii_case(name));
    let is_part = |name: &str| entry.offered && (contains(entry.id, name) || contains(entry.name, name));
    let after_provider = strip_provider(name, entry.provider);
    let (exact, provider_named) = match after_provider {
        Some(rest) if is_id(rest) => (true, true),
        _ if is_id(name) => (true, false),
        Some(rest) if is_part(rest) => (false, true),
        _ if is_part(name) => (false, false),
        _ => return None,
    };
    let is_resold = entry.usable && entry.id.rsplit('/').next().is_some_and(|bare| bare.eq_ignore_ascii_case(name));
    Some(Fit {
        pointed_at: exact || provider_named || is_resold,
        usable: entry.usable,
        exact,
        provider_named,
        offered: entry.offered,
        same_case: name.ends_with(entry.id),
        undated: !is_dated(entry.id),
        id: entry.id,
    })
}

/// Ends in `-20250929` or `-2025-09-29`.
fn is_dated(id: &str) -> bool {
    id.bytes().rev().take_while(|byte| byte.is_ascii_digit() || *byte == b'-').filter(u8::is_ascii_digit).count() >= 8
}

/// The alias of an id that ends in `-20250929`.
pub(super) fn undated(id: &str) -> Option<&str> {
    id.rsplit_once('-').filter(|(_, date)| is_dated(date)).map(|(alias, _)| alias)
}

pub(super) fn split_level(name: &str) -> (&str, Option<Thinking>) {
    let split = name.rsplit_once(':').and_then(|(model, level)| Some((model, Some(level.parse().ok()?))));
    split.unwrap_or((name, None))
}

/// What follows `provider/` in `name`.
pub(super) fn strip_provider<'a>(name: &'a str, provider: &str) -> Option<&'a str> {
    let (start, rest) = name.split_at_checked(provider.len())?;
    rest.strip_prefix('/').filter(|rest| !rest.is_empty() && start.eq_ignore_ascii_case(provider))
}

/// Ignores letter case. Nothing contains an empty `part`.
pub(super) fn contains(text: &str, part: &str) -> bool {
    !part.is_empty() && text.as_bytes().windows(part.len()).any(|window| window.eq_ignore_ascii_case(part.as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A `*` marks a provider with credentials.
    fn chosen(name: &str, models: &[&str]) -> String {
        let entries = models.iter().map(|model| {
            let (provider, id) = model.trim_start_matches('*').split_once('/').unwrap();
            Entry { provider, id, name: id, usable: model.starts_with('*'), offered: true }
        });
        let Some(matches) = best(name, &entries.collect::<Vec<_>>()) else { return String::new() };
        let words = matches.entries.iter().map(Entry::reference).chain(matches.thinking.map(|level| level.to_string()));
        words.collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn the_closest_usable_model_wins() {
        for (name, models, expected) in [
            ("a/m", &["*a/m", "*gate/a/m"][..], "a/m"),
            ("a/m", &["a/m", "*gate/a/m"], "gate/a/m"),
            ("a/m", &["a/m", "gate/a/m"], "a/m"),
            ("a/m", &["*a/m-2", "gate/a/m"], "a/m-2"),
            ("m", &["a/m", "*b/m", "*b/m-2"], "b/m"),
            ("m", &["*a/m", "*b/m", "c/m"], "a/m b/m"),
            ("m", &["a/m", "*gate/a/m", "*gate/a/m-2"], "gate/a/m"),
            ("m", &["*a/m", "*gate/a/m"], "a/m"),
            ("SON", &["*a/son-4", "*a/son-5", "*a/son-5-20250929", "*a/son-5-2025-09-29", "b/son-6"], "a/son-5"),
            ("son", &["a/son-4", "a/son-5", "b/x-son"], "a/son-5 b/x-son"),
            ("llama3", &["*a/llama3:latest", "*a/llama3:text"], "a/llama3:latest"),
            ("a/m:high", &["*a/m", "*a/m:8b"], "a/m high"),
            ("m:8b", &["*a/m"], ""),
            (":high", &["*a/m"], ""),
        ] {
            assert_eq!(chosen(name, models), expected, "{name} among {models:?}");
        }
    }

    #[test]
    fn a_reference_always_finds_its_own_model() {
        let mut random = fastrand::Rng::with_seed(74);
        for _ in 0..500 {
            let pieces = ["a", "A", "b", "/", ":", "high", ":latest", "[1m]", "é"];
            let models = Vec::from_iter((0..6).map(|_| {
                let id: String = (0..random.usize(1..4)).map(|_| random.choice(pieces).unwrap()).collect();
                format!("*{}/{id}", random.choice(["a", "b"]).unwrap())
            }));
            let mut models: Vec<&str> = models.iter().map(String::as_str).collect();
            models.sort_unstable();
            models.dedup();
            for model in &models {
                assert_eq!(chosen(&model[1..], &models), model[1..], "among {models:?}");
            }
        }
    }
}
