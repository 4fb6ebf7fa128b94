//! AWS and its compatibles: who we are there, signed requests, and buckets.

mod account;
mod bucket;
mod trusting;

pub use account::{Account, AccountOptions};
pub use bucket::Bucket;
pub use trusting::TrustingClient;
