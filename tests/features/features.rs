//! What each combination of the features `derive` and `config` gives.

#[cfg(feature = "config")]
mod config;
#[cfg(feature = "derive")]
mod derive;
mod thread_pool;
