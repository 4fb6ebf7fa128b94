//! What tells one model's vectors from another's, and puts their cosines on one scale.

use std::sync::Arc;

use crate::store::Quantised;

pub const MAX_WIDTH: usize = 8192;

/// Texts with nothing in common. The first one's vector is stored with all others, so it must never change.
pub const PROBES: [&str; 12] = [
    "A heron stood in the shallow water until the mist had lifted.",
    "Knead the dough for ten minutes, and leave it under a damp cloth.",
    "The second violins enter two bars after the oboe.",
    "Basalt forms columns where lava cools slowly.",
    "The goalkeeper was sent off shortly before half-time.",
    "Tenants must give notice in writing by the end of the month.",
    "The abbey was dissolved in the sixteenth century.",
    "A prime number has exactly two divisors.",
    "Passengers for the ferry should board at the north pier.",
    "Wool shrinks if it is washed hot.",
    "Quarterly sales of garden furniture were flat.",
    "The lens cap is in the side pocket of the rucksack.",
];
/// As a squared distance. Rounding and batching move a vector less, and another model far more.
const SAME_MODEL: f32 = 0.02;

pub struct Space {
    /// Of the model and its settings, and fit for a file's name.
    pub name: String,
    /// Of the first probe. A service may put another model behind an old name.
    pub anchor: Vec<f32>,
    /// The mean of the probes.
    unrelated: Vec<f32>,
}

/// A query's vector.
pub struct Question {
    pub(crate) space: Arc<Space>,
    pub(crate) vector: Vec<f32>,
    pub(crate) quantised: Quantised,
    /// Its cosine with texts that have nothing to do with it: near 0 for some models, and near 0.75 for others.
    baseline: f32,
}

impl Space {
    /// `settings` is whatever else decides the vectors.
    pub fn new(model: &str, settings: &str, probes: &[Vec<f32>]) -> Space {
        let short = model.rsplit(['/', '\\']).next().unwrap_or(model).chars().take(40);
        let short: String =
            short.map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' }).collect();
        let mean = |at| probes.iter().map(|probe: &Vec<f32>| probe[at]).sum::<f32>() / probes.len() as f32;
        Space {
            name: format!("{short}-{:08x}", xxhash_rust::xxh3::xxh3_64(settings.as_bytes()) as u32),
            anchor: probes[0].clone(),
            unrelated: (0..probes[0].len()).map(mean).collect(),
        }
    }

    pub fn width(&self) -> usize {
        self.anchor.len()
    }

    pub fn is(&self, other: &Space) -> bool {
        self.name == other.name && self.has_anchor(&other.anchor)
    }

    pub fn has_anchor(&self, anchor: &[f32]) -> bool {
        let distance: f32 = self.anchor.iter().zip(anchor).map(|(a, b)| (a - b).powi(2)).sum();
        anchor.len() == self.width() && distance < SAME_MODEL
    }
}

impl Question {
    pub(crate) fn new(space: Arc<Space>, vector: Vec<f32>) -> Question {
        let baseline = vector.iter().zip(&space.unrelated).map(|(a, b)| a * b).sum::<f32>().min(0.95);
        Question { quantised: Quantised::of(&vector), space, vector, baseline }
    }

    /// 0 for an unrelated text and 1 for the same one, whatever the model.
    pub(crate) fn closeness(&self, cosine: f32) -> f32 {
        ((cosine - self.baseline) / (1.0 - self.baseline)).clamp(0.0, 1.0)
    }
}

/// A vector of zeros stays one.
pub fn normalise(vector: &mut [f32]) {
    let length = vector.iter().map(|value| value * value).sum::<f32>().sqrt().max(f32::MIN_POSITIVE);
    vector.iter_mut().for_each(|value| *value /= length);
}
