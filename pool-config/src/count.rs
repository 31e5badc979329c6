//! Counts: whole numbers, and arithmetic over `cpus`.

use std::num::NonZero;
use std::ops::RangeInclusive;
use std::thread;

use crate::error::Fault;

/// The most threads that one pool may have.
pub const MAX_THREADS: usize = 32_768;

/// The largest bound that a queue may have.
pub const MAX_QUEUE_BOUND: usize = u32::MAX as usize;

/// How deep parentheses may nest. A count may be parsed on a worker with a small stack.
const MAX_DEPTH: usize = 8;

/// The number of processors. It is measured once, since the answer depends on the affinity of the
/// thread that asks, and any thread may change a pool's settings later.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cpus(usize);

impl Cpus {
    pub(crate) fn measure() -> Self {
        Self(thread::available_parallelism().map_or(1, NonZero::get))
    }

    pub(crate) fn get(self) -> usize {
        self.0
    }
}

impl From<usize> for Cpus {
    fn from(cpus: usize) -> Self {
        Self(cpus)
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Count {
    pub(crate) number: usize,
    pub(crate) uses_cpus: bool,
}

impl Count {
    /// Without `cpus`, an expression that uses it is checked for its form and counts as 1.
    pub(crate) fn parse(
        text: &str,
        range: RangeInclusive<usize>,
        cpus: Option<&Cpus>,
    ) -> Result<Self, Fault> {
        let mut parser = Parser { rest: text, cpus, uses_cpus: false, depth: 0 };
        let result = parser.sum()?;
        if !parser.rest.trim().is_empty() {
            return Err(Fault::Form);
        }
        let uses_cpus = parser.uses_cpus;
        let number = match result {
            None => 1,
            Some(result) if uses_cpus => result.floor().max(1),
            Some(_) if has_thousands_point(text) => {
                return Err(Fault::because("the `.` is ambiguous; write `1` or `1000`, say"));
            }
            Some(result) => result.whole().ok_or(Fault::because("write a whole number"))?,
        };
        match usize::try_from(number) {
            Ok(number) if range.contains(&number) => Ok(Self { number, uses_cpus }),
            _ => {
                let actual =
                    if uses_cpus { format!("it is {number} here; ") } else { String::new() };
                let (least, most) = range.into_inner();
                Err(Fault::because(format!("{actual}write a count from {least} to {most}")))
            }
        }
    }
}

/// Whether `text` is like `1.000`, which is a thousand in much of the world.
fn has_thousands_point(text: &str) -> bool {
    text.trim().split_once('.').is_some_and(|(_, fraction)| fraction == "000")
}

/// An exact fraction, so that `cpus / 3 * 3` and `0.7 * cpus` never round down one too far.
#[derive(Clone, Copy)]
struct Ratio {
    top: i128,
    /// Always positive.
    bottom: i128,
}

#[derive(Clone, Copy, PartialEq)]
enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Min,
    Max,
}

impl Ratio {
    fn floor(self) -> i128 {
        self.top.div_euclid(self.bottom)
    }

    fn whole(self) -> Option<i128> {
        (self.top % self.bottom == 0).then(|| self.floor())
    }

    /// Returns `None` on overflow. The caller has ruled out a divisor of zero.
    fn apply(self, operator: Operator, other: Self) -> Option<Self> {
        let left = self.top.checked_mul(other.bottom)?;
        let right = other.top.checked_mul(self.bottom)?;
        let bottom = self.bottom.checked_mul(other.bottom)?;
        let (top, bottom) = match operator {
            Operator::Add => (left.checked_add(right)?, bottom),
            Operator::Subtract => (left.checked_sub(right)?, bottom),
            Operator::Multiply => (self.top.checked_mul(other.top)?, bottom),
            Operator::Divide => (left.checked_mul(right.signum())?, right.checked_abs()?),
            Operator::Min => (left.min(right), bottom),
            Operator::Max => (left.max(right), bottom),
        };
        Some(Self { top, bottom })
    }
}

/// `None` stands for a number that depends on an unknown `cpus`.
type Operand = Option<Ratio>;

/// Evaluates as it parses.
struct Parser<'a> {
    rest: &'a str,
    cpus: Option<&'a Cpus>,
    uses_cpus: bool,
    depth: usize,
}

impl Parser<'_> {
    fn sum(&mut self) -> Result<Operand, Fault> {
        self.chain([("+", Operator::Add), ("-", Operator::Subtract)], Self::product)
    }

    fn product(&mut self) -> Result<Operand, Fault> {
        self.chain([("*", Operator::Multiply), ("/", Operator::Divide)], Self::atom)
    }

    fn chain(
        &mut self,
        operators: [(&str, Operator); 2],
        operand: fn(&mut Self) -> Result<Operand, Fault>,
    ) -> Result<Operand, Fault> {
        let mut left = operand(self)?;
        while let Some((_, operator)) = operators.into_iter().find(|(sign, _)| self.eat(sign)) {
            left = combine(left, operator, operand(self)?)?;
        }
        Ok(left)
    }

    fn atom(&mut self) -> Result<Operand, Fault> {
        if self.eat("(") {
            self.sum_until(")")
        } else if self.eat("cpus") {
            self.uses_cpus = true;
            Ok(self.cpus.map(|cpus| Ratio { top: cpus.get() as i128, bottom: 1 }))
        } else if self.eat("min") {
            self.call(Operator::Min)
        } else if self.eat("max") {
            self.call(Operator::Max)
        } else {
            self.number().map(Some)
        }
    }

    fn call(&mut self, function: Operator) -> Result<Operand, Fault> {
        self.expect("(")?;
        combine(self.sum_until(",")?, function, self.sum_until(")")?)
    }

    fn sum_until(&mut self, end: &str) -> Result<Operand, Fault> {
        if self.depth == MAX_DEPTH {
            return Err(Fault::because(format!("it is nested more than {MAX_DEPTH} deep")));
        }
        self.depth += 1;
        let sum = self.sum()?;
        self.depth -= 1;
        self.expect(end)?;
        Ok(sum)
    }

    fn number(&mut self) -> Result<Ratio, Fault> {
        self.eat("+");
        let whole = self.digits();
        let fraction = if self.eat(".") { self.digits() } else { String::new() };
        if whole.is_empty() && fraction.is_empty() {
            return Err(Fault::Form);
        }
        let top = (whole + &fraction).parse().ok();
        let bottom = 10_i128.checked_pow(fraction.len() as u32);
        top.zip(bottom).map(|(top, bottom)| Ratio { top, bottom }).ok_or_else(too_many_digits)
    }

    fn digits(&mut self) -> String {
        let rest = self.rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == '_');
        let digits = self.rest[..self.rest.len() - rest.len()].replace('_', "");
        self.rest = rest;
        digits
    }

    fn expect(&mut self, token: &str) -> Result<(), Fault> {
        self.eat(token).then_some(()).ok_or(Fault::Form)
    }

    fn eat(&mut self, token: &str) -> bool {
        self.rest = self.rest.trim_start();
        let split = self.rest.split_at_checked(token.len());
        let Some((_, rest)) = split.filter(|(start, _)| start.eq_ignore_ascii_case(token)) else {
            return false;
        };
        self.rest = rest;
        true
    }
}

fn combine(left: Operand, operator: Operator, right: Operand) -> Result<Operand, Fault> {
    if operator == Operator::Divide && right.is_some_and(|divisor| divisor.top == 0) {
        return Err(Fault::because("it divides by zero"));
    }
    let known = left.zip(right);
    known.map(|(left, right)| left.apply(operator, right).ok_or_else(too_many_digits)).transpose()
}

pub(crate) fn too_many_digits() -> Fault {
    Fault::because("its numbers have too many digits")
}
