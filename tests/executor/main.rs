//! What a service builds on the engine, tested through the public interface.

mod ambient;
mod batches;
mod broadcast;
mod cancel;
mod context;
mod crowds;
mod dropped;
mod expiry;
mod fairness;
mod feeding;
mod follow_ups;
mod front;
mod futures;
mod hooks;
mod interplay;
mod invoke;
mod nesting;
mod order;
mod per_worker;
mod periodic;
mod pipes;
mod priority;
mod probes;
mod run_timeout;
mod runners;
mod runs;
mod runtimes;
mod scopes;
mod shutdown;
mod spans;
#[cfg(target_os = "linux")]
mod timer_thread;
mod timers;
mod weights;
