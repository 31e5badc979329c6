//! An application's own figment, as a tree.

use figment::Figment;
use figment::value::Value;

use super::serialize::Scalar;
use super::tree::{Entry, Node};
use crate::escape::Escaped;
use crate::name::fold;
use crate::{Origin, Problem};

/// The length of `profile.NAME.pools.POOL.KEY`, below which nothing is a setting.
const MAX_DEPTH: usize = 5;

/// The `pools` table and each profile's. Everything else in the figment is the application's.
pub(super) fn read(figment: &Figment, origin: &Origin) -> Result<Vec<Entry>, Vec<Problem>> {
    let root = figment.find_value("").map_err(|errors| {
        let problem = |error: figment::Error| Problem::at(origin, Escaped(&error.to_string()));
        errors.into_iter().map(problem).collect::<Vec<_>>()
    })?;
    Ok(entries(figment, &root, &[]))
}

fn entries(figment: &Figment, table: &Value, path: &[&str]) -> Vec<Entry> {
    let entry = |(name, value): (&String, &Value)| {
        let path = [path, &[name]].concat();
        is_ours(&path, value).then(|| Entry {
            name: name.clone(),
            origin: origin(figment, value, &path),
            node: match value {
                Value::Dict(..) => Node::Table(entries(figment, value, &path)),
                Value::Array(..) => Node::List,
                _ => Node::Text(
                    value.deserialize::<Scalar>().map_or(String::new(), |s| s.to_string()),
                ),
            },
        })
    };
    table.as_dict().into_iter().flatten().filter_map(entry).collect()
}

fn is_ours(path: &[&str], value: &Value) -> bool {
    let is_table = value.as_dict().is_some();
    match path {
        _ if path.len() > MAX_DEPTH || value.to_empty().is_some() => false,
        [first, ..] if fold(first) == "pools" => true,
        [first] | [first, _] => fold(first) == "profile" && is_table,
        [_, _, third, ..] => fold(third) == "pools",
        [] => false,
    }
}

/// A figment knows which provider gave a value, and not on which line.
fn origin(figment: &Figment, value: &Value, path: &[&str]) -> Origin {
    let provider = match figment.get_metadata(value.tag()) {
        Some(figment::Metadata { source: Some(source), .. }) => source.to_string(),
        Some(metadata) => metadata.name.to_string(),
        None => "figment".to_owned(),
    };
    Origin::named(format!("{} in {provider}", path.join(".")))
}
