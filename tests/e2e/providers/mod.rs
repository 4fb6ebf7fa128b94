//! The agent against each model provider's behaviour.
//!
//! A provider's file holds its mock and its tests. A mock refuses what the provider's library, source or bug
//! reports say that it refuses, with the same status and body. `script` is what the model behind a mock does,
//! and `goals` has the runs that several providers share.

mod anthropic;
mod azure;
mod bedrock;
mod chat_completions;
mod claude;
mod compatible;
mod gemini;
mod goals;
mod libraries;
mod mock;
mod ollama;
mod openai;
mod openrouter;
mod real_ollama;
mod responses;
mod script;
