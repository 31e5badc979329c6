//! A line of input, which travels with its event until that is stored.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

#[derive(Deserialize, Serialize)]
pub(crate) struct Line {
    /// A file's path, or `stdin`.
    pub(crate) source: Arc<str>,
    /// From 1, within the source.
    pub(crate) number: u64,
    pub(crate) text: Arc<str>,
    /// Its place among all the lines of this run.
    #[serde(skip)]
    pub(crate) order: u64,
}
