//! Text to tokens, by WordPiece or by byte-level BPE.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use crate::pieces::{bert_words, byte_letters, gpt2_words, lowercase_without_accents};

/// Longer ones are data, and would take long to split.
const MAX_WORD_CHARS: usize = 100;

/// What a key of the table stands for.
#[derive(Clone, Copy)]
enum Role {
    /// How to encode, under the names in [`Tokenizer::compile`].
    Fact,
    /// A byte, or the start of a word.
    Start,
    /// A later part of a word.
    Rest,
    /// Two tokens that merge.
    Pair,
}

impl Role {
    /// Not as the hash's seed: under neighbouring seeds, short texts that differ in one bit collide.
    fn key(self, bytes: &[u8]) -> u64 {
        xxh3_64(bytes).wrapping_add(self as u64)
    }
}

/// A key, a rank and a token, big-endian so that rows sort by key.
type Row = [u8; 16];

/// One sorted table, which is used as it is read from the disk.
pub struct Tokenizer(Vec<u8>);

#[derive(Deserialize)]
struct Source {
    normalizer: Value,
    pre_tokenizer: Value,
    model: SourceModel,
    #[serde(default)]
    added_tokens: Vec<Added>,
}

#[derive(Deserialize)]
struct SourceModel {
    vocab: HashMap<String, u32>,
    #[serde(default)]
    merges: Vec<Merge>,
}

#[derive(Deserialize)]
struct Added {
    id: u32,
    content: String,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Merge {
    Joined(String),
    Apart(String, String),
}

impl Tokenizer {
    pub fn load(path: &Path, cache: &Path) -> Result<Self, String> {
        let metadata = fs::metadata(path).map_err(|error| error.to_string())?;
        let stamp = format!("{path:?} {} {:?}", metadata.len(), metadata.modified().ok());
        let compiled = cache.join(format!("tokens-{:016x}", xxh3_64(stamp.as_bytes())));
        let mut table = fs::read(&compiled).unwrap_or_default();
        if table.split_last_chunk().is_some_and(|(rows, sum)| xxh3_64(rows).to_le_bytes() == *sum) {
            table.truncate(table.len() - 8);
            return Ok(Self(table));
        }
        let tokenizer = Self::compile(crate::read_json(path)?)?;
        // Without the copy, the next load is only slower.
        let _ = qed_files::write_atomic(compiled, &[&tokenizer.0[..], &xxh3_64(&tokenizer.0).to_le_bytes()].concat());
        Ok(tokenizer)
    }

    fn compile(Source { normalizer, pre_tokenizer, model, added_tokens }: Source) -> Result<Self, String> {
        let SourceModel { mut vocab, merges } = model;
        vocab.extend(added_tokens.into_iter().map(|token| (token.content, token.id)));
        let id = |token: &str| vocab.get(token).copied().ok_or_else(|| format!("it lacks the token `{token}`"));
        let mut rows = Vec::new();
        let mut add = |role: Role, key: &[u8], rank: usize, id: u32| {
            rows.push((u128::from(role.key(key)) << 64 | (rank as u128) << 32 | u128::from(id)).to_be_bytes());
        };
        let facts = match (pre_tokenizer["type"].as_str(), normalizer["type"].as_str()) {
            (Some("ByteLevel"), None) if pre_tokenizer["add_prefix_space"] != true => {
                for (byte, letter) in byte_letters() {
                    add(Role::Start, &[byte], 0, id(&letter.to_string())?);
                }
                for (rank, merge) in merges.iter().enumerate() {
                    let (left, right) = match merge {
                        Merge::Joined(both) => both.split_once(' ').unwrap_or_default(),
                        Merge::Apart(left, right) => (left.as_str(), right.as_str()),
                    };
                    add(Role::Pair, &pair(id(left)?, id(right)?), rank, id(&[left, right].concat())?);
                }
                vec![("first", id("<s>")?), ("last", id("</s>")?), ("merges", 1)]
            }
            (Some("BertPreTokenizer"), Some("BertNormalizer")) => {
                for (token, id) in &vocab {
                    let (role, text) = token.strip_prefix("##").map_or((Role::Start, &**token), |it| (Role::Rest, it));
                    add(role, text.as_bytes(), 0, *id);
                }
                let lowers = (normalizer["lowercase"] == true).into();
                vec![("first", id("[CLS]")?), ("last", id("[SEP]")?), ("unknown", id("[UNK]")?), ("lowers", lowers)]
            }
            _ => return Err("only BERT's and RoBERTa's tokenizers are supported".into()),
        };
        for (name, value) in facts.into_iter().chain(vocab.values().max().map(|id| ("highest", *id))) {
            add(Role::Fact, name.as_bytes(), 0, value);
        }
        rows.sort_unstable();
        Ok(Self(rows.into_flattened()))
    }

    pub fn highest_id(&self) -> u32 {
        self.fact("highest")
    }

    /// At most `limit` tokens, with the two that open and close a text. No text can spell either of them.
    pub fn encode(&self, text: &str, limit: usize) -> Vec<u32> {
        let mut tokens = vec![self.fact("first")];
        let (merges, lowered) =
            (self.fact("merges") == 1, (self.fact("lowers") == 1).then(|| lowercase_without_accents(text)));
        let words = if merges { gpt2_words(text) } else { bert_words(lowered.as_deref().unwrap_or(text)) };
        for word in words {
            if tokens.len() >= limit {
                break;
            } else if merges {
                tokens.extend(word.as_bytes().chunks(MAX_WORD_CHARS).flat_map(|bytes| self.merged(bytes)));
            } else {
                tokens.extend(self.longest_pieces(&word).unwrap_or_else(|| vec![self.fact("unknown")]));
            }
        }
        tokens.truncate(limit - 1);
        tokens.push(self.fact("last"));
        tokens
    }

    fn merged(&self, bytes: &[u8]) -> Vec<u32> {
        let mut tokens: Vec<_> = bytes.iter().filter_map(|byte| Some(self.find(Role::Start, &[*byte])?.1)).collect();
        let merge = |(at, both): (usize, &[u32])| Some((self.find(Role::Pair, &pair(both[0], both[1]))?, at));
        while let Some(((_, token), at)) = tokens.windows(2).enumerate().filter_map(merge).min() {
            tokens.splice(at..at + 2, [token]);
        }
        tokens
    }

    fn longest_pieces(&self, word: &str) -> Option<Vec<u32>> {
        let (mut tokens, mut rest) = (Vec::new(), Some(word).filter(|word| word.chars().count() <= MAX_WORD_CHARS)?);
        while !rest.is_empty() {
            let role = if tokens.is_empty() { Role::Start } else { Role::Rest };
            let known = |end| Some((end, self.find(role, rest.get(..end)?.as_bytes())?.1));
            let (end, token) = (1..=rest.len()).rev().find_map(known)?;
            tokens.push(token);
            rest = &rest[end..];
        }
        Some(tokens)
    }

    fn fact(&self, name: &str) -> u32 {
        self.find(Role::Fact, name.as_bytes()).map_or(0, |(_, value)| value)
    }

    /// The rank and the token.
    fn find(&self, role: Role, key: &[u8]) -> Option<(u32, u32)> {
        let (rows, key): (&[Row], _) = (self.0.as_chunks().0, role.key(key));
        let at = rows.binary_search_by_key(&key, |row| (u128::from_be_bytes(*row) >> 64) as u64).ok()?;
        let row = u128::from_be_bytes(rows[at]);
        Some(((row >> 32) as u32, row as u32))
    }
}

fn pair(left: u32, right: u32) -> [u8; 8] {
    (u64::from(left) << 32 | u64::from(right)).to_le_bytes()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn tokenizer(kind: &str, normalizer: Value, tokens: &[String], merges: Value) -> Tokenizer {
        let vocab: HashMap<_, _> = tokens.iter().zip(0..).collect();
        let model = json!({"vocab": vocab, "merges": merges});
        let source = json!({"normalizer": normalizer, "pre_tokenizer": {"type": kind}, "model": model});
        Tokenizer::compile(serde_json::from_value(source).unwrap()).unwrap()
    }

    fn spelled(tokenizer: &Tokenizer, tokens: &[String], text: &str, limit: usize) -> String {
        tokenizer.encode(text, limit).iter().map(|id| &*tokens[*id as usize]).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn word_piece_takes_the_longest_pieces_or_none() {
        let tokens = ["[CLS]", "[SEP]", "[UNK]", "re", "retr", "##y", "##try", "cafe", "("].map(String::from);
        let bert =
            tokenizer("BertPreTokenizer", json!({"type": "BertNormalizer", "lowercase": true}), &tokens, json!([]));
        assert_eq!(spelled(&bert, &tokens, "Retry(CAFÉ retrx", 99), "[CLS] retr ##y ( cafe [UNK] [SEP]");
        assert_eq!(spelled(&bert, &tokens, "retry retry", 3), "[CLS] retr [SEP]");
    }

    #[test]
    fn short_pieces_are_told_apart() {
        let words = || ('a'..='z').flat_map(|a| ('a'..='z').map(move |b| format!("{a}{b}")));
        let marks = ["[CLS]", "[SEP]", "[UNK]"].map(String::from);
        let tokens: Vec<_> = words().chain(words().map(|word| format!("##{word}"))).chain(marks).collect();
        let bert = tokenizer("BertPreTokenizer", json!({"type": "BertNormalizer"}), &tokens, json!([]));
        for word in words() {
            assert_eq!(spelled(&bert, &tokens, &word.repeat(2), 9), format!("[CLS] {word} ##{word} [SEP]"));
        }
    }

    #[test]
    fn pairs_merge_in_the_order_of_their_ranks() {
        let letters = byte_letters().map(|(_, letter)| letter.to_string());
        let tokens: Vec<_> = letters.chain(["<s>", "</s>", "ab", "bc", "Ġa"].map(String::from)).collect();
        let bpe = tokenizer("ByteLevel", Value::Null, &tokens, json!(["b c", ["a", "b"], "Ġ a"]));
        assert_eq!(spelled(&bpe, &tokens, "abc abc ab<s>", 99), "<s> a bc Ġa bc Ġ ab < s > </s>");
    }

    #[test]
    fn fuzz_text_to_encode() {
        let letters = byte_letters().map(|(_, letter)| letter.to_string());
        let tokens: Vec<_> =
            letters.chain(["<s>", "</s>", "[CLS]", "[SEP]", "[UNK]", "##a"].map(String::from)).collect();
        let bpe = tokenizer("ByteLevel", Value::Null, &tokens, json!([]));
        let normalizer = json!({"type": "BertNormalizer", "lowercase": true});
        let bert = tokenizer("BertPreTokenizer", normalizer, &tokens, json!([]));
        qed_fuzz::text(500, &["It's  a CAFÉ,\n\twe'll pay 12.5€ 漢字 "], |text| {
            assert_eq!(bpe.encode(text, usize::MAX).len(), text.len() + 2, "a byte was lost");
            assert!((2..=9).contains(&bert.encode(text, 9).len()));
        });
    }
}
