//! Runs the real binary, and reads its databases and files.

mod input;
mod ledger;
#[cfg(target_os = "linux")]
mod memory;
mod operating;
#[cfg(target_os = "linux")]
mod rotation;
mod run;
mod site;
mod stopping;
mod storing;
