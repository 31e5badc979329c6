//! A JSON Schema for `pools.toml`.

use std::time::Duration;

use serde_json::{Map, Value, json};

use super::Loaded;
use super::catalog::Catalog;
use crate::grammar::{self, Syntax};
use crate::units::MIN_STACK_BYTES;
use crate::{Grow, Key, MAX_THREADS, MAX_VALUE_BYTES, Queue, Reject, keys};

/// The tokens of a count. A regular expression cannot check their order; loading does.
const COUNT: &str = "([0-9_.+*/(), -]|cpus|min|max)+";
const DURATION: &str = "(0|([0-9][0-9_.]* ?[a-zµ]+ ?)+)";

impl Loaded {
    /// A JSON Schema (draft 7) for this program's `pools.toml`, in the canonical spellings.
    pub fn schema(&self) -> String {
        format!("{:#}\n", schema(&self.catalog))
    }
}

fn schema(catalog: &Catalog) -> Value {
    let pool = json!({ "$ref": "#/definitions/pool" });
    let pools = json!({ "$ref": "#/definitions/pools" });
    let described = |doc: &str| json!({ "description": doc.trim(), "allOf": [pool] });

    let mut tables = Map::from_iter([("*".to_owned(), described("Settings for every pool."))]);
    for (index, declared) in catalog.declared().iter().enumerate() {
        tables.insert(catalog.label(index).to_owned(), described(declared.doc));
    }
    let mut keys =
        Map::from_iter(Key::ALL.iter().map(|&key| (key.name().to_owned(), property(key))));
    let optional = "Whether this table may name a pool that the program lacks.";
    keys.insert("optional".to_owned(), json!({ "description": optional, "type": "boolean" }));

    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Thread pools",
        "type": "object",
        "properties": {
            "pools": pools,
            "profile": {
                "description": "Settings that apply only when their profile is selected.",
                "type": "object",
                "additionalProperties": closed(json!({ "pools": pools })),
            },
        },
        "additionalProperties": false,
        "definitions": {
            "pool": closed(keys.into()),
            "pools": {
                "type": "object",
                "properties": tables,
                "additionalProperties": {
                    "allOf": [pool],
                    "required": ["optional"],
                    "properties": { "optional": { "const": true } },
                },
            },
        },
    })
}

fn closed(properties: Value) -> Value {
    json!({ "type": "object", "properties": properties, "additionalProperties": false })
}

fn property(key: Key) -> Value {
    macro_rules! forms_of_key {
        ($(#[$doc:meta] $key:ident $name:ident { syntax: $syntax:ty, $($rest:tt)* })*) => {
            match key {
                $(Key::$key => <$syntax>::forms(),)*
            }
        };
    }
    let forms = keys!(forms_of_key);
    let (doc, values, default) = (key.doc(), key.values(), key.default_value());
    json!({ "description": format!("{doc} Write {values}. Default: {default}."), "anyOf": forms })
}

fn words(words: &[&str]) -> Value {
    json!({ "enum": words })
}

fn matching(pattern: &str) -> Value {
    json!({ "type": "string", "pattern": format!("^{pattern}$"), "maxLength": MAX_VALUE_BYTES })
}

/// What a kind of value looks like in a file.
trait Schema: Syntax {
    /// Schemas of which a value must match one.
    fn forms() -> Vec<Value>;
}

impl<S: Schema> Schema for Option<S> {
    fn forms() -> Vec<Value> {
        [vec![words(&[S::NONE])], S::forms()].concat()
    }
}

impl<const LEAST: usize> Schema for grammar::Threads<LEAST> {
    fn forms() -> Vec<Value> {
        vec![
            json!({ "type": "integer", "minimum": LEAST, "maximum": MAX_THREADS }),
            matching(COUNT),
        ]
    }
}

impl Schema for Queue {
    fn forms() -> Vec<Value> {
        vec![
            words(&["bounded(1024)", "unbounded", "handoff", "priority(unbounded)"]),
            matching(&format!(r"(bounded|priority)\({COUNT}\)")),
        ]
    }
}

impl Schema for Reject {
    fn forms() -> Vec<Value> {
        vec![
            words(&["abort", "caller_runs", "discard", "discard_oldest", "block"]),
            matching(&format!(r"block\({DURATION}\)")),
        ]
    }
}

impl Schema for Grow {
    fn forms() -> Vec<Value> {
        vec![words(&["queue_first", "eager"])]
    }
}

impl Schema for bool {
    fn forms() -> Vec<Value> {
        vec![json!({ "type": "boolean" })]
    }
}

impl Schema for Duration {
    fn forms() -> Vec<Value> {
        vec![matching(DURATION)]
    }
}

impl Schema for grammar::QueueTimeout {
    fn forms() -> Vec<Value> {
        Duration::forms()
    }
}

impl Schema for grammar::StackSize {
    fn forms() -> Vec<Value> {
        vec![
            matching("[0-9][0-9_.]* ?([kKMGT]i?)?B?"),
            json!({ "type": "integer", "minimum": MIN_STACK_BYTES }),
        ]
    }
}

impl Schema for grammar::Label {
    fn forms() -> Vec<Value> {
        vec![matching(".+"), json!({ "type": ["integer", "boolean"] })]
    }
}
