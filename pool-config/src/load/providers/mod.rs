//! Our sources that are figment providers. All their values are in figment's default profile, so
//! the order of the merges alone decides which wins.

mod overrides;
mod syntax;
mod toml_file;
mod variables;

pub use self::overrides::Overrides;
pub(super) use self::syntax::Position;
pub use self::toml_file::TomlFile;
pub use self::variables::Variables;
use crate::Problem;
use crate::error::MAX_SHOWN;

/// The first problems, as one error that iterates over them in order.
fn figment_error(problems: &[Problem]) -> figment::Error {
    let errors = problems.iter().take(MAX_SHOWN).map(|problem| problem.to_string().into());
    errors.rev().reduce(figment::Error::chain).expect("a problem")
}
