//! What holds for any sequence of operations, and wherever a fault strikes.

mod contract;
mod eviction;
mod faults;
mod line;
mod sequences;
mod subject;
