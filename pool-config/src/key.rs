//! The one table of keys.

use std::fmt::{self, Display, Formatter};
use std::str::FromStr;

use crate::Invalid;
use crate::escape::Quoted;
use crate::name::{choices, did_you_mean, fold, nearest};
use crate::value::Value;

struct Row {
    name: &'static str,
    doc: &'static str,
    values: &'static str,
    default: &'static str,
}

macro_rules! keys {
    ($($key:ident $name:literal { doc: $doc:literal, values: $values:literal, default: $default:literal, })*) => {
        /// One setting of a pool. The same keys serve attributes, files, variables and code.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum Key {
            $(#[doc = $doc] $key,)*
        }

        impl Key {
            /// Every key, in the order in which they are listed.
            pub const ALL: &[Key] = &[$(Key::$key),*];

            const fn row(self) -> Row {
                match self {
                    $(Key::$key => Row { name: $name, doc: $doc, values: $values, default: $default },)*
                }
            }
        }
    };
}

keys! {
    Core "core" {
        doc: "Threads that stay when the pool is idle.",
        values: "a count such as `4` or `2 * cpus`",
        default: "`cpus`",
    }
    Max "max" {
        doc: "The most threads that the pool may have.",
        values: "a count of at least 1, such as `16` or `4 * cpus`",
        default: "`core`, or `cpus` where `core` is 0",
    }
    Queue "queue" {
        doc: "Where tasks wait for a thread.",
        values: "`bounded(count)`, `unbounded`, `handoff`, `priority(count)` or `priority(unbounded)`",
        default: "`bounded(1024)`",
    }
    Reject "reject" {
        doc: "What a submit does when the threads and the queue are full.",
        values: "`abort`, `caller_runs`, `discard`, `discard_oldest`, `block` or `block(duration)`",
        default: "`abort`",
    }
    Grow "grow" {
        doc: "Whether the queue fills before threads beyond `core` start.",
        values: "`queue_first` or `eager`",
        default: "`queue_first` if the declaration names a `queue` and the queue in force has a bound, else `eager`",
    }
    KeepAlive "keep_alive" {
        doc: "How long a thread beyond `core` stays idle before it exits.",
        values: "a duration such as `500ms`, `60s` or `5m`",
        default: "`60s`",
    }
    CoreTimeout "core_timeout" {
        doc: "Whether core threads also exit after `keep_alive`.",
        values: "`true` or `false`",
        default: "`false`",
    }
    Prestart "prestart" {
        doc: "Whether core threads start at load, before any task.",
        values: "`true` or `false`",
        default: "`false`",
    }
    QueueTimeout "queue_timeout" {
        doc: "A task that waited longer than this expires and never runs.",
        values: "a duration such as `30s`, or `none`",
        default: "`none`",
    }
    Timing "timing" {
        doc: "Whether wait and run times are recorded.",
        values: "`true` or `false`",
        default: "`false`",
    }
    StackSize "stack_size" {
        doc: "The stack size of new threads.",
        values: "a size such as `512KiB` or `8MiB`, or `default`",
        default: "`default`, the standard library's",
    }
    ThreadName "thread_name" {
        doc: "The prefix of new threads' names.",
        values: "some text without control characters",
        default: "the pool's name",
    }
}

impl Key {
    /// The canonical spelling, such as `keep_alive`.
    #[must_use]
    pub const fn name(self) -> &'static str {
        self.row().name
    }

    /// One sentence on what the key does.
    #[must_use]
    pub const fn doc(self) -> &'static str {
        self.row().doc
    }

    /// The values that the key accepts, in words.
    #[must_use]
    pub const fn values(self) -> &'static str {
        self.row().values
    }

    /// What holds when nothing sets the key, in words.
    #[must_use]
    pub const fn default_value(self) -> &'static str {
        self.row().default
    }

    /// Finds a key under any spelling: `keep_alive`, `keep-alive`, `KeepAlive` or `KEEPALIVE`.
    ///
    /// # Errors
    ///
    /// If there is no such key. The message suggests one.
    pub fn parse(text: &str) -> Result<Self, Invalid> {
        Self::find(text).ok_or_else(|| {
            let advice = match Self::meant_by(text) {
                Some(key) => did_you_mean(key.name()),
                None => choices(Self::ALL.iter().copied().map(Self::name)),
            };
            Invalid(format!("unknown key {}; {advice}", Quoted(text)))
        })
    }

    /// Checks a value as far as is possible without knowing `cpus`.
    ///
    /// # Errors
    ///
    /// If the key does not accept `text`. The message says what to write.
    pub fn check(self, text: &str) -> Result<(), Invalid> {
        Value::parse(self, text, None).map(drop)
    }

    pub(crate) fn find(text: &str) -> Option<Self> {
        let folded = fold(text);
        let spells = |key: &Self| key.name().bytes().filter(|&b| b != b'_').eq(folded.bytes());
        Self::ALL.iter().copied().find(spells)
    }

    /// The key that `text` spells or misspells.
    pub(crate) fn near(text: &str) -> Option<Self> {
        Self::find(nearest(text, Self::ALL.iter().copied().map(Self::name))?)
    }

    /// Whether a setting written under `text` was meant for `core` or `max`. If it is refused,
    /// comparing what is left of those two would report a second mistake that nobody made.
    pub(crate) fn sizes_the_pool(text: &str) -> bool {
        matches!(Self::meant_by(text), Some(Self::Core | Self::Max))
    }

    /// The key that `text` spells, misspells, or names as another library does.
    pub(crate) fn meant_by(text: &str) -> Option<Self> {
        Self::known_elsewhere_as(text).or_else(|| Self::near(text))
    }

    /// The key that Java, Spring or another Rust pool calls `text`.
    fn known_elsewhere_as(text: &str) -> Option<Self> {
        Some(match fold(text).as_str() {
            "corepoolsize" | "coresize" | "corethreads" | "min" | "minthreads" => Self::Core,
            "maximumpoolsize" | "maxpoolsize" | "maxsize" | "maxthreads" | "threads" => Self::Max,
            "queuecapacity" | "queuesize" | "workqueue" => Self::Queue,
            "rejectionpolicy" | "rejectedexecutionhandler" => Self::Reject,
            "keepalivetime" | "keepaliveseconds" => Self::KeepAlive,
            "allowcorethreadtimeout" => Self::CoreTimeout,
            "threadnameprefix" => Self::ThreadName,
            _ => return None,
        })
    }
}

impl FromStr for Key {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        Self::parse(text)
    }
}

impl Display for Key {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
