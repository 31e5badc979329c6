//! A key: its names, and the values that it accepts.

use std::fmt::{self, Display, Formatter};
use std::str::FromStr;
use std::time::Duration;

use crate::count::Cpus;
use crate::error::Fault;
use crate::escape::Quoted;
use crate::grammar::{self, Syntax, unquoted};
use crate::name::{choices_up_to, did_you_mean, fold, nearest};
use crate::{Invalid, keys};

/// The longest that a value's text may be.
pub const MAX_VALUE_BYTES: usize = 256;

/// What a change to a key reaches in a running pool.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reach {
    WholePool,
    /// The key is read as a thread starts.
    NewThreads,
}

struct Row {
    name: &'static str,
    doc: &'static str,
    reach: Reach,
    values: &'static str,
    default: &'static str,
    canonical: fn(Key, &str, Option<&Cpus>) -> Result<String, Invalid>,
}

macro_rules! define_key {
    ($(#[doc = $doc:literal] $key:ident $name:ident {
        syntax: $syntax:ty,
        reaches: $reach:ident,
        values: $values:literal,
        default: $default:literal $($rest:tt)*
    })*) => {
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
                    $(Key::$key => Row {
                        name: stringify!($name),
                        doc: $doc.trim_ascii_start(),
                        reach: Reach::$reach,
                        values: $values,
                        default: $default,
                        canonical: |key, text, cpus| {
                            key.value::<$syntax>(text, cpus).map(|value| <$syntax>::text(&value))
                        },
                    },)*
                }
            }
        }
    };
}

keys!(define_key);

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
                None => choices_up_to(Self::ALL.len(), Self::ALL.iter().copied().map(Self::name)),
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
        (self.row().canonical)(self, text, None).map(drop)
    }

    /// The one text that all spellings of a value share.
    pub(crate) fn canonical(self, text: &str, cpus: &Cpus) -> Result<String, Invalid> {
        (self.row().canonical)(self, text, Some(cpus))
    }

    pub(crate) const fn reach(self) -> Reach {
        self.row().reach
    }

    /// Parses one of this key's values, whose syntax is `S`.
    pub(crate) fn value<S: Syntax>(
        self,
        text: &str,
        cpus: Option<&Cpus>,
    ) -> Result<S::Value, Invalid> {
        let parsed = match text.len() {
            ..=MAX_VALUE_BYTES => S::parse(unquoted(text), cpus),
            _ => Err(Fault::because(format!("it is longer than {MAX_VALUE_BYTES} bytes"))),
        };
        parsed.map_err(|fault| {
            let advice = match fault {
                Fault::Form => format!("write {}", self.values()),
                Fault::Misspelt(word) => format!("did you mean `{word}`? Write {}", self.values()),
                Fault::Because(reason) => reason,
            };
            Invalid(format!("invalid `{self}` value {}: {advice}", Quoted(text)))
        })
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

    /// Whether a setting written under `text` was meant for `core` or `max`. After such a setting
    /// is refused, the loader does not compare `core` with `max`, as that could report a second
    /// mistake that nobody made.
    pub(crate) fn sizes_the_pool(text: &str) -> bool {
        matches!(Self::meant_by(text), Some(Self::Core | Self::Max))
    }

    /// The key that `text` spells, misspells, or names as another library does.
    pub(crate) fn meant_by(text: &str) -> Option<Self> {
        Self::known_elsewhere_as(text).or_else(|| Self::near(text))
    }

    /// The key that Java, Spring, Python or another Rust pool calls `text`.
    fn known_elsewhere_as(text: &str) -> Option<Self> {
        Some(match fold(text).as_str() {
            "corepoolsize" | "coresize" | "corethreads" => Self::Core,
            "min" | "minpoolsize" | "minsize" | "minthreads" | "minworkers" => Self::Core,
            "maximumpoolsize" | "maxpoolsize" | "maxsize" | "poolsize" | "size" => Self::Max,
            "maxthreads" | "nthreads" | "numthreads" | "threadcount" | "threads" => Self::Max,
            "maxblockingthreads" | "maxworkers" | "numworkers" | "workers" | "workerthreads" => {
                Self::Max
            }
            "queuecapacity" | "queuesize" | "workqueue" => Self::Queue,
            "rejectionpolicy" | "rejectedexecutionhandler" => Self::Reject,
            "keepalivetime" | "keepaliveseconds" | "threadkeepalive" => Self::KeepAlive,
            "allowcorethreadtimeout" => Self::CoreTimeout,
            "threadnameprefix" => Self::ThreadName,
            "concurrency" | "maxconcurrency" => Self::Max,
            "maxrate" | "ratelimit" => Self::Rate,
            "threadstacksize" => Self::StackSize,
            "niceness" => Self::Nice,
            "cpuaffinity" | "cpuset" => Self::Affinity,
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

impl AsRef<str> for Key {
    fn as_ref(&self) -> &str {
        self.name()
    }
}

impl Display for Key {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
