//! How many tasks may start in some time.

use std::fmt::{self, Display, Formatter};
use std::str::FromStr;
use std::time::Duration;

use crate::count::{Count, Cpus};
use crate::error::Fault;
use crate::grammar::Syntax;
use crate::units::parse_duration;
use crate::{Invalid, Key, duration_text};

/// The largest count that a rate may have.
pub(crate) const MAX_RATE: usize = u32::MAX as usize;

/// The most tasks that start in some time, such as `100/s` or `5/250ms`.
///
/// ```
/// let rate: pooltask_config::Rate = "10/m".parse()?;
/// assert_eq!((rate.count(), rate.period().as_secs()), (10, 60));
/// # Ok::<(), pooltask_config::Invalid>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Rate {
    count: u32,
    period: Duration,
}

impl Rate {
    /// How many tasks may start in one [`period`](Self::period). It is at least 1.
    #[must_use]
    pub const fn count(self) -> u32 {
        self.count
    }

    /// The time in which [`count`](Self::count) tasks may start. It is above zero.
    #[must_use]
    pub const fn period(self) -> Duration {
        self.period
    }
}

impl Syntax for Rate {
    type Value = Self;

    fn parse(text: &str, cpus: Option<&Cpus>) -> Result<Self, Fault> {
        // The last `/`, because a count may divide too: `cpus / 2 / s`.
        let Some((count, period)) = text.rsplit_once('/') else {
            let count = parse_count(text, cpus)?;
            let advice = format!("it needs a period; write `{count}/s` or `{count}/m`, say");
            return Err(Fault::because(advice));
        };
        Ok(Self { count: parse_count(count, cpus)?, period: parse_period(period.trim())? })
    }

    fn text(rate: &Self) -> String {
        rate.to_string()
    }
}

fn parse_count(text: &str, cpus: Option<&Cpus>) -> Result<u32, Fault> {
    let advice = match text.trim().parse::<f64>() {
        Ok(0.0) => "no task would start; set `paused` for that, or write `none` for no limit",
        Ok(number) if number.fract() > 0.0 => "write a whole count, as in `1/2s` for `0.5/s`",
        _ => return Count::parse(text, 1..=MAX_RATE, cpus).map(|count| count.number as u32),
    };
    Err(Fault::because(advice))
}

/// A unit alone is one of that unit.
fn parse_period(text: &str) -> Result<Duration, Fault> {
    match parse_duration(&if is_unit(text) { format!("1{text}") } else { text.to_owned() })? {
        Duration::ZERO => Err(Fault::because("the period is zero; write `none` for no limit")),
        period => Ok(period),
    }
}

fn is_unit(text: &str) -> bool {
    !text.is_empty() && text.chars().all(char::is_alphabetic)
}

impl FromStr for Rate {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        Key::Rate.value::<Self>(text, Some(&Cpus::measure()))
    }
}

impl Display for Rate {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let period = duration_text(self.period);
        let period = match period.strip_prefix('1') {
            Some(unit) if is_unit(unit) => unit,
            _ if period == "60s" => "m",
            _ => &period,
        };
        f.pad(&format!("{}/{period}", self.count))
    }
}
