//! What holds for any sequence of operations, and wherever a fault strikes.
//!
//! `PROPERTIES_SEEDS` says how many random sequences each test tries, for a longer search.

mod broadcasts;
mod contract;
mod eviction;
mod faults;
mod features;
mod line;
mod pipes;
mod sequences;
mod subject;

fn seeds(default: u64) -> std::ops::Range<u64> {
    0..std::env::var("PROPERTIES_SEEDS").map_or(default, |text| text.parse().unwrap())
}
