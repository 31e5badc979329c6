//! What a service builds on the engine, tested through the public interface.

mod ambient;
mod batches;
mod cancel;
mod context;
mod expiry;
mod fairness;
mod feeding;
mod front;
mod futures;
mod hooks;
mod interplay;
mod invoke;
mod nesting;
mod periodic;
mod priority;
mod probes;
mod runners;
mod runtimes;
mod shutdown;
mod spans;
#[cfg(target_os = "linux")]
mod timer_thread;
mod timers;
