//! `evidencegate`: cheap checks that a model has looked before it changes or claims something.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::Strictness;
use crate::history::History;
use crate::job::Job;
use crate::tools::{Done, Order};

const MAX_NAMED: usize = 5;

pub struct Evidence {
    /// `None` with the gate off.
    strictness: Option<Strictness>,
    seen: HashSet<String>,
    has_looked: bool,
    has_held_a_change: bool,
    has_doubted: bool,
}

/// Addresses, and numbers of two digits or more.
fn particulars(text: &str) -> impl Iterator<Item = String> {
    static PATTERN: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r#"https?://[^\s"'<>()\[\]\\`*]+|[0-9][0-9,.]*[0-9]"#).ok());
    let found = PATTERN.iter().flat_map(|pattern| pattern.find_iter(text));
    found.map(|found| found.as_str().trim_end_matches(['.', ',', '/']).replace(',', ""))
}

impl Evidence {
    pub fn new(job: &Job, history: &History, has_tools: bool) -> Evidence {
        let strictness = job.choice().has_gate.then_some(job.agent.options.cost.evidencegatestrictness);
        let mut evidence = Evidence {
            strictness,
            seen: HashSet::new(),
            has_looked: !has_tools,
            has_held_a_change: false,
            has_doubted: false,
        };
        job.agent
            .persona
            .grounds()
            .iter()
            .map(String::as_str)
            .chain(history.given())
            .for_each(|text| evidence.see(text));
        evidence
    }

    fn see(&mut self, text: &str) {
        if self.strictness.is_some() {
            // In JSON, `12,34` is two numbers.
            self.seen.extend(particulars(text).chain(particulars(&text.replace(',', " "))));
        }
    }

    pub fn note(&mut self, done: &[Done]) {
        self.has_looked |= done.iter().any(|done| done.is_evidence);
        done.iter().for_each(|done| self.see(&done.result.text));
    }

    /// Once, since a goal may need no reading, and its only tool may both read and write.
    pub fn review(&mut self, orders: &mut [Order]) {
        if self.strictness >= Some(Strictness::Medium) && !self.has_looked && !self.has_held_a_change {
            for order in orders.iter_mut().filter(|order| order.may_destroy()) {
                self.has_held_a_change = true;
                order.refuse(
                    "The evidence gate held this call. Look at what it would change, and then make it again."
                        .to_owned(),
                );
            }
        }
    }

    pub fn doubt(&mut self, answer: &str) -> Option<String> {
        let strictness =
            self.strictness.filter(|strictness| *strictness == Strictness::High || !self.has_doubted)?;
        let unseen: Vec<_> = particulars(answer)
            .filter(|own| strictness > Strictness::Low && !self.seen.contains(own))
            .take(MAX_NAMED)
            .collect();
        let doubt = match &unseen[..] {
            _ if !self.has_looked => {
                "The answer rests on no evidence from a tool. Check it first.".to_owned()
            }
            [] => return None,
            _ => format!(
                "There is no evidence for {} in any result. Check that, or leave it out.",
                unseen.join(", ")
            ),
        };
        self.has_doubted = true;
        Some(doubt)
    }
}
