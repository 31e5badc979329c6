//! Limits inside a pool: pauses, rates, keys, task types, retries, and cancels that reach fanned-out work.

mod awaits;
mod batches;
mod endings;
mod fan_out;
mod fixtures;
mod growth;
mod joins;
mod keys;
mod pause;
mod rate;
mod retry;
mod types;
