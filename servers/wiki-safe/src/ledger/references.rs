//! The references that one tenant may still read.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Grant, Offer};

/// The oldest references give way past this. It is all that one window can issue at the ceilings.
const MAX_REFERENCES: usize = 2000;

/// In the order of issue. A ring never grows or rehashes, and searching it takes microseconds.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct References(VecDeque<Issued>);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Issued {
    digest: String,
    grant: Grant,
    /// In epoch milliseconds.
    expires: u64,
}

/// What is kept of a reference, so that neither a look at the ledger nor the time of a lookup yields one.
pub fn digest(reference: &str) -> String {
    hex::encode(Sha256::digest(reference))
}

impl References {
    pub fn issue(&mut self, offers: &[Offer], expires: u64, now: u64) {
        while self.0.front().is_some_and(|oldest| oldest.expires <= now) {
            self.0.pop_front();
        }
        for offer in offers {
            if self.0.len() >= MAX_REFERENCES {
                self.0.pop_front();
            }
            self.0.push_back(Issued {
                digest: digest(&offer.reference),
                grant: offer.grant.clone(),
                expires,
            });
        }
    }

    pub fn take(&mut self, digest: &str, now: u64) -> Option<Grant> {
        let issued = self.0.remove(self.0.iter().rposition(|issued| issued.digest == digest)?)?;
        (now < issued.expires).then_some(issued.grant)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
