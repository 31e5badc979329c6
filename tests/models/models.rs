//! The real engine under loom, through its public interface. Settings read core/max/queue.
//!
//! ```text
//! RUSTFLAGS="--cfg pooltask_loom" cargo test -p models --profile models
//! ```
//!
//! A model sets a pool up along one schedule, and then tries the schedules of a race. A lost wake-up
//! or a stranded task shows as a deadlock, since no sleep ends unless the model moves the clock.

#![cfg(pooltask_loom)]

mod admission;
mod batches;
mod blocking;
mod broadcast;
mod handles;
mod keys;
mod limits;
mod line;
mod pipes;
mod removal;
mod scopes;
mod shutdown;
mod stage;
mod threads;
mod weights;
