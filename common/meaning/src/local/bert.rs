//! BERT's encoder. The texts of a batch lie end to end, so no work goes into padding.

use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, GemmOptions};
use rten_simd::{SimdOp, SimdUnaryOp};
use rten_vecmath::{Gelu, Softmax};
use serde::Deserialize;
use tokenizers::Encoding;

use super::weights::{Checkpoint, Linear, Norm, Outcome, view};

/// Of `config.json`.
#[derive(Deserialize)]
pub struct Config {
    pub hidden_size: usize,
    pub max_position_embeddings: usize,
    hidden_act: String,
    intermediate_size: usize,
    layer_norm_eps: f32,
    num_attention_heads: usize,
    num_hidden_layers: usize,
    position_embedding_type: Option<String>,
    type_vocab_size: usize,
    vocab_size: usize,
}

pub struct Bert {
    pub width: usize,
    heads: usize,
    words: Vec<f32>,
    positions: Vec<f32>,
    sides: Vec<f32>,
    norm: Norm,
    layers: Vec<Layer>,
}

struct Layer {
    queries_keys_values: Linear,
    attended: Linear,
    attended_norm: Norm,
    widened: Linear,
    narrowed: Linear,
    narrowed_norm: Norm,
}

impl Bert {
    pub fn load(config: &Config, checkpoint: &Checkpoint<'_>) -> Outcome<Bert> {
        let (width, wide, heads) = (config.hidden_size, config.intermediate_size, config.num_attention_heads);
        let is_absolute = config.position_embedding_type.as_deref().is_none_or(|kind| kind == "absolute");
        if config.hidden_act != "gelu"
            || !is_absolute
            || [width, wide].contains(&0)
            || !width.is_multiple_of(heads)
        {
            return Err("it is a variant of BERT that is not supported".to_owned());
        }
        let norm = |name: &str| checkpoint.norm(&format!("{name}.LayerNorm"), width, config.layer_norm_eps);
        let layer = |number| {
            let name = |part: &str| format!("encoder.layer.{number}.{part}");
            let projections = ["query", "key", "value"].map(|part| name(&format!("attention.self.{part}")));
            Ok(Layer {
                queries_keys_values: checkpoint.linear(&projections, width, width)?,
                attended: checkpoint.linear(&[name("attention.output.dense")], width, width)?,
                attended_norm: norm(&name("attention.output"))?,
                widened: checkpoint.linear(&[name("intermediate.dense")], width, wide)?,
                narrowed: checkpoint.linear(&[name("output.dense")], wide, width)?,
                narrowed_norm: norm(&name("output"))?,
            })
        };
        let table =
            |name, rows| checkpoint.tensor(&format!("embeddings.{name}_embeddings.weight"), &[rows, width]);
        Ok(Bert {
            words: table("word", config.vocab_size)?,
            positions: table("position", config.max_position_embeddings)?,
            sides: table("token_type", config.type_vocab_size)?,
            norm: norm("embeddings")?,
            layers: (0..config.num_hidden_layers).map(layer).collect::<Outcome<_>>()?,
            width,
            heads,
        })
    }

    /// A row for each token of each text. No text is without tokens.
    pub fn encode(&self, texts: &[Encoding]) -> Outcome<Vec<f32>> {
        let gemm = GemmExecutor::new();
        let mut states = self.looked_up(texts).ok_or("its tokenizer does not fit its weights")?;
        self.norm.apply(&mut states);
        let (mut projected, mut attended, mut wide) = (Vec::new(), vec![0.0; states.len()], Vec::new());
        for layer in &self.layers {
            layer.queries_keys_values.apply(&gemm, &states, &mut projected)?;
            let mut start = 0;
            for text in texts {
                let end = start + text.len() * self.width;
                self.attend(&gemm, &projected[3 * start..3 * end], &mut attended[start..end])?;
                start = end;
            }
            layer.attended.add_to(&gemm, &attended, &mut states)?;
            layer.attended_norm.apply(&mut states);
            layer.widened.apply(&gemm, &states, &mut wide)?;
            Gelu {}.map_mut(&mut wide);
            layer.narrowed.add_to(&gemm, &wide, &mut states)?;
            layer.narrowed_norm.apply(&mut states);
        }
        Ok(states)
    }

    fn looked_up(&self, texts: &[Encoding]) -> Option<Vec<f32>> {
        let mut states = Vec::new();
        for text in texts {
            for (position, (word, side)) in text.get_ids().iter().zip(text.get_type_ids()).enumerate() {
                let [word, position, side] = [
                    (&self.words, *word as usize),
                    (&self.positions, position),
                    (&self.sides, *side as usize),
                ]
                .map(|(table, row)| table.chunks_exact(self.width).nth(row));
                states.extend(word?.iter().zip(position?).zip(side?).map(|((a, b), c)| a + b + c));
            }
        }
        Some(states)
    }

    /// For one text. A row of `projected` is a token's queries, keys and values.
    fn attend(&self, gemm: &GemmExecutor, projected: &[f32], attended: &mut [f32]) -> Outcome<()> {
        let (tokens, size, stride) = (attended.len() / self.width, self.width / self.heads, 3 * self.width);
        let (mut weights, mut mixed) = (vec![0.0; tokens * tokens], vec![0.0; tokens * size]);
        let scaled = GemmOptions { alpha: (size as f32).sqrt().recip(), ..GemmOptions::default() };
        for head in (0..self.width).step_by(size) {
            let queries = GemmInputA::Unpacked(view(&projected[head..], [tokens, size], [stride, 1])?);
            let keys =
                GemmInputB::Unpacked(view(&projected[self.width + head..], [size, tokens], [1, stride])?);
            gemm.gemm(&mut weights, queries, keys, scaled.clone()).map_err(|error| error.to_string())?;
            for row in weights.chunks_exact_mut(tokens) {
                Softmax::new_mut(row).dispatch();
            }
            let shares = GemmInputA::Unpacked(view(&weights, [tokens, tokens], [tokens, 1])?);
            let values =
                GemmInputB::Unpacked(view(&projected[2 * self.width + head..], [tokens, size], [stride, 1])?);
            gemm.gemm(&mut mixed, shares, values, GemmOptions::default())
                .map_err(|error| error.to_string())?;
            for (row, own) in attended.chunks_exact_mut(self.width).zip(mixed.chunks_exact(size)) {
                row[head..head + size].copy_from_slice(own);
            }
        }
        Ok(())
    }
}
