//! A JSON Schema for `pools.toml`.

use serde_json::{Map, Value, json};

use super::catalog::Catalog;
use crate::{Key, MAX_THREADS, MAX_VALUE_BYTES};

/// The tokens of a count. A regular expression cannot check their order; loading does.
const COUNT: &str = "([0-9_.+*/(), -]|cpus|min|max)+";
const DURATION: &str = "(0|([0-9][0-9_.]* ?[a-zµ]+ ?)+)";

pub(super) fn of(catalog: &Catalog) -> Value {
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
    let words = |words: &[&str]| json!({ "enum": words });
    let text = |pattern: &str| json!({ "type": "string", "pattern": format!("^{pattern}$"), "maxLength": MAX_VALUE_BYTES });
    let threads =
        |least: u8| json!({ "type": "integer", "minimum": least, "maximum": MAX_THREADS });
    let forms = match key {
        Key::Core => vec![threads(0), text(COUNT)],
        Key::Max => vec![threads(1), text(COUNT)],
        Key::Queue => vec![
            words(&["bounded(1024)", "unbounded", "handoff", "priority(unbounded)"]),
            text(&format!(r"(bounded|priority)\({COUNT}\)")),
        ],
        Key::Reject => vec![
            words(&["abort", "caller_runs", "discard", "discard_oldest", "block"]),
            text(&format!(r"block\({DURATION}\)")),
        ],
        Key::Grow => vec![words(&["queue_first", "eager"])],
        Key::KeepAlive => vec![text(DURATION)],
        Key::QueueTimeout => vec![words(&["none"]), text(DURATION)],
        Key::CoreTimeout | Key::Prestart | Key::Timing => vec![json!({ "type": "boolean" })],
        Key::StackSize => vec![
            words(&["default"]),
            text("[0-9][0-9_.]* ?([kKMGT]i?)?B?"),
            json!({ "type": "integer", "minimum": crate::units::MIN_STACK_BYTES }),
        ],
        Key::ThreadName => vec![text(".+"), json!({ "type": ["integer", "boolean"] })],
    };
    let (doc, values, default) = (key.doc(), key.values(), key.default_value());
    json!({ "description": format!("{doc} Write {values}. Default: {default}."), "anyOf": forms })
}
