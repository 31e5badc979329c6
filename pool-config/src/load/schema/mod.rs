//! A JSON Schema for `pools.toml`.
//!
//! Each name appears twice. Its canonical spelling has only a description, for an editor to offer.
//! The pattern of all its spellings has the rules, so that a mistake is reported once.

mod pattern;
mod values;

use serde_json::{Map, Value, json};

use self::pattern::{entire, spellings};
use super::serialize::Scalar;
use super::{Loaded, template};
use crate::{Key, Settings};

impl Loaded {
    /// A JSON Schema (draft 4) for this program's `pools.toml`.
    pub fn schema(&self) -> String {
        format!("{:#}\n", schema(self))
    }
}

/// An editor shows this name to whoever misspells a pool.
const UNKNOWN_POOL: &str = "an_unknown_pool_without_optional";

fn schema(loaded: &Loaded) -> Value {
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
        json!({ "pools": pools(loaded), "pool": pool(), UNKNOWN_POOL: unmarked });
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

/// The rules of one pool's table and of its instances'. A fixed key may only repeat its value.
fn rules(pool: &Settings) -> Value {
    let fixed = Key::ALL.iter().filter_map(|&key| {
        let (origin, written) = (pool.fixed_at(key)?, template::text(pool, key));
        let description = format!("This is fixed at {origin}: the code depends on `{written}`.");
        let mut values = Vec::new();
        for text in [written, pool.spec().text(key)] {
            let forms = [json!(Scalar::new(text.clone())), json!(text)];
            forms
                .into_iter()
                .for_each(|form| values.extend((!values.contains(&form)).then_some(form)));
        }
        Some((key.name(), description, json!({ "enum": values })))
    });
    let fixed = Vec::from_iter(fixed);
    if fixed.is_empty() {
        return defined("pool");
    }
    let mut fixed = table(fixed);
    fixed["additionalProperties"] = true.into();
    json!({ "allOf": [fixed, defined("pool")] })
}

fn pools(loaded: &Loaded) -> Value {
    let declared = || loaded.catalog.declared().iter().zip(loaded.pools());
    let every = ("*", "Settings for every pool.".to_owned(), defined("pool"));
    let own =
        declared().map(|(declared, pool)| (pool.name(), declared.doc.trim().into(), rules(pool)));
    let mut pools = table(own.chain([every]));
    for (declared, pool) in declared() {
        let qualified = declared.qualified_name();
        let is_unique = loaded.position(&qualified).is_some();
        for name in [pool.name()].into_iter().chain(is_unique.then_some(&*qualified)) {
            let name = spellings(name);
            pools["patternProperties"][entire(&name)] = rules(pool);
            pools["patternProperties"][format!("^{name}/")] = rules(pool);
        }
    }
    pools["additionalProperties"] =
        json!({ "allOf": [defined("pool")], "not": defined(UNKNOWN_POOL) });
    pools
}
