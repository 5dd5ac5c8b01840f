//! One model as a row of text, which is how the catalogue and a provider's own list both hold it.

use std::fmt;

use super::table::Table;
use super::{Model, Prices, Rates};
use crate::Thinking;

pub(super) type Listings<'a> = Table<'a, 9>;

/// A row, of which only the chosen model's is ever parsed. An empty cell says nothing.
#[derive(Clone, Copy, Default)]
pub(super) struct Listing<'a> {
    pub source: &'a str,
    pub id: &'a str,
    pub name: &'a str,
    pub context: &'a str,
    pub output: &'a str,
    /// `reasoning`, `images` and `replay`, with commas between. A `!` before one denies it.
    pub abilities: &'a str,
    pub levels: &'a str,
    /// Empty for the provider's usual format.
    pub api: &'a str,
    /// Tiers of `prompt tokens above,input,output,cache read,cache write`, with spaces between.
    pub prices: &'a str,
}

impl<'a> Listing<'a> {
    pub fn from_row([source, id, name, context, output, abilities, levels, api, prices]: [&'a str; 9]) -> Self {
        Self { source, id, name, context, output, abilities, levels, api, prices }
    }

    /// What also holds for a model of like name at the same provider.
    pub fn for_relative(self) -> Self {
        Self { name: "", prices: "", ..self }
    }

    /// What also holds for the same model at another provider, which has its own prices and habits.
    pub fn for_reseller(self) -> Self {
        Self { levels: "", api: "", abilities: self.abilities.trim_end_matches("replay"), ..self.for_relative() }
    }

    pub fn describe(&self, model: &mut Model) {
        let learn = |ability: &str, has: &mut bool| {
            if let Some(word) = self.abilities.split(',').find(|word| word.trim_start_matches('!') == ability) {
                *has = word == ability;
            }
        };
        learn("reasoning", &mut model.reasoning);
        learn("images", &mut model.images);
        learn("replay", &mut model.compat.requires_reasoning_content_on_assistant_messages);
        model.context_window = self.context.parse().unwrap_or(model.context_window);
        model.max_tokens = self.output.parse().ok().or(model.max_tokens);
        if !self.levels.is_empty() {
            let word = |level| self.levels.split(',').find(|word| word.parse() == Ok(level));
            // "off" is no effort but a switch, which each wire format spells in its own way.
            let efforts = Thinking::ALL.into_iter().filter(|&level| word(level) != Some("off"));
            model.thinking_map = efforts.map(|level| (level, word(level).map(str::to_owned))).collect();
        }
        if !self.name.is_empty() {
            self.name.clone_into(&mut model.name);
        }
        model.prices = self.parse_prices();
    }

    pub fn parse_prices(&self) -> Option<Prices> {
        let mut tiers = self.prices.split(' ').map(|tier| {
            let (above, rates) = tier.split_once(',')?;
            let rates: Vec<f64> =
                rates.split(',').map_while(|rate| rate.parse().ok().filter(|&rate| rate >= 0.0)).collect();
            let [input, output, cache_read, cache_write] = rates.try_into().ok()?;
            Some((above.parse().ok()?, Rates { input, output, cache_read, cache_write }))
        });
        let (_, base) = tiers.next()??;
        Some(Prices { base, tiers: tiers.collect::<Option<_>>()? })
    }
}

/// The row, with its line break. The cells come from servers, so nothing that could end one or steer a terminal stays.
impl fmt::Display for Listing<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { source, id, name, context, output, abilities, levels, api, prices } = *self;
        let cells = [source, id, name, context, output, abilities, levels, api, prices];
        writeln!(formatter, "{}", cells.map(|cell| cell.trim().replace(char::is_control, " ")).join("\t"))
    }
}

/// The cells for a window and a limit on replies. Servers refuse a limit as large as the window, which means none.
pub(super) fn limits(context: u64, output: u64) -> [String; 2] {
    let output = if context == 0 || output < context { output } else { 0 };
    [context, output].map(|tokens| if tokens > 0 { tokens.to_string() } else { String::new() })
}

/// Whether two providers mean one model, as in `anthropic/claude-opus-4.6` and `us.anthropic.claude-opus-4-6-v1`.
pub(super) fn are_namesakes(one: &str, other: &str) -> bool {
    fn bare(id: &str) -> impl Iterator<Item = u8> {
        let mut name = id.rsplit('/').next().unwrap_or(id).trim_end_matches(":0").trim_end_matches("-v1");
        while let Some((_, rest)) = name.split_once('.').filter(|(word, _)| word.chars().all(char::is_alphabetic)) {
            name = rest;
        }
        name.bytes().map(|byte| if byte == b'.' { b'-' } else { byte.to_ascii_lowercase() })
    }
    bare(one).eq(bare(other))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Api, Usage};

    fn parsed(row: &str) -> Listing<'_> {
        Listing::from_row(Table(row).rows().next().unwrap())
    }

    fn described(listing: Listing<'_>) -> Model {
        let mut model = Model::new("p", "m", Api::OpenaiResponses, "");
        listing.describe(&mut model);
        model
    }

    #[test]
    fn a_level_that_the_model_lacks_becomes_the_next_up_or_else_the_highest() {
        use Thinking::*;
        let clamped = |row| Thinking::ALL.map(|level| described(parsed(row)).clamp(level));
        assert_eq!(clamped("p\tm\tM\t9\t\treasoning\tlow,high"), [Low, Low, Low, High, High, High, High]);
        assert_eq!(clamped("p\tm\tM\t9\t\treasoning\toff,high,max"), [Off, High, High, High, High, Max, Max]);
        assert_eq!(clamped("p\tm\tM\t9\t\treasoning"), [Off, Minimal, Low, Medium, High, High, High]);
        assert_eq!(clamped("p\tm\tM\t9"), [Off; 7]);
        assert_eq!(described(parsed("p\tm\tM\t9\t\treasoning\tnone,low")).thinking_map[&Off].as_deref(), Some("none"));
    }

    #[test]
    fn a_tier_prices_the_whole_of_a_longer_request_and_a_relative_has_no_price() {
        let listing = parsed("p\tm\tM\t9\t\t\t\t\t0,1,2,0.5,4 2000000,10,20,5,40");
        let usage = Usage { input: 1_000_000, output: 1_000_000, cache_read: 1_000_000, ..Usage::default() };
        assert_eq!(described(listing).cost(&usage).total, 3.5);
        assert_eq!(described(listing).cost(&Usage { cache_write: 1_000_000, ..usage }).total, 75.0);
        assert_eq!(described(listing.for_relative()).prices, None);
    }

    #[test]
    fn whatever_a_server_calls_a_model_it_stays_one_row_of_plain_text() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..300 {
            let pieces = ["a", "é", "\t", "\n", "\r", "#", " ", "\u{1b}[2J", "\u{85}"];
            let text: String = (0..random.usize(..6)).map(|_| random.choice(pieces).unwrap()).collect();
            let row = Listing { source: "p", id: &text, name: &text, context: "9", ..Listing::default() }.to_string();
            let [cells]: [[&str; 9]; 1] = Vec::from_iter(Table(&row).rows()).try_into().unwrap();
            assert!(cells[3] == "9" && !cells.concat().contains(char::is_control), "{row:?}");
        }
    }

    #[test]
    fn namesakes_differ_only_in_how_providers_spell_them() {
        for (one, other, alike) in [
            ("anthropic/claude-opus-4.6", "us.anthropic.claude-opus-4-6-v1", true),
            ("moonshotai/Kimi-K3", "accounts/fireworks/models/kimi-k3", true),
            ("qwen3.5-plus", "qwen2.5-plus", false),
            ("gpt-5", "gpt-5-mini", false),
        ] {
            assert_eq!(are_namesakes(one, other), alike, "{one} and {other}");
        }
    }
}
