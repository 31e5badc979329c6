//! Lists of processors, as `taskset --cpu-list` and cgroups write them: `0-3,8`.

use std::collections::BTreeSet;

use crate::count::Cpus;
use crate::error::Fault;
use crate::grammar::Syntax;

/// The last processor that Linux's `cpu_set_t` holds.
pub(crate) const LAST_CPU: usize = 1023;

/// Some processors' numbers, in order and each once.
pub(crate) struct CpuList;

impl Syntax for CpuList {
    type Value = Vec<usize>;

    fn parse(text: &str, _: Option<&Cpus>) -> Result<Vec<usize>, Fault> {
        let mut cpus = BTreeSet::new();
        for range in text.split(',') {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            let (first, last) = (number(first)?, number(last)?);
            if first > last {
                return Err(Fault::because(format!(
                    "a range runs upwards; write `{last}-{first}`"
                )));
            }
            cpus.extend(first..=last);
        }
        Ok(cpus.into_iter().collect())
    }

    /// Never longer than any other text for the same list, so it is within a value's limit.
    fn text(cpus: &Vec<usize>) -> String {
        let ranges = cpus.chunk_by(|cpu, next| cpu + 1 == *next).map(|run| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run[0].to_string(),
        });
        Vec::from_iter(ranges).join(",")
    }
}

fn number(text: &str) -> Result<usize, Fault> {
    let text = text.trim();
    if text.is_empty() || !text.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(Fault::Form);
    }
    let too_high = || Fault::because(format!("write processors' numbers from 0 to {LAST_CPU}"));
    text.parse().ok().filter(|&cpu| cpu <= LAST_CPU).ok_or_else(too_high)
}
