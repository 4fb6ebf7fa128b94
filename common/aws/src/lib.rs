//! AWS and its compatibles: who we are there, signed requests, and buckets.

mod account;
mod bucket;
mod sdk_client;

pub use account::{Account, AccountOptions, DEFAULT_REGION};
pub use bucket::Bucket;
pub use sdk_client::SdkClient;
