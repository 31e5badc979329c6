//! Durations and sizes, read and written.

use std::time::Duration;

use humantime::DurationError;

use crate::count::too_many_digits;
use crate::error::Fault;

/// Below this a number was meant in some larger unit: no platform runs a thread on less.
pub(crate) const MIN_STACK_BYTES: u64 = 16 << 10;

/// Writes a duration as text that parses back to exactly the same duration.
///
/// ```
/// use std::time::Duration;
///
/// assert_eq!(pooltask_config::duration_text(Duration::from_millis(1500)), "1500ms");
/// assert_eq!(pooltask_config::duration_text(Duration::from_secs(300)), "5m");
/// ```
pub fn duration_text(duration: Duration) -> String {
    let seconds = duration.as_secs();
    match (duration.subsec_nanos(), u64::try_from(duration.as_nanos())) {
        (0, _) if seconds <= 60 => format!("{seconds}s"),
        (0, _) => in_largest_unit(seconds, &[(86_400, "d"), (3_600, "h"), (60, "m")], "s"),
        (_, Ok(nanos)) => in_largest_unit(nanos, &[(1_000_000, "ms"), (1_000, "us")], "ns"),
        (nanos, Err(_)) => format!("{seconds}s {nanos}ns"),
    }
}

pub(crate) fn size_text(bytes: usize) -> String {
    let units = [(1 << 40, "TiB"), (1 << 30, "GiB"), (1 << 20, "MiB"), (1 << 10, "KiB")];
    in_largest_unit(bytes as u64, &units, "B")
}

fn in_largest_unit(amount: u64, units: &[(u64, &str)], smallest: &str) -> String {
    let exact = units.iter().copied().find(|&(size, _)| amount.is_multiple_of(size));
    let (size, unit) = exact.unwrap_or((1, smallest));
    format!("{}{unit}", amount / size)
}

pub(crate) fn parse_duration(text: &str) -> Result<Duration, Fault> {
    let text = with_unbroken_numbers(text)?;
    if text.split(|c: char| !c.is_alphabetic()).any(|unit| unit == "M") {
        return Err(Fault::because("`M` could be minutes or months; write `m` for minutes"));
    }
    sum_of_terms(&text.to_lowercase()).map_err(|error| match error {
        DurationError::NumberOverflow => {
            Fault::because("it is too long, or finer than a nanosecond")
        }
        _ if text.starts_with(|c: char| c.is_ascii_digit()) && text.parse::<f64>().is_ok() => {
            Fault::because(format!("it needs a unit; write `{text}s` or `{text}ms`, say"))
        }
        _ => Fault::Form,
    })
}

/// Adds up `1h 30m` here, because `humantime` panics on some sums just past `Duration::MAX`.
fn sum_of_terms(text: &str) -> Result<Duration, DurationError> {
    let unit = text.find(char::is_alphabetic).unwrap_or(text.len());
    let (term, rest) = match text[unit..].find(|c: char| !c.is_alphabetic()) {
        Some(unit_length) => text.split_at(unit + unit_length),
        None => return humantime::parse_duration(text),
    };
    let sum = humantime::parse_duration(term)?.checked_add(sum_of_terms(rest)?);
    sum.ok_or(DurationError::NumberOverflow)
}

/// Every unit is a power of 1024, as in Java's `-Xss512k` and in `ulimit`.
pub(crate) fn parse_stack_size(text: &str) -> Result<usize, Fault> {
    let text = with_unbroken_numbers(text)?;
    // `parse_size` overflows as it rounds some numbers that are longer than a `u64`.
    if text.matches(|c: char| c.is_ascii_digit()).count() > u64::MAX.ilog10() as usize {
        return Err(too_many_digits());
    }
    let too_large = || Fault::because("it is larger than the address space");
    match parse_size::Config::new().with_binary().parse_size(text) {
        Ok(..MIN_STACK_BYTES) => Err(Fault::because("write at least `16KiB`, with its unit")),
        Ok(bytes) => isize::try_from(bytes).map(isize::unsigned_abs).map_err(|_| too_large()),
        Err(parse_size::Error::PosOverflow) => Err(too_large()),
        Err(_) => Err(Fault::Form),
    }
}

/// Drops each `_`, and refuses a space within a number. Both libraries skip one, and would read
/// `1 30s`, which has lost its `m`, as 130 seconds.
fn with_unbroken_numbers(text: &str) -> Result<String, Fault> {
    let text = text.trim().replace('_', "");
    let in_number = |c: char| c.is_ascii_digit() || c == '.';
    let mut neighbours = text.split_whitespace().zip(text.split_whitespace().skip(1));
    if neighbours.any(|(left, right)| left.ends_with(in_number) && right.starts_with(in_number)) {
        return Err(Fault::because("a number has no unit; to group digits, write `1_000`"));
    }
    Ok(text)
}
