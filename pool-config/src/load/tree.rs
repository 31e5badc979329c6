//! What TOML, a figment and overrides have in common: nested tables of text, with origins.

use crate::Origin;

#[derive(Debug)]
pub(super) struct Entry {
    pub(super) name: String,
    pub(super) origin: Origin,
    pub(super) node: Node,
}

#[derive(Debug)]
pub(super) enum Node {
    /// A string, a number or a boolean. The key's parser decides what it means.
    Text(String),
    Table(Vec<Entry>),
    List,
}
