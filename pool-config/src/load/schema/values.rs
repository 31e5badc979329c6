//! What each kind of value looks like in a file. No pattern does arithmetic, so the result of an
//! expression, and a fraction near a limit, are left to the loader.

use std::time::Duration;

use serde_json::{Value, json};

use super::pattern::{any_case, at_most, entire, one_of, spellings};
use crate::cpu_list::{CpuList, LAST_CPU};
use crate::grammar::{self, Syntax, boolean_words};
use crate::rate::MAX_RATE;
use crate::task::TaskQueue;
use crate::units::{MAX_STACK_BYTES, MIN_STACK_BYTES};
use crate::{Grow, Key, MAX_QUEUE_BOUND, MAX_THREADS, MAX_VALUE_BYTES, Queue, Rate, Reject, keys};

const DIGITS: &str = "[0-9][0-9_]*";
const FRACTION: &str = r"(\.[0-9_]+)?";

/// The units of a duration, but for `m`, which has no capital form.
const UNITS: &str = "nanos nsec ns usec us µs millis msec ms seconds second secs sec s minutes \
    minute mins min hours hour hrs hr h days day d weeks week wks wk w months month years year yrs yr y";

/// Schemas of which a value of this key must match one.
pub(super) fn forms(key: Key) -> Vec<Value> {
    macro_rules! forms_of_key {
        ($(#[$doc:meta] $key:ident $name:ident { syntax: $syntax:ty, $($rest:tt)* })*) => {
            match key {
                $(Key::$key => <$syntax>::forms(),)*
            }
        };
    }
    keys!(forms_of_key)
}

/// Like [`forms`], for a task type's key.
pub(super) fn task_forms(key: Key) -> Vec<Value> {
    if key == Key::Queue { TaskQueue::forms() } else { forms(key) }
}

/// The forms of each of these truth values.
pub(super) fn boolean(values: &[bool]) -> Vec<Value> {
    let numbers = Vec::from_iter(values.iter().copied().map(u8::from));
    let words = values.iter().flat_map(|&value| boolean_words(value)).map(any_case);
    vec![
        json!({ "type": "boolean", "enum": values }),
        json!({ "type": "integer", "enum": numbers }),
        matching(&one_of(words)),
    ]
}

/// The words for an editor to offer, and their other spellings.
fn words(words: &[&str]) -> Vec<Value> {
    vec![json!({ "enum": words }), matching(&one_of(words.iter().copied().map(spellings)))]
}

fn matching(pattern: &str) -> Value {
    json!({ "type": "string", "pattern": entire(pattern), "maxLength": MAX_VALUE_BYTES })
}

fn matching_except(pattern: &str, refused: &str) -> Value {
    let mut form = matching(pattern);
    form["not"] = json!({ "pattern": entire(refused) });
    form
}

fn call(word: &str, argument: &str) -> Value {
    matching(&format!(r"{}\(\s*({argument})\s*\)", spellings(word)))
}

/// A whole number up to `most`, or an expression.
fn count(most: usize) -> String {
    let cpus = any_case("cpus");
    let atom = format!(r"(\+?[0-9_.]+|{cpus})");
    let open = format!(r"(({}|{})?\s*\(\s*)", any_case("min"), any_case("max"));
    let operand = format!(r"{open}*{atom}[\s)]*");
    one_of([
        format!(r"\+?{}(\.0{{0,2}})?", at_most(most as u64)),
        cpus,
        format!(r"{open}+{atom}[\s)]+"),
        format!(r"{operand}([-+*/,]\s*{operand})+"),
    ])
}

fn unit() -> String {
    one_of(UNITS.split(' ').map(any_case).chain(["m".to_owned()]))
}

fn duration() -> String {
    let unit = unit();
    let iso = |unit| format!("({DIGITS}([.,][0-9_]+)?{})", any_case(unit));
    let [days, hours, minutes, seconds] = ["d", "h", "m", "s"].map(iso);
    let time = format!("[tT]({hours}{minutes}?{seconds}?|{minutes}{seconds}?|{seconds})");
    format!(r"0|({DIGITS}{FRACTION}\s*{unit}\s*)+|[pP]({days}|{days}?{time})")
}

/// What a kind of value looks like in a file.
trait Schema: Syntax {
    /// Schemas of which a value must match one.
    fn forms() -> Vec<Value>;
}

impl<S: Schema> Schema for Option<S> {
    fn forms() -> Vec<Value> {
        [words(&[S::NONE]), S::forms()].concat()
    }
}

impl<const LEAST: usize> Schema for grammar::Threads<LEAST> {
    fn forms() -> Vec<Value> {
        let text = match (LEAST as u64).checked_sub(1) {
            Some(too_few) => matching_except(&count(MAX_THREADS), &(at_most(too_few) + FRACTION)),
            None => matching(&count(MAX_THREADS)),
        };
        vec![json!({ "type": "integer", "minimum": LEAST, "maximum": MAX_THREADS }), text]
    }
}

impl Schema for Queue {
    fn forms() -> Vec<Value> {
        let bound = count(MAX_QUEUE_BOUND);
        let calls = vec![call("bounded", &bound), call("priority", &bound)];
        [words(&["bounded(1024)", "unbounded", "handoff", "priority(unbounded)"]), calls].concat()
    }
}

impl Schema for TaskQueue {
    fn forms() -> Vec<Value> {
        let bounded = call("bounded", &count(MAX_QUEUE_BOUND));
        [words(&["bounded(100)", "unbounded", "handoff"]), vec![bounded]].concat()
    }
}

impl Schema for Rate {
    fn forms() -> Vec<Value> {
        let rate = format!(r"{}\s*/\s*({}|{})", count(MAX_RATE), unit(), duration());
        let zero = r"[+0_.\s]+/[^/]*|.*/[^1-9/]*0[^1-9/]*";
        vec![matching_except(&rate, zero)]
    }
}

impl Schema for grammar::TasksPerKey {
    fn forms() -> Vec<Value> {
        vec![
            json!({ "type": "integer", "minimum": 1, "maximum": MAX_QUEUE_BOUND }),
            matching_except(&count(MAX_QUEUE_BOUND), "[+0_.]+"),
        ]
    }
}

impl Schema for Reject {
    fn forms() -> Vec<Value> {
        [words(grammar::POLICIES), vec![call("block", &duration())]].concat()
    }
}

impl Schema for Grow {
    fn forms() -> Vec<Value> {
        words(grammar::GROWTHS)
    }
}

impl Schema for bool {
    fn forms() -> Vec<Value> {
        boolean(&[true, false])
    }
}

impl Schema for Duration {
    fn forms() -> Vec<Value> {
        vec![matching(&duration()), json!({ "type": "integer", "enum": [0] })]
    }
}

impl Schema for grammar::QueueTimeout {
    fn forms() -> Vec<Value> {
        vec![matching_except(&duration(), "[^1-9]*")]
    }
}

impl Schema for grammar::RunTimeout {
    fn forms() -> Vec<Value> {
        grammar::QueueTimeout::forms()
    }
}

impl Schema for grammar::Weight {
    fn forms() -> Vec<Value> {
        let size = format!(r"\+?{DIGITS}{FRACTION}\s*([kKmMgGtTpPeE][iI]?)?[bB]?");
        vec![json!({ "type": "integer", "minimum": 1 }), matching_except(&size, "[^1-9]*")]
    }
}

impl Schema for grammar::Niceness {
    fn forms() -> Vec<Value> {
        let (least, most) = Self::RANGE.into_inner();
        let [below, above] = [least, most].map(|limit| at_most(limit.unsigned_abs().into()));
        vec![
            json!({ "type": "integer", "minimum": least, "maximum": most }),
            matching_except(&format!(r"-{below}|\+?{above}"), ".*_.*"),
        ]
    }
}

impl Schema for CpuList {
    fn forms() -> Vec<Value> {
        let cpu = format!(r"\s*{}\s*", at_most(LAST_CPU as u64));
        vec![
            json!({ "type": "integer", "minimum": 0, "maximum": LAST_CPU }),
            matching_except(&format!("{cpu}(-{cpu})?(,{cpu}(-{cpu})?)*"), ".*_.*"),
        ]
    }
}

impl Schema for grammar::StackSize {
    fn forms() -> Vec<Value> {
        let units =
            [("", 0), ("[kK][iI]?", 10), ("[mM][iI]?", 20), ("[gG][iI]?", 30), ("[tT][iI]?", 40)];
        let sizes = units.map(|(prefix, shift)| {
            let size = |number: String| format!(r"{number}\s*{prefix}[bB]?");
            let too_small = match MIN_STACK_BYTES >> shift {
                0 => "[0_.]+".to_owned(),
                least => at_most(least - 1) + FRACTION,
            };
            matching_except(&size(at_most(MAX_STACK_BYTES >> shift) + FRACTION), &size(too_small))
        });
        let bytes =
            json!({ "type": "integer", "minimum": MIN_STACK_BYTES, "maximum": MAX_STACK_BYTES });
        [&sizes[..], &[bytes]].concat()
    }
}

impl Schema for grammar::Label {
    fn forms() -> Vec<Value> {
        vec![
            matching_except(r"[^\x00-\x1f\x7f-\x9f]+", ""),
            json!({ "type": ["number", "boolean"] }),
        ]
    }
}
