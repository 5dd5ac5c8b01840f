//! Ranks tools against a query, by Okapi BM25.

use qed_agent::Offer;

const SATURATION: f64 = 1.2;
const LENGTH_WEIGHT: f64 = 0.75;
/// A word of the name counts as this many of the description.
const NAME_WEIGHT: usize = 3;
const MAX_QUERY_WORDS: usize = 64;

/// The best first, and only those that share a word with `query`.
pub(crate) fn search<'a>(offers: &[&'a Offer], query: &str, limit: usize) -> Vec<&'a Offer> {
    let text = |offer: &&Offer| {
        let (tool, parameters) = (&offer.tool, offer.tool.parameters());
        let fields = parameters["properties"].as_object().into_iter().flatten();
        let fields =
            fields.map(|(name, field)| format!(" {name} {}", field["description"].as_str().unwrap_or_default()));
        format!("{} ", tool.name()).repeat(NAME_WEIGHT) + &tool.description() + &fields.collect::<String>()
    };
    let texts: Vec<_> = offers.iter().map(text).collect();
    rank(&texts, query).into_iter().take(limit).map(|index| offers[index]).collect()
}

fn rank(texts: &[String], query: &str) -> Vec<usize> {
    let texts: Vec<_> = texts.iter().map(|text| words(text)).collect();
    let count = texts.len() as f64;
    let usual_length = texts.iter().map(Vec::len).sum::<usize>().max(1) as f64 / count;
    let mut scores = vec![0.0; texts.len()];
    for wanted in words(query).iter().take(MAX_QUERY_WORDS) {
        let hits: Vec<_> = texts.iter().map(|text| text.iter().filter(|word| *word == wanted).count() as f64).collect();
        let holders = hits.iter().filter(|hits| **hits > 0.0).count() as f64;
        let rarity = ((count - holders + 0.5) / (holders + 0.5)).ln_1p();
        for ((score, hits), text) in scores.iter_mut().zip(hits).zip(&texts) {
            let length = 1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * text.len() as f64 / usual_length;
            *score += rarity * hits / (hits + SATURATION * length);
        }
    }
    let mut found: Vec<_> = (0..texts.len()).filter(|index| scores[*index] > 0.0).collect();
    found.sort_by(|a, b| f64::total_cmp(&scores[*b], &scores[*a]));
    found
}

/// In lower case and the singular. `listIssues` is two words.
fn words(text: &str) -> Vec<String> {
    let mut spaced = String::new();
    for letter in text.chars() {
        if letter.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(letter);
    }
    // With a final `e` gone too, "branches" meets "branch" and "files" meets "file".
    let stem = |word: &str| match word.strip_suffix("ies") {
        Some(start) => format!("{start}y"),
        None => word.trim_end_matches(['s', 'e']).to_owned(),
    };
    spaced.to_lowercase().split(|c: char| !c.is_alphanumeric()).map(stem).filter(|word| !word.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rare_words_decide_in_any_spelling() {
        let texts =
            ["list_files in a repository", "listBranches of a repository", "get a file", "weather"].map(String::from);
        assert_eq!(rank(&texts, "List branch"), [1, 0]);
        assert_eq!(rank(&texts, "files"), [2, 0]);
        assert_eq!(rank(&texts, "repositories").len(), 2);
        assert!(rank(&texts, "nothing, ?").is_empty() && rank(&[], "list").is_empty());
    }
}
