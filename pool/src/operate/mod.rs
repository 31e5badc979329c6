//! What an operator sees of the pools. It samples them from outside, and adds nothing to a submit.

mod listing;
mod query;
mod table;

pub use self::query::Query;
