//! Conditional formats that set a number format, such as tonnes above 1,000 kg. Only a rule that compares the cell
//! with fixed numbers is applied, since any other needs a calculation.

use std::collections::HashMap;
use std::rc::Rc;

use crate::office::number_format::NumberFormat;
use crate::office::sheets::address::{Address, Area};
use crate::office::sheets::stream::Item;

/// Each number in the sheet is tried against each area.
const MAX_AREAS: usize = 256;

#[derive(Default)]
pub struct Conditions {
    rules: Vec<Rule>,
    area_count: usize,
    pub has_unapplied: bool,
    /// The areas of the rules that are being read.
    areas: String,
    open: Option<Rule>,
}

struct Rule {
    areas: Vec<Area>,
    /// The lowest wins.
    priority: i64,
    /// Empty in a rule of another kind.
    operator: String,
    bounds: Vec<f64>,
    format: Rc<NumberFormat>,
}

impl Rule {
    /// None if the rule is no comparison with numbers.
    fn holds(&self, value: f64) -> Option<bool> {
        Some(match (self.operator.as_str(), &self.bounds[..]) {
            ("lessThan", &[bound]) => value < bound,
            ("lessThanOrEqual", &[bound]) => value <= bound,
            ("equal", &[bound]) => value == bound,
            ("notEqual", &[bound]) => value != bound,
            ("greaterThanOrEqual", &[bound]) => value >= bound,
            ("greaterThan", &[bound]) => value > bound,
            ("between", &[one, other]) => (one.min(other)..=one.max(other)).contains(&value),
            ("notBetween", &[one, other]) => !(one.min(other)..=one.max(other)).contains(&value),
            _ => return None,
        })
    }
}

impl Conditions {
    /// `formats` are the number formats of the differential formats, by their indexes.
    pub fn read(&mut self, item: &Item, formats: &HashMap<u32, Rc<NumberFormat>>) {
        match item {
            Item::Open("conditionalFormatting", tag) => self.areas = tag.text("sqref").unwrap_or_default(),
            Item::Open("cfRule", tag) => {
                let is_comparison = tag.text("type").as_deref() == Some("cellIs");
                self.open = tag.number("dxfId").and_then(|id| formats.get(&id)).map(|format| Rule {
                    areas: self.areas.split_whitespace().filter_map(Area::parse).collect(),
                    priority: tag.number("priority").unwrap_or(0),
                    operator: tag.text("operator").filter(|_| is_comparison).unwrap_or_default(),
                    bounds: Vec::new(),
                    format: format.clone(),
                });
            }
            Item::Close("formula", bound) => {
                if let Some(rule) = &mut self.open {
                    rule.bounds.extend(bound.trim().parse::<f64>());
                }
            }
            // A rule in an extension holds its format itself.
            Item::Open("numFmt", _) => self.has_unapplied = true,
            Item::Close("cfRule", _) => {
                let Some(rule) = self.open.take() else { return };
                self.area_count += rule.areas.len();
                if rule.holds(0.0).is_some() && !rule.areas.is_empty() && self.area_count <= MAX_AREAS {
                    self.rules.push(rule);
                } else {
                    self.has_unapplied = true;
                }
            }
            _ => {}
        }
    }

    pub fn is_empty(&self) -> bool {
        self.rules.is_empty()
    }

    pub fn format(&self, address: Address, value: f64) -> Option<&Rc<NumberFormat>> {
        let applies = |rule: &&Rule| {
            rule.holds(value) == Some(true) && rule.areas.iter().any(|area| area.contains(address))
        };
        self.rules.iter().filter(applies).min_by_key(|rule| rule.priority).map(|rule| &rule.format)
    }
}
