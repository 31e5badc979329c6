//! The engine, tested through its public interface. Settings read core/max/queue.

mod admission;
mod deadlock;
mod draining;
mod expiry;
mod fixtures;
mod hooks;
mod jdk;
mod policies;
mod process;
mod reconfigure;
mod shutdown;
mod spawning;
