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
use crate::task::TaskTypes;
use crate::{Key, Settings, TaskKey};

impl Loaded {
    /// A JSON Schema (draft 4) for this program's `pools.toml`.
    pub fn schema(&self) -> String {
        format!("{:#}\n", schema(self))
    }
}

/// The name of the rule that an unknown pool breaks. An editor shows it to whoever misspells a
/// pool, so it reads as a message.
const UNKNOWN_POOL: &str = "an_unknown_pool_without_optional";
const UNKNOWN_TASK: &str = "an_unknown_task_type_without_optional";

const TASKS: &str = "A table for each task type that has limits of its own.";

fn schema(loaded: &Loaded) -> Value {
    let pools_key = || ("pools", "A table for each pool.".to_owned(), defined("pools"));
    let profile_key = (
        "profile",
        "Settings that apply only when their profile is selected.".to_owned(),
        json!({ "type": "object", "additionalProperties": table([pools_key()]) }),
    );
    // Matches a table that is not marked `optional`. `required` takes no pattern, so this says
    // instead that no spelling of `optional` is true.
    let untrue = json!({ "not": { "anyOf": values::boolean(&[true]) } });
    let unmarked = json!({ "patternProperties": { entire(&spellings("optional")): untrue } });

    let mut schema = table([pools_key(), profile_key]);
    // Draft 4, because later drafts count `1.000` as an integer, which the loader refuses as
    // ambiguous.
    schema["$schema"] = "http://json-schema.org/draft-04/schema#".into();
    schema["title"] = "Thread pools".into();
    schema["definitions"] = json!({ "pools": pools(loaded), "pool": pool(), "task": task(), UNKNOWN_POOL: unmarked, UNKNOWN_TASK: unmarked });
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
    let tasks = json!({ "type": "object", "additionalProperties": defined("task") });
    table(keys.chain([("tasks", TASKS.to_owned(), tasks), optional("a pool")]))
}

fn task() -> Value {
    let keys = Key::OF_TASKS.iter().filter_map(|&key| {
        let TaskKey { doc, values, default } = key.for_tasks()?;
        let description = format!("{doc} Write {values}. Default: {default}.");
        Some((key.name(), description, json!({ "anyOf": values::task_forms(key) })))
    });
    table(keys.chain([optional("a task type")]))
}

fn optional(what: &str) -> (&'static str, String, Value) {
    let description = format!("Whether this table may name {what} that the program lacks.");
    ("optional", description, json!({ "anyOf": values::boolean(&[true, false]) }))
}

/// A pool's table in which these keys have further rules.
fn narrowed<'a>(keys: impl IntoIterator<Item = (&'a str, String, Value)>) -> Value {
    let mut narrow = table(keys);
    narrow["additionalProperties"] = true.into();
    json!({ "allOf": [narrow, defined("pool")] })
}

/// The names that a pool's `tasks` may have, and the keys that its fixed keys deny them.
fn tasks(pool: &Settings, types: &TaskTypes) -> Value {
    let is_fixed = |key: &&Key| pool.task_tables().any(|table| table.fixed_at(**key).is_some());
    let denied = Key::OF_TASKS.iter().filter(is_fixed);
    let denied = denied.map(|key| (entire(&spellings(key.name())), json!({ "not": {} })));
    let rules = json!({ "patternProperties": Map::from_iter(denied) });
    let own = types.list.iter().zip(types.names.labels());
    let mut tasks = table(own.map(|(task, label)| (label, task.name.to_owned(), rules.clone())));
    for qualified in types.list.iter().map(|task| task.qualified_name()) {
        if types.names.find(&qualified).is_ok() {
            tasks["patternProperties"][entire(&spellings(&qualified))] = rules.clone();
        }
    }
    tasks["additionalProperties"] = json!({ "not": defined(UNKNOWN_TASK) });
    tasks
}

/// The rules of one pool's table and of its instances'. A fixed key may only repeat its value.
fn rules(pool: &Settings, types: &TaskTypes) -> Value {
    let fixed = Key::ALL.iter().filter_map(|&key| {
        let (origin, written) = (pool.fixed_at(key)?, template::text(pool.own_table(), key));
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
    narrowed(fixed.chain([("tasks", TASKS.to_owned(), tasks(pool, types))]))
}

fn pools(loaded: &Loaded) -> Value {
    let declared = loaded.catalog.declared().iter().zip(loaded.pools()).enumerate();
    let declared = Vec::from_iter(declared.map(|(position, (declared, pool))| {
        (declared, pool.name(), rules(pool, loaded.catalog.task_types(position)))
    }));
    let no_tasks =
        ("tasks", "A task type runs on one pool.".to_owned(), json!({ "maxProperties": 0 }));
    let every = ("*", "Settings for every pool.".to_owned(), narrowed([no_tasks]));
    let own =
        declared.iter().map(|(pool, name, rules)| (*name, pool.doc.trim().into(), rules.clone()));
    let mut pools = table(own.chain([every]));
    for (declared, name, rules) in &declared {
        let qualified = declared.qualified_name();
        let is_unique = loaded.position(&qualified).is_some();
        for name in [*name].into_iter().chain(is_unique.then_some(&*qualified)) {
            let name = spellings(name);
            pools["patternProperties"][entire(&name)] = rules.clone();
            pools["patternProperties"][format!("^{name}/")] = rules.clone();
        }
    }
    pools["additionalProperties"] =
        json!({ "allOf": [defined("pool")], "not": defined(UNKNOWN_POOL) });
    pools
}
