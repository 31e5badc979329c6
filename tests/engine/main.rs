//! The engine, tested through its public interface. Settings read core/max/queue.

mod admission;
mod deadlock;
mod draining;
mod endings;
mod errors;
mod eviction;
mod exiting;
mod expiry;
mod fixtures;
mod handler;
mod handles;
mod hooks;
mod jdk;
mod logging;
mod panics;
mod payloads;
mod policies;
mod process;
mod reconfigure;
mod reentry;
#[cfg(target_os = "linux")]
mod refused_helpers;
#[cfg(target_os = "linux")]
mod scheduling;
mod shutdown;
mod sizing;
mod spawning;
mod stacks;
mod subscribers;
mod waiting;
