//! The kinds of value that keys take: how each is read from text, and written back.

use std::ops::RangeInclusive;
use std::time::Duration;

use crate::count::{Count, Cpus};
use crate::error::Fault;
use crate::escape::is_control;
use crate::name::{fold, nearest};
use crate::units::{parse_duration, parse_size, parse_stack_size, size_text};
use crate::{Grow, MAX_QUEUE_BOUND, MAX_THREADS, Queue, Reject, duration_text};

/// A kind of value. A row of `keys!` names one as its `syntax`.
pub(crate) trait Syntax {
    type Value;

    /// The word for `None`, where a key takes an `Option` of this kind.
    const NONE: &str = "none";

    /// Without `cpus`, a count that depends on it is checked for its form only.
    fn parse(text: &str, cpus: Option<&Cpus>) -> Result<Self::Value, Fault>;

    /// Text that parses back to the value.
    fn text(value: &Self::Value) -> String;
}

impl<S: Syntax> Syntax for Option<S> {
    type Value = Option<S::Value>;

    fn parse(text: &str, cpus: Option<&Cpus>) -> Result<Self::Value, Fault> {
        (fold(text) != S::NONE).then(|| S::parse(text, cpus)).transpose()
    }

    fn text(value: &Self::Value) -> String {
        value.as_ref().map_or_else(|| S::NONE.to_owned(), S::text)
    }
}

/// A count of at least `LEAST` threads.
pub(crate) struct Threads<const LEAST: usize>;

impl<const LEAST: usize> Syntax for Threads<LEAST> {
    type Value = usize;

    fn parse(text: &str, cpus: Option<&Cpus>) -> Result<usize, Fault> {
        Count::parse(text, LEAST..=MAX_THREADS, cpus).map(|count| count.number)
    }

    fn text(threads: &usize) -> String {
        threads.to_string()
    }
}

impl Syntax for Queue {
    type Value = Self;

    fn parse(text: &str, cpus: Option<&Cpus>) -> Result<Self, Fault> {
        let bound = |text| Count::parse(text, 0..=MAX_QUEUE_BOUND, cpus).map(|count| count.number);
        let (word, argument) = call(text);
        match (word.as_str(), argument) {
            ("unbounded", None) => Ok(Self::Unbounded),
            ("handoff", None) => Ok(Self::Handoff),
            ("bounded", Some(count)) => Ok(match bound(count)? {
                0 => Self::Handoff,
                bound => Self::Bounded(bound),
            }),
            ("priority", Some(count)) if fold(count) == "unbounded" => Ok(Self::PriorityUnbounded),
            ("priority", Some(count)) => bound(count).map(Self::Priority),
            _ if bound(text).is_ok() => Err(Fault::because(format!("write `bounded({text})`"))),
            _ => Err(misspelt(&word, &["bounded", "unbounded", "handoff", "priority"])),
        }
    }

    fn text(queue: &Self) -> String {
        queue.to_string()
    }
}

pub(crate) const POLICIES: &[&str] =
    &["abort", "caller_runs", "discard", "discard_oldest", "block"];

impl Syntax for Reject {
    type Value = Self;

    fn parse(text: &str, _: Option<&Cpus>) -> Result<Self, Fault> {
        let (word, argument) = call(text);
        match (word.as_str(), argument) {
            ("abort", None) => Ok(Self::Abort),
            ("callerruns", None) => Ok(Self::CallerRuns),
            ("discard", None) => Ok(Self::Discard),
            ("discardoldest", None) => Ok(Self::DiscardOldest),
            ("block", None) => Ok(Self::Block),
            ("block", Some(limit)) => parse_duration(limit).map(Self::BlockFor),
            _ => Err(misspelt(&word, POLICIES)),
        }
    }

    fn text(policy: &Self) -> String {
        policy.to_string()
    }
}

pub(crate) const GROWTHS: &[&str] = &["queue_first", "eager", "auto"];

impl Syntax for Grow {
    type Value = Self;

    fn parse(text: &str, _: Option<&Cpus>) -> Result<Self, Fault> {
        match fold(text).as_str() {
            "queuefirst" => Ok(Self::QueueFirst),
            "eager" => Ok(Self::Eager),
            "auto" => Ok(Self::Auto),
            word => Err(misspelt(word, GROWTHS)),
        }
    }

    fn text(order: &Self) -> String {
        order.to_string()
    }
}

pub(crate) fn boolean_words(value: bool) -> [&'static str; 4] {
    if value { ["true", "yes", "on", "1"] } else { ["false", "no", "off", "0"] }
}

impl Syntax for bool {
    type Value = Self;

    fn parse(text: &str, _: Option<&Cpus>) -> Result<Self, Fault> {
        let says =
            |&value: &bool| boolean_words(value).iter().any(|word| word.eq_ignore_ascii_case(text));
        [true, false].into_iter().find(says).ok_or(Fault::Form)
    }

    fn text(on: &Self) -> String {
        on.to_string()
    }
}

impl Syntax for Duration {
    type Value = Self;

    fn parse(text: &str, _: Option<&Cpus>) -> Result<Self, Fault> {
        parse_duration(text)
    }

    fn text(duration: &Self) -> String {
        duration_text(*duration)
    }
}

/// A duration above zero.
pub(crate) struct QueueTimeout;

impl Syntax for QueueTimeout {
    type Value = Duration;

    fn parse(text: &str, _: Option<&Cpus>) -> Result<Duration, Fault> {
        let advice = "every task would expire; write `none` for no limit, or set `queue` to \
            `handoff` so that no task waits";
        above_zero(parse_duration(text)?, advice)
    }

    fn text(limit: &Duration) -> String {
        duration_text(*limit)
    }
}

/// A duration above zero.
pub(crate) struct RunTimeout;

impl Syntax for RunTimeout {
    type Value = Duration;

    fn parse(text: &str, _: Option<&Cpus>) -> Result<Duration, Fault> {
        let advice = "every task would be cancelled as it starts; write `none` for no limit";
        above_zero(parse_duration(text)?, advice)
    }

    fn text(limit: &Duration) -> String {
        duration_text(*limit)
    }
}

/// A size above zero.
pub(crate) struct Weight;

impl Syntax for Weight {
    type Value = u64;

    fn parse(text: &str, _: Option<&Cpus>) -> Result<u64, Fault> {
        let too_large = || Fault::because("write less than `16EiB`, or `none` for no limit");
        if text.contains('.') && text.trim().parse::<f64>().is_ok() {
            return Err(Fault::because("write a whole number, or give it a unit such as `MiB`"));
        }
        let weight = parse_size(text)?.ok_or_else(too_large)?;
        above_zero(weight, "write at least `1`, or `none` for no limit")
    }

    fn text(weight: &u64) -> String {
        // A weight need not be bytes, so it has a unit only where that shortens it.
        if weight.is_multiple_of(1 << 10) { size_text(*weight) } else { weight.to_string() }
    }
}

/// A count of tasks, above zero.
pub(crate) struct TasksPerKey;

impl Syntax for TasksPerKey {
    type Value = usize;

    fn parse(text: &str, cpus: Option<&Cpus>) -> Result<usize, Fault> {
        if text == "0" {
            return Err(Fault::because("write at least `1`, or `none` for no limit"));
        }
        Count::parse(text, 1..=MAX_QUEUE_BOUND, cpus).map(|count| count.number)
    }

    fn text(tasks: &usize) -> String {
        tasks.to_string()
    }
}

fn above_zero<T: Default + PartialEq>(value: T, advice: &str) -> Result<T, Fault> {
    if value == T::default() { Err(Fault::because(advice)) } else { Ok(value) }
}

/// What Linux takes as a thread's niceness.
pub(crate) struct Niceness;

impl Niceness {
    pub(crate) const RANGE: RangeInclusive<i32> = -20..=19;
}

impl Syntax for Niceness {
    type Value = i32;

    fn parse(text: &str, _: Option<&Cpus>) -> Result<i32, Fault> {
        text.parse().ok().filter(|niceness| Self::RANGE.contains(niceness)).ok_or(Fault::Form)
    }

    fn text(niceness: &i32) -> String {
        niceness.to_string()
    }
}

/// A number of bytes that a thread can run on.
pub(crate) struct StackSize;

impl Syntax for StackSize {
    type Value = usize;

    const NONE: &str = "default";

    fn parse(text: &str, _: Option<&Cpus>) -> Result<usize, Fault> {
        parse_stack_size(text)
    }

    fn text(bytes: &usize) -> String {
        size_text(*bytes as u64)
    }
}

/// Text that can name a thread: it is not empty, and has no control character such as NUL.
pub(crate) struct Label;

impl Syntax for Label {
    type Value = String;

    fn parse(text: &str, _: Option<&Cpus>) -> Result<String, Fault> {
        // Parsing strips one pair of quotes, so a value that kept a second pair would change when
        // it is printed and read again.
        if unquoted(text) != text {
            return Err(Fault::because("write it without quotes around it"));
        }
        if text.is_empty() || text.contains(is_control) {
            Err(Fault::Form)
        } else {
            Ok(text.into())
        }
    }

    fn text(label: &String) -> String {
        label.clone()
    }
}

/// Drops the quotes that an env file or `cmd.exe` leaves around a value.
pub(crate) fn unquoted(text: &str) -> &str {
    let text = text.trim();
    let inside = |quote| text.strip_prefix(quote)?.strip_suffix(quote);
    inside('"').or_else(|| inside('\'')).map_or(text, str::trim)
}

/// Splits `word(argument)`, and folds the word.
fn call(text: &str) -> (String, Option<&str>) {
    match text.strip_suffix(')').and_then(|open| open.split_once('(')) {
        Some((word, argument)) => (fold(word), Some(argument)),
        None => (fold(text), None),
    }
}

fn misspelt(word: &str, words: &[&'static str]) -> Fault {
    let near = nearest(word, words.iter().copied()).filter(|near| fold(near) != word);
    near.map_or(Fault::Form, Fault::Misspelt)
}
