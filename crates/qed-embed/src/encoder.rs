//! The transformer, from tokens to one vector.

use std::path::Path;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};
use serde::Deserialize;

use crate::kernels::{BLOCK, LANES, Lanes, add_product, gelu, normalize, softmax};
use crate::weights::{Tensor, Weights};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Config {
    model_type: String,
    hidden_act: String,
    position_embedding_type: Option<String>,
    hidden_size: usize,
    intermediate_size: usize,
    num_attention_heads: usize,
    num_hidden_layers: usize,
    max_position_embeddings: usize,
    type_vocab_size: usize,
    pad_token_id: usize,
    layer_norm_eps: f32,
    pub vocab_size: usize,
}

impl Config {
    pub fn check(&self) -> Result<(), String> {
        let Self { model_type, hidden_act, .. } = self;
        if !matches!(model_type.as_str(), "bert" | "roberta") {
            return Err(format!("a `{model_type}` model cannot run here, only `bert` and `roberta`; use an endpoint"));
        }
        if hidden_act != "gelu" || self.position_embedding_type.as_ref().is_some_and(|kind| kind != "absolute") {
            return Err("only the activation `gelu` and `absolute` positions are supported".into());
        }
        let fits = |size: usize, unit: usize| size > 0 && size.is_multiple_of(unit);
        let is_sound = fits(self.hidden_size, self.num_attention_heads.saturating_mul(BLOCK))
            && fits(self.intermediate_size, BLOCK)
            && self.type_vocab_size > 0
            && self.max_position_embeddings.saturating_sub(self.first_position()) > 2;
        if is_sound { Ok(()) } else { Err(format!("its sizes are missing, or are not multiples of {BLOCK}")) }
    }

    fn first_position(&self) -> usize {
        if self.model_type == "roberta" { self.pad_token_id.saturating_add(1) } else { 0 }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Pooling {
    First,
    Mean,
}

pub struct Encoder {
    config: Config,
    pooling: Pooling,
    weights: Weights,
    /// Of words, positions and token types.
    tables: [Tensor; 3],
    norm: Norm,
    layers: Vec<Layer>,
}

struct Layer {
    query: Linear,
    key: Linear,
    value: Linear,
    mix: Linear,
    attention_norm: Norm,
    up: Linear,
    down: Linear,
    norm: Norm,
}

struct Linear {
    matrix: Tensor,
    inputs: usize,
    bias: Vec<f32>,
}

struct Norm {
    scales: Vec<f32>,
    shifts: Vec<f32>,
}

impl Encoder {
    pub fn load(path: &Path, config: Config, pooling: Pooling) -> Result<Self, String> {
        let weights = Weights::open(path)?;
        let (width, wide) = (config.hidden_size, config.intermediate_size);
        let norm = |name: &str| -> Result<_, String> {
            let part = |part| weights.vector(&format!("{name}.LayerNorm.{part}"), width);
            Ok(Norm { scales: part("weight")?, shifts: part("bias")? })
        };
        let layer = |number| {
            let linear = |name, outputs, inputs| -> Result<_, String> {
                let name = format!("encoder.layer.{number}.{name}");
                let matrix = weights.tensor(&format!("{name}.weight"), &[outputs, inputs])?;
                Ok(Linear { matrix, inputs, bias: weights.vector(&format!("{name}.bias"), outputs)? })
            };
            Ok(Layer {
                query: linear("attention.self.query", width, width)?,
                key: linear("attention.self.key", width, width)?,
                value: linear("attention.self.value", width, width)?,
                mix: linear("attention.output.dense", width, width)?,
                attention_norm: norm(&format!("encoder.layer.{number}.attention.output"))?,
                up: linear("intermediate.dense", wide, width)?,
                down: linear("output.dense", width, wide)?,
                norm: norm(&format!("encoder.layer.{number}.output"))?,
            })
        };
        let table = |name, rows| weights.tensor(&format!("embeddings.{name}_embeddings.weight"), &[rows, width]);
        let tables = [
            table("word", config.vocab_size)?,
            table("position", config.max_position_embeddings)?,
            table("token_type", config.type_vocab_size)?,
        ];
        let layers = (0..config.num_hidden_layers).map(layer).collect::<Result<_, String>>()?;
        Ok(Self { tables, norm: norm("embeddings")?, layers, config, pooling, weights })
    }

    pub fn max_tokens(&self) -> usize {
        self.config.max_position_embeddings - self.config.first_position()
    }

    pub fn encode(&self, tokens: &[u32]) -> Vec<f32> {
        dispatch!(Level::new(), simd => self.run(simd, tokens))
    }

    /// A state has the features of the first sixteen tokens, then those of the next sixteen, and so on.
    #[inline(always)]
    fn run<S: Simd>(&self, simd: S, tokens: &[u32]) -> Vec<f32> {
        let width = self.config.hidden_size;
        let mut state = self.look_up(simd, tokens);
        self.normalize(simd, &self.norm, &mut state);
        for (number, layer) in self.layers.iter().enumerate() {
            let (keys, values) = (self.apply(simd, &layer.key, &state), self.apply(simd, &layer.value, &state));
            if self.pooling == Pooling::First && number + 1 == self.layers.len() {
                state.truncate(width);
            }
            let attended = self.attend(simd, &self.apply(simd, &layer.query, &state), &keys, &values, tokens.len());
            add(&mut state, &self.apply(simd, &layer.mix, &attended));
            self.normalize(simd, &layer.attention_norm, &mut state);
            let mut wide = self.apply(simd, &layer.up, &state);
            for feature in &mut wide {
                *feature = gelu(*feature);
            }
            add(&mut state, &self.apply(simd, &layer.down, &wide));
            self.normalize(simd, &layer.norm, &mut state);
        }
        let pooled = if self.pooling == Pooling::First { 1 } else { tokens.len() };
        let sum = |feature: usize| {
            (0..pooled).map(|token| state[token / LANES * width + feature][token % LANES]).sum::<f32>()
        };
        (0..width).map(|feature| sum(feature) / pooled as f32).collect()
    }

    #[inline(always)]
    fn look_up<S: Simd>(&self, simd: S, tokens: &[u32]) -> Vec<Lanes<S>> {
        let width = self.config.hidden_size;
        let mut state = vec![Lanes::splat(simd, 0.0); tokens.len().div_ceil(LANES) * width];
        let mut numbers = vec![0.0; width];
        for (at, token) in tokens.iter().enumerate() {
            for (table, row) in self.tables.into_iter().zip([*token as usize, self.config.first_position() + at, 0]) {
                self.weights.read(table, row * width, &mut numbers);
                for (feature, number) in state[at / LANES * width..].iter_mut().zip(&numbers) {
                    feature[at % LANES] += number;
                }
            }
        }
        state
    }

    #[inline(always)]
    fn normalize<S: Simd>(&self, simd: S, norm: &Norm, state: &mut [Lanes<S>]) {
        for features in state.chunks_exact_mut(self.config.hidden_size) {
            normalize(simd, features, &norm.scales, &norm.shifts, self.config.layer_norm_eps);
        }
    }

    /// Each block of rows is widened once, and stays in the cache while all the tokens pass.
    fn apply<S: Simd>(&self, simd: S, linear: &Linear, state: &[Lanes<S>]) -> Vec<Lanes<S>> {
        simd.vectorize(
            #[inline(always)]
            || {
                let (inputs, outputs) = (linear.inputs, linear.bias.len());
                let bias: Vec<_> = linear.bias.iter().map(|bias| Lanes::splat(simd, *bias)).collect();
                let (mut result, mut block) = (bias.repeat(state.len() / inputs), vec![0.0; BLOCK * inputs]);
                for row in (0..outputs).step_by(BLOCK) {
                    self.weights.read(linear.matrix, row * inputs, &mut block);
                    for (input, output) in state.chunks_exact(inputs).zip(result.chunks_exact_mut(outputs)) {
                        add_product(&block, input, &mut output[row..row + BLOCK]);
                    }
                }
                result
            },
        )
    }

    #[inline(always)]
    fn attend<S: Simd>(
        &self,
        simd: S,
        queries: &[Lanes<S>],
        keys: &[Lanes<S>],
        values: &[Lanes<S>],
        tokens: usize,
    ) -> Vec<Lanes<S>> {
        let (width, zero) = (self.config.hidden_size, Lanes::splat(simd, 0.0));
        let (size, padded) = (width / self.config.num_attention_heads, tokens.next_multiple_of(BLOCK));
        let (mut attended, mut scores) = (vec![zero; queries.len()], vec![zero; padded]);
        let (mut key_matrix, mut value_matrix) = (vec![0.0; padded * size], vec![0.0; size * tokens]);
        for head in (0..width).step_by(size) {
            for token in 0..tokens {
                for feature in 0..size {
                    let at = token / LANES * width + head + feature;
                    key_matrix[token * size + feature] = keys[at][token % LANES];
                    value_matrix[feature * tokens + token] = values[at][token % LANES];
                }
            }
            for (queries, attended) in queries.chunks_exact(width).zip(attended.chunks_exact_mut(width)) {
                scores.fill(zero);
                add_product(&key_matrix, &queries[head..head + size], &mut scores);
                softmax(simd, &mut scores[..tokens], (size as f32).sqrt().recip());
                add_product(&value_matrix, &scores[..tokens], &mut attended[head..head + size]);
            }
        }
        attended
    }
}

#[inline(always)]
fn add<S: Simd>(state: &mut [Lanes<S>], change: &[Lanes<S>]) {
    for (feature, change) in state.iter_mut().zip(change) {
        *feature += *change;
    }
}
