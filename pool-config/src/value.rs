//! The one parser of values.

use std::time::Duration;

use crate::count::{Count, Cpus};
use crate::escape::{Quoted, is_control};
use crate::name::{fold, nearest};
use crate::units::{parse_duration, parse_stack_size};
use crate::{Grow, Invalid, Key, MAX_QUEUE_BOUND, MAX_THREADS, Queue, Reject};

/// The longest that a value's text may be.
pub const MAX_VALUE_BYTES: usize = 256;

/// A key with its parsed value.
#[derive(Clone, Debug)]
pub(crate) enum Value {
    Core(Count),
    Max(Count),
    Queue(Queue),
    Reject(Reject),
    Grow(Grow),
    KeepAlive(Duration),
    CoreTimeout(bool),
    Prestart(bool),
    QueueTimeout(Option<Duration>),
    Timing(bool),
    StackSize(Option<usize>),
    ThreadName(String),
}

/// Why some text is not a value.
pub(crate) enum Fault {
    /// It has none of the key's forms.
    Form,
    /// It is close to this word.
    Misspelt(&'static str),
    /// It has the form, and this is wrong with it.
    Because(String),
}

impl Fault {
    pub(crate) fn because(reason: impl Into<String>) -> Self {
        Self::Because(reason.into())
    }
}

impl Value {
    pub(crate) fn parse(key: Key, text: &str, cpus: Option<&Cpus>) -> Result<Self, Invalid> {
        Self::read(key, text, cpus).map_err(|fault| {
            let advice = match fault {
                Fault::Form => format!("write {}", key.values()),
                Fault::Misspelt(word) => format!("did you mean `{word}`? Write {}", key.values()),
                Fault::Because(reason) => reason,
            };
            Invalid(format!("invalid `{key}` value {}: {advice}", Quoted(text)))
        })
    }

    fn read(key: Key, text: &str, cpus: Option<&Cpus>) -> Result<Self, Fault> {
        if text.len() > MAX_VALUE_BYTES {
            return Err(Fault::because(format!("it is longer than {MAX_VALUE_BYTES} bytes")));
        }
        let bare = unquoted(text);
        Ok(match key {
            Key::Core => Self::Core(Count::parse(bare, 0..=MAX_THREADS, cpus)?),
            Key::Max => Self::Max(Count::parse(bare, 1..=MAX_THREADS, cpus)?),
            Key::Queue => Self::Queue(queue(bare, cpus)?),
            Key::Reject => Self::Reject(reject(bare)?),
            Key::Grow => Self::Grow(grow(bare)?),
            Key::KeepAlive => Self::KeepAlive(parse_duration(bare)?),
            Key::CoreTimeout => Self::CoreTimeout(flag(bare)?),
            Key::Prestart => Self::Prestart(flag(bare)?),
            Key::QueueTimeout => Self::QueueTimeout(unless(bare, "none", queue_timeout)?),
            Key::Timing => Self::Timing(flag(bare)?),
            Key::StackSize => Self::StackSize(unless(bare, "default", parse_stack_size)?),
            Key::ThreadName => Self::ThreadName(label(bare)?.to_owned()),
        })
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

fn queue(text: &str, cpus: Option<&Cpus>) -> Result<Queue, Fault> {
    let bound = |text| Count::parse(text, 0..=MAX_QUEUE_BOUND, cpus).map(|count| count.number);
    let (word, argument) = call(text);
    match (word.as_str(), argument) {
        ("unbounded", None) => Ok(Queue::Unbounded),
        ("handoff", None) => Ok(Queue::Handoff),
        ("bounded", Some(count)) => Ok(match bound(count)? {
            0 => Queue::Handoff,
            bound => Queue::Bounded(bound),
        }),
        ("priority", Some(count)) => {
            Ok(unless(count, "unbounded", bound)?.map_or(Queue::PriorityUnbounded, Queue::Priority))
        }
        _ if bound(text).is_ok() => Err(Fault::because(format!("write `bounded({text})`"))),
        _ => Err(misspelt(&word, &["bounded", "unbounded", "handoff", "priority"])),
    }
}

fn reject(text: &str) -> Result<Reject, Fault> {
    let (word, argument) = call(text);
    match (word.as_str(), argument) {
        ("abort", None) => Ok(Reject::Abort),
        ("callerruns", None) => Ok(Reject::CallerRuns),
        ("discard", None) => Ok(Reject::Discard),
        ("discardoldest", None) => Ok(Reject::DiscardOldest),
        ("block", None) => Ok(Reject::Block),
        ("block", Some(limit)) => parse_duration(limit).map(Reject::BlockFor),
        _ => Err(misspelt(&word, &["abort", "caller_runs", "discard", "discard_oldest", "block"])),
    }
}

fn grow(text: &str) -> Result<Grow, Fault> {
    match fold(text).as_str() {
        "queuefirst" => Ok(Grow::QueueFirst),
        "eager" => Ok(Grow::Eager),
        word => Err(misspelt(word, &["queue_first", "eager"])),
    }
}

pub(crate) fn flag(text: &str) -> Result<bool, Fault> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Ok(true),
        "false" | "no" | "off" | "0" => Ok(false),
        _ => Err(Fault::Form),
    }
}

fn queue_timeout(text: &str) -> Result<Duration, Fault> {
    match parse_duration(text)? {
        Duration::ZERO => Err(Fault::because(
            "every task would expire; write `none` for no limit, or set `queue` to `handoff` so \
             that no task waits",
        )),
        limit => Ok(limit),
    }
}

/// `None` if `text` is the word `absent`, and otherwise what `parse` makes of it.
fn unless<'a, T>(
    text: &'a str,
    absent: &str,
    parse: impl FnOnce(&'a str) -> Result<T, Fault>,
) -> Result<Option<T>, Fault> {
    (fold(text) != absent).then(|| parse(text)).transpose()
}

/// Text that can name a thread, which a NUL cannot.
fn label(text: &str) -> Result<&str, Fault> {
    // What is printed must parse back, and would lose a second pair of quotes.
    if unquoted(text) != text {
        return Err(Fault::because("write it without quotes around it"));
    }
    if text.is_empty() || text.contains(is_control) { Err(Fault::Form) } else { Ok(text) }
}
