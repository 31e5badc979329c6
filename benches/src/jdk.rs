//! The JDK's executors, sampled by `jdk/Sample.java` in a new JVM each time.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use anyhow::Result;

use crate::case::{Contender, Side};
use crate::pools::{Queue, Shape, WhenFull};
use crate::rounds::output_of;
use crate::workload::Workload;

pub(crate) const NAME: &str = "jdk";
const SOURCE: &str = include_str!("../jdk/Sample.java");

/// `None` for what the JDK's harness lacks, or cannot compare: a JVM's size follows its collector.
pub(crate) fn pool(side: Side, shape: Shape, workload: Workload) -> Option<Contender> {
    let workload = match workload {
        Workload::Burst { producers, tasks } => format!("burst {producers} {tasks}"),
        Workload::Stream { work } => format!("stream {}", work.as_nanos()),
        Workload::Batch(size) => format!("batch {size}"),
        Workload::Utilisation { work } => format!("utilisation {}", work.as_nanos()),
        Workload::TrickleLatency => "trickle-latency".into(),
        Workload::TrickleCpu => "trickle-cpu".into(),
        Workload::BurstOf { .. }
        | Workload::Scatter(_)
        | Workload::WaitForRoom { .. }
        | Workload::Footprint => return None,
    };
    Some(contender(side, shape, workload))
}

pub(crate) fn timers(shape: Shape, count: u64) -> Contender {
    contender(Side::Rival, shape, format!("timers {count}"))
}

fn contender(side: Side, Shape { core, max, queue, .. }: Shape, workload: String) -> Contender {
    let (queue, bound) = match queue {
        Queue::Unbounded => ("unbounded", 0),
        Queue::Priority => ("priority", 0),
        Queue::Bounded(bound, WhenFull::Block) => ("block", bound),
        Queue::Bounded(bound, WhenFull::CallerRuns) => ("caller-runs", bound),
    };
    side.enter(NAME, move |method| {
        let (millis, steps) = (method.millis, method.steps_per_micro());
        let arguments = format!("{millis} {steps} {core} {max} {queue} {bound} {workload}");
        let mut java = Command::new("java");
        // The throughput collector, and a heap that need not grow.
        java.args(["-XX:+UseParallelGC", "-Xms1g", "-cp"]).arg(classes()?).arg("Sample");
        Ok(output_of(java.args(arguments.split(' ')))?.trim().parse()?)
    })
}

/// Compiles beside this program, unless the same source has been compiled there already.
fn classes() -> Result<PathBuf> {
    let classes = env::current_exe()?.with_file_name("jdk-classes");
    let (source, compiled) = (classes.join("Sample.java"), classes.join("compiled.txt"));
    if !fs::read_to_string(&compiled).is_ok_and(|text| text == SOURCE) {
        fs::create_dir_all(&classes)?;
        fs::write(&source, SOURCE)?;
        output_of(Command::new("javac").arg(&source))?;
        fs::rename(source, compiled)?;
    }
    Ok(classes)
}
