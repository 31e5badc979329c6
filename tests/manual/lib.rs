//! Each page is the documentation of a module, so `cargo test` runs its Rust snippets.

#![cfg(any(test, doctest))]

#[cfg(test)]
mod links;
#[cfg(test)]
mod tables;
#[cfg(test)]
mod warnings;

#[doc = include_str!("../../README.md")]
mod readme {}

#[doc = include_str!("../../docs/architecture.md")]
mod architecture {}

#[doc = include_str!("../../docs/batches.md")]
mod batches {}

#[doc = include_str!("../../docs/coming-from-java.md")]
mod coming_from_java {}

#[doc = include_str!("../../docs/configuration.md")]
mod configuration {}

#[doc = include_str!("../../docs/console.md")]
mod console {}

#[doc = include_str!("../../docs/control.md")]
mod control {}

#[doc = include_str!("../../docs/limits.md")]
mod limits {}

#[doc = include_str!("../../docs/operating.md")]
mod operating {}

#[doc = include_str!("../../docs/recipes.md")]
mod recipes {}

#[doc = include_str!("../../docs/sizing.md")]
mod sizing {}

#[doc = include_str!("../../docs/tasks.md")]
mod tasks {}

#[doc = include_str!("../../docs/worker-state.md")]
mod worker_state {}
