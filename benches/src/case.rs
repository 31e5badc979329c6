//! What the tables of workloads are made of.

use anyhow::Result;

use crate::machine::Condition;
use crate::method::Method;

/// Cases that are measured and printed together.
pub(crate) struct Suite {
    pub(crate) name: &'static str,
    pub(crate) title: &'static str,
    pub(crate) cases: Vec<Case>,
}

/// One row of a table: a workload, who runs it, and what pooltask aims for.
pub(crate) struct Case {
    pub(crate) name: String,
    pub(crate) title: String,
    pub(crate) unit: Unit,
    pub(crate) target: Target,
    pub(crate) condition: Condition,
    pub(crate) contenders: Vec<Contender>,
}

impl Case {
    /// A case in nanoseconds a task, on two otherwise idle CPUs.
    pub(crate) fn new(
        name: impl Into<String>,
        title: impl Into<String>,
        target: Target,
        contenders: Vec<Contender>,
    ) -> Self {
        let (name, title) = (name.into(), title.into());
        Self { name, title, unit: Unit::Nanos, target, condition: Condition::TwoCpus, contenders }
    }
}

pub(crate) struct Contender {
    pub(crate) name: &'static str,
    pub(crate) side: Side,
    /// Runs at most once in a process, so it may set process-wide state.
    pub(crate) sample: Box<dyn Fn(Method) -> Result<f64>>,
}

/// How a contender counts in the ratio.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Side {
    /// The worst of these counts.
    Ours,
    /// The best of these counts.
    Rival,
    /// Shown and not counted.
    Bystander,
}

impl Side {
    pub(crate) fn enter(
        self,
        name: &'static str,
        sample: impl Fn(Method) -> Result<f64> + 'static,
    ) -> Contender {
        Contender { name, side: self, sample: Box::new(sample) }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Unit {
    Nanos,
    Micros,
    Bytes,
    Percent,
}

impl Unit {
    pub(crate) fn symbol(self) -> &'static str {
        match self {
            Self::Nanos => "ns",
            Self::Micros => "µs",
            Self::Bytes => "B",
            Self::Percent => "%",
        }
    }

    /// The figure on a scale where less is better.
    pub(crate) fn cost(self, figure: f64) -> f64 {
        match self {
            Self::Percent => figure.recip(),
            Self::Nanos | Self::Micros | Self::Bytes => figure,
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Target {
    /// At least this many times as good as the best rival.
    Ratio(f64),
    /// At most this much above the best rival, in the case's unit.
    Within(f64),
    /// The ratio is reported, and not judged.
    Compared,
    /// The difference is reported, and not judged.
    Stated,
}
