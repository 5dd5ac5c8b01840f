//! Runs a small embedding model on the CPU: a BERT or RoBERTa encoder, as sentence-transformers saves one.
//!
//! A search starts a process and embeds one query, so loading matters as much as running. The weights are mapped and
//! used where they lie, and the tokenizer is compiled once into a table that needs no parsing.

mod encoder;
mod kernels;
mod pieces;
mod tokenizer;
mod weights;

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::encoder::{Encoder, Pooling};
use crate::tokenizer::Tokenizer;

const POOLING: &str = "1_Pooling/config.json";
const CONFIG: &str = "config.json";
const TOKENIZER: &str = "tokenizer.json";
const WEIGHTS: &str = "model.safetensors";

/// What a model's folder must hold, smallest first.
pub const FILES: [&str; 4] = [CONFIG, POOLING, TOKENIZER, WEIGHTS];

/// The cost of a text grows faster than its length, and a small model gains little from more.
const MAX_TOKENS: usize = 256;

#[derive(Debug, thiserror::Error)]
#[error("cannot use {}: {cause}", file.display())]
pub struct ModelError {
    file: PathBuf,
    cause: String,
}

pub struct Model {
    tokenizer: Tokenizer,
    encoder: Encoder,
}

impl Model {
    /// Keeps the compiled tokenizer in `cache`.
    pub fn load(folder: &Path, cache: &Path) -> Result<Self, ModelError> {
        let blame = |name: &'static str| move |cause: String| ModelError { file: folder.join(name), cause };
        let config: encoder::Config = read_json(&folder.join(CONFIG)).map_err(blame(CONFIG))?;
        config.check().map_err(blame(CONFIG))?;
        let pooling = read_json(&folder.join(POOLING)).and_then(PoolingFile::pooling).map_err(blame(POOLING))?;
        let tokenizer = Tokenizer::load(&folder.join(TOKENIZER), cache).map_err(blame(TOKENIZER))?;
        if tokenizer.highest_id() as usize >= config.vocab_size {
            return Err(blame(TOKENIZER)("it has more tokens than the model".into()));
        }
        let encoder = Encoder::load(&folder.join(WEIGHTS), config, pooling).map_err(blame(WEIGHTS))?;
        Ok(Self { tokenizer, encoder })
    }

    pub fn tokens(&self, text: &str) -> Vec<u32> {
        self.tokenizer.encode(text, self.encoder.max_tokens().min(MAX_TOKENS))
    }

    /// Not scaled to any length. What comes after the first 256 tokens is left out.
    pub fn embed(&self, text: &str) -> Vec<f32> {
        self.encoder.encode(&self.tokens(text))
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PoolingFile {
    pooling_mode_cls_token: bool,
    pooling_mode_mean_tokens: bool,
}

impl PoolingFile {
    fn pooling(self) -> Result<Pooling, String> {
        match (self.pooling_mode_cls_token, self.pooling_mode_mean_tokens) {
            (true, false) => Ok(Pooling::First),
            (false, true) => Ok(Pooling::Mean),
            _ => Err("only pooling by the first token or by the mean is supported".into()),
        }
    }
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T, String> {
    serde_json::from_str(&qed_files::read_text(path).map_err(|error| error.to_string())?)
        .map_err(|error| error.to_string())
}
