//! A JSON Schema for `pools.toml`.
//!
//! Each name appears twice. Its canonical spelling has only a description, for an editor to offer.
//! The pattern of all its spellings has the rules, so that a mistake is reported once.

mod pattern;
mod values;

use serde_json::{Map, Value, json};

use self::pattern::{entire, spellings};
use super::catalog::Catalog;
use super::{Declared, Loaded};
use crate::Key;

impl Loaded {
    /// A JSON Schema (draft 4) for this program's `pools.toml`.
    pub fn schema(&self) -> String {
        format!("{:#}\n", schema(&self.catalog))
    }
}

/// An editor shows this name to whoever misspells a pool.
const UNKNOWN_POOL: &str = "an_unknown_pool_without_optional";

fn schema(catalog: &Catalog) -> Value {
    let pools_key = || ("pools", "A table for each pool.".to_owned(), defined("pools"));
    let profile_key = (
        "profile",
        "Settings that apply only when their profile is selected.".to_owned(),
        json!({ "type": "object", "additionalProperties": table([pools_key()]) }),
    );
    // `required` takes no pattern, so this says that every spelling of the mark is untrue.
    let untrue = json!({ "not": { "anyOf": values::boolean(&[true]) } });
    let unmarked = json!({ "patternProperties": { entire(&spellings("optional")): untrue } });

    let mut schema = table([pools_key(), profile_key]);
    // Later drafts count `1.000` as an integer, and the loader refuses it as ambiguous.
    schema["$schema"] = "http://json-schema.org/draft-04/schema#".into();
    schema["title"] = "Thread pools".into();
    schema["definitions"] =
        json!({ "pools": pools(catalog), "pool": pool(), UNKNOWN_POOL: unmarked });
    schema
}

fn defined(name: &str) -> Value {
    json!({ "$ref": format!("#/definitions/{name}") })
}

/// A table that has only these keys, each given as its name, its description and its rules.
fn table<'a>(keys: impl IntoIterator<Item = (&'a str, String, Value)>) -> Value {
    let (mut canonical, mut patterns) = (Map::new(), Map::new());
    for (name, description, rules) in keys {
        canonical.insert(name.to_owned(), json!({ "description": description }));
        patterns.insert(entire(&spellings(name)), rules);
    }
    json!({
        "type": "object",
        "properties": canonical,
        "patternProperties": patterns,
        "additionalProperties": false,
    })
}

fn pool() -> Value {
    let keys = Key::ALL.iter().map(|&key| {
        let (doc, values, default) = (key.doc(), key.values(), key.default_value());
        let description = format!("{doc} Write {values}. Default: {default}.");
        (key.name(), description, json!({ "anyOf": values::forms(key) }))
    });
    let optional = (
        "optional",
        "Whether this table may name a pool that the program lacks.".to_owned(),
        json!({ "anyOf": values::boolean(&[true, false]) }),
    );
    table(keys.chain([optional]))
}

fn pools(catalog: &Catalog) -> Value {
    let declared = catalog.declared().iter().enumerate();
    let labels = declared.map(|(index, pool)| (catalog.label(index), pool.doc.trim()));
    let labels = labels.chain([("*", "Settings for every pool.")]);
    let mut pools = table(labels.map(|(label, doc)| (label, doc.to_owned(), defined("pool"))));
    for name in catalog.declared().iter().map(Declared::qualified_name) {
        if catalog.find(&name).is_ok() {
            pools["patternProperties"][entire(&spellings(&name))] = defined("pool");
        }
    }
    pools["additionalProperties"] =
        json!({ "allOf": [defined("pool")], "not": defined(UNKNOWN_POOL) });
    pools
}
