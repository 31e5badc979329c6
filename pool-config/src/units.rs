//! Durations and sizes, read and written.

use std::iter;
use std::time::Duration;

use crate::count::too_many_digits;
use crate::error::Fault;

/// No platform runs a thread on a smaller stack, so a smaller number was meant in some larger unit.
pub(crate) const MIN_STACK_BYTES: u64 = 16 << 10;

/// Far above any stack in use. Past it a unit was mistyped, and few machines could start a thread.
pub(crate) const MAX_STACK_BYTES: u64 = 64 << 30;

const NANOS_PER_SECOND: u128 = Duration::from_secs(1).as_nanos();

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

pub(crate) fn size_text(bytes: u64) -> String {
    let units = [(1 << 30, "GiB"), (1 << 20, "MiB"), (1 << 10, "KiB")];
    in_largest_unit(bytes, &units, "B")
}

fn in_largest_unit(amount: u64, units: &[(u64, &str)], smallest: &str) -> String {
    let exact = units.iter().copied().find(|&(size, _)| amount.is_multiple_of(size));
    let (size, unit) = exact.unwrap_or((1, smallest));
    format!("{}{unit}", amount / size)
}

/// Reads `1m 30s`, or `PT1M30S` as Spring and Java write it.
pub(crate) fn parse_duration(text: &str) -> Result<Duration, Fault> {
    let text = with_unbroken_numbers(text)?;
    if let Some(iso) = text.strip_prefix(['P', 'p']) {
        return iso_duration(&iso.to_lowercase().replace(',', "."));
    }
    if terms(&text).any(|(_, unit)| unit == "M") {
        return Err(Fault::because("`M` could be minutes or months; write `m` for minutes"));
    }
    if text != "0" && text.starts_with(|c: char| c.is_ascii_digit()) && text.parse::<f64>().is_ok()
    {
        return Err(Fault::because(format!("it needs a unit; write `{text}s` or `{text}ms`, say")));
    }
    sum_of_terms(&text.to_lowercase())
}

/// What follows the `P` of ISO 8601, in lower case: days, then `t`, hours, minutes and seconds.
fn iso_duration(text: &str) -> Result<Duration, Fault> {
    let in_order = |part, units: &[&str]| {
        let mut units = units.iter();
        terms(part).all(|(_, unit)| units.any(|&next| next == unit))
    };
    let (date, time) = text.split_once('t').unwrap_or((text, ""));
    if terms(date).any(|(number, unit)| unit == "m" && !number.is_empty()) {
        return Err(Fault::because("`M` before a `T` is months; write `PT5M` for minutes, say"));
    }
    if text.ends_with('t') || !in_order(date, &["d"]) || !in_order(time, &["h", "m", "s"]) {
        return Err(Fault::Form);
    }
    sum_of_terms(&[date, time].concat())
}

/// Splits `1h 30m` into each number and its unit, either of which may be missing.
fn terms(mut text: &str) -> impl Iterator<Item = (&str, &str)> {
    iter::from_fn(move || {
        let (number, rest) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        text = rest.trim_start_matches(char::is_alphabetic);
        let unit = &rest[..rest.len() - text.len()];
        (!number.is_empty() || !unit.is_empty()).then_some((number.trim(), unit))
    })
}

/// `humantime` only names the units. Its own arithmetic refuses a fraction of an hour that is not
/// whole seconds, and panics on some sums just past `Duration::MAX`.
fn sum_of_terms(text: &str) -> Result<Duration, Fault> {
    if text.is_empty() {
        return Err(Fault::Form);
    }
    let nanos = terms(text).try_fold(0_u128, |sum, term| Ok(sum.saturating_add(nanos(term)?)))?;
    let seconds = u64::try_from(nanos / NANOS_PER_SECOND);
    let seconds = seconds.map_err(|_| Fault::because("it is too long"))?;
    Ok(Duration::new(seconds, (nanos % NANOS_PER_SECOND) as u32))
}

/// One term in nanoseconds: exact, or else saturated far above any `Duration`.
fn nanos((number, unit): (&str, &str)) -> Result<u128, Fault> {
    if (number, unit) == ("0", "") {
        return Ok(0);
    }
    let unit = humantime::parse_duration(&format!("1{unit}")).map_err(|_| Fault::Form)?.as_nanos();
    let (whole, fraction) = number.split_once('.').unwrap_or((number, "0"));
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|b| b.is_ascii_digit());
    if !is_digits(whole) || !is_digits(fraction) {
        return Err(Fault::Form);
    }
    // From the last digit to the first, so that no length of fraction overflows.
    let part = fraction.bytes().try_rfold(0, |later, digit| {
        let tenfold = later + u128::from(digit - b'0') * unit;
        tenfold.is_multiple_of(10).then_some(tenfold / 10)
    });
    let part = part.ok_or_else(|| Fault::because("it is finer than a nanosecond"))?;
    Ok(whole.parse().unwrap_or(u128::MAX).saturating_mul(unit).saturating_add(part))
}

/// Every unit is a power of 1024, as in Java's `-Xss512k` and in `ulimit`. `None` is past a `u64`.
pub(crate) fn parse_size(text: &str) -> Result<Option<u64>, Fault> {
    let text = with_unbroken_numbers(text)?;
    if let Ok(bytes) = text.parse() {
        return Ok(Some(bytes));
    }
    // The crate `parse_size` overflows as it rounds some numbers that are longer than a `u64`.
    if text.matches(|c: char| c.is_ascii_digit()).count() > u64::MAX.ilog10() as usize {
        return Err(too_many_digits());
    }
    match parse_size::Config::new().with_binary().parse_size(text) {
        Ok(bytes) => Ok(Some(bytes)),
        Err(parse_size::Error::PosOverflow) => Ok(None),
        Err(_) => Err(Fault::Form),
    }
}

pub(crate) fn parse_stack_size(text: &str) -> Result<usize, Fault> {
    let bytes = parse_size(text)?.unwrap_or(u64::MAX);
    match bytes {
        ..MIN_STACK_BYTES => Err(Fault::because("write at least `16KiB`, with its unit")),
        MIN_STACK_BYTES..=MAX_STACK_BYTES => isize::try_from(bytes)
            .map(isize::unsigned_abs)
            .map_err(|_| Fault::because("it is larger than the address space")),
        _ => Err(Fault::because("write at most `64GiB`; each thread reserves this much")),
    }
}

/// Drops each `_`, and refuses a space within a number. `1 30s` has lost its `m`, and
/// `parse_size` would read `1 512KiB` as 1,512 KiB.
fn with_unbroken_numbers(text: &str) -> Result<String, Fault> {
    let text = text.trim().replace('_', "");
    let in_number = |c: char| c.is_ascii_digit() || c == '.';
    let mut neighbours = text.split_whitespace().zip(text.split_whitespace().skip(1));
    if neighbours.any(|(left, right)| left.ends_with(in_number) && right.starts_with(in_number)) {
        return Err(Fault::because("a number has no unit; to group digits, write `1_000`"));
    }
    Ok(text)
}
