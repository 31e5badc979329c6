//! The configuration's promises, tested through its public interface.

mod auto;
mod changes;
mod controls;
mod environment;
mod files;
mod fixed;
mod fixtures;
mod generated;
mod instances;
mod layers;
mod limits;
mod names;
#[cfg(unix)]
mod pipes;
mod properties;
mod providers;
mod schema;
mod task_types;
mod values;
