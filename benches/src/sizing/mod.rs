//! `grow = "auto"` beside the best fixed size, a pool of `cpus` threads and tokio's `spawn_blocking`.

mod chart;
mod run;
mod workloads;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Barrier};
use std::time::Duration;
use std::{fs, hint};

use anyhow::{Context, Result, ensure};
use pooltask::Queue;

use self::chart::Phase;
use self::run::{Contender, Level, Run};
use self::workloads::{COLLAPSE, COMPUTE, SLEEP, SLOTS, Workload};
use crate::machine::{self, Condition};
use crate::method::{Quartiles, time};
use crate::report::table;

const CPUS: usize = 2;
const SECOND: Duration = Duration::from_secs(1);

/// Each kind of work in the changing load, and its seconds.
const PHASES: [(&Workload, u32); 7] = [
    (&SLEEP, 2),
    (&COMPUTE, 2),
    (&SLEEP, 2),
    (&SLOTS, 2),
    (&COLLAPSE, 2),
    (&SLEEP, 2),
    (&COLLAPSE, 6),
];

/// The cases that have one figure each: a name, what the figure is, its unit, and how to take it once.
type Case = (&'static str, &'static str, &'static str, fn() -> Result<f64>);
const CASES: [Case; 4] = [
    (
        "neighbour",
        "Throughput that a computing pool keeps beside the `sleep` workload",
        "%",
        neighbour,
    ),
    ("stuck", "Time to free tasks that wait until 32 have started", " ms", stuck),
    ("tiny", "Speed of empty tasks, against the faster of one and two fixed threads", "%", tiny),
    ("sampler", "The sampler's share of one CPU, under the `sleep` workload", "%", sampler),
];

/// Runs the named workloads and cases, or all of them, and prints the results as Markdown.
pub(crate) fn report(names: &[String], rounds: u16, svg: Option<&Path>) -> Result<()> {
    let known = workloads::ALL.iter().map(|workload| workload.name);
    let known = Vec::from_iter(known.chain(["changes"]).chain(CASES.map(|case| case.0)));
    for name in names {
        ensure!(known.contains(&name.as_str()), "`{name}` is not one of {}", known.join(", "));
    }
    let is_chosen = |name: &str| names.is_empty() || names.iter().any(|chosen| chosen == name);
    ensure!(svg.is_none() || is_chosen("changes"), "the chart is of `changes`, so name that too");
    Condition::TwoCpus.impose()?;
    let machine = machine::description()?;
    println!("{machine} Medians of {rounds} runs, with `max = {}`.", run::MAX);

    let mut bench = Bench { rounds, oracles: BTreeMap::new() };
    let chosen = workloads::ALL.iter().filter(|workload| is_chosen(workload.name));
    let rows = chosen.map(|workload| bench.steady(workload)).collect::<Result<_>>()?;
    print_table(
        &[
            "Workload",
            "Knee",
            "`auto`",
            "Its size",
            "Reached in",
            "`cpus` threads",
            "`spawn_blocking`",
        ],
        rows,
    );

    if is_chosen("changes") {
        let (rows, phases) = bench.changes()?;
        print_table(&["The work changes from", "To", "Reached in"], rows);
        if let Some(path) = svg {
            svg::save(path, &chart::draw(&phases, &machine))
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
    }

    let rows = CASES.iter().filter(|case| is_chosen(case.0)).map(|&(name, title, unit, take)| {
        let figure = median((0..rounds).map(|_| take()).collect::<Result<Vec<_>>>()?);
        let decimals = usize::from(figure < 10.0);
        Ok(vec![format!("`{name}`: {title}"), format!("{figure:.decimals$}{unit}")])
    });
    print_table(&["Case", "`auto`"], rows.collect::<Result<_>>()?);
    Ok(())
}

fn print_table(header: &[&str], rows: Vec<Vec<String>>) {
    if !rows.is_empty() {
        println!("\n{}", table(header, rows.into_iter()));
    }
}

fn median(figures: impl IntoIterator<Item = f64>) -> f64 {
    Quartiles::of(figures.into_iter().collect()).median
}

fn seconds(seconds: f64) -> String {
    if seconds.is_finite() { format!("{seconds:.2} s") } else { "never".to_owned() }
}

/// What a sweep of fixed sizes has found.
#[derive(Clone, Copy)]
struct Oracle {
    best_size: usize,
    throughput: f64,
    /// The smallest size that gives 95% of `throughput`.
    knee: usize,
}

impl Oracle {
    fn is_matched_by(self, level: Level) -> bool {
        let knee = self.knee as f64;
        level.throughput >= 0.9 * self.throughput && level.size <= f64::max(1.5 * knee, knee + 1.0)
    }
}

struct Bench {
    rounds: u16,
    oracles: BTreeMap<&'static str, Oracle>,
}

fn throughput(contender: Contender, workload: &Workload, length: Duration) -> Result<f64> {
    let run = Run::start(contender, (workload.work)())?;
    Ok(run.record(length * workload.slowness).settled().throughput)
}

impl Bench {
    fn oracle(&mut self, workload: &Workload) -> Result<Oracle> {
        if let Some(&oracle) = self.oracles.get(workload.name) {
            return Ok(oracle);
        }
        let measure =
            |&size| Ok((size, throughput(Contender::Fixed(size), workload, SECOND * 2 / 3)?));
        let sweep = workload.sizes.iter().map(measure).collect::<Result<Vec<_>>>()?;
        let (best_size, throughput) =
            *sweep.iter().max_by(|a, b| a.1.total_cmp(&b.1)).context("no sizes")?;
        let knee =
            sweep.iter().find(|size| size.1 >= 0.95 * throughput).map_or(best_size, |size| size.0);
        Ok(*self.oracles.entry(workload.name).or_insert(Oracle { best_size, throughput, knee }))
    }

    /// The best size is measured again beside each run, since the highest figure of a sweep is partly luck.
    fn steady(&mut self, workload: &Workload) -> Result<Vec<String>> {
        let (oracle, mut bests, mut traces) = (self.oracle(workload)?, Vec::new(), Vec::new());
        for _ in 0..self.rounds {
            bests.push(throughput(Contender::Fixed(oracle.best_size), workload, SECOND * 2 / 3)?);
            traces.push(
                Run::start(Contender::Auto, (workload.work)())?
                    .record(2 * SECOND * workload.slowness),
            );
        }
        let oracle = Oracle { throughput: median(bests), ..oracle };
        self.oracles.insert(workload.name, oracle);
        let share = |throughput: f64| format!("{:.0}%", 100.0 * throughput / oracle.throughput);
        Ok(vec![
            format!("`{}`: {}", workload.name, workload.title),
            oracle.knee.to_string(),
            share(median(traces.iter().map(|trace| trace.settled().throughput))),
            format!("{:.1}", median(traces.iter().map(|trace| trace.settled().size))),
            seconds(median(
                traces.iter().map(|trace| trace.seconds_until(|level| oracle.is_matched_by(level))),
            )),
            share(throughput(Contender::Fixed(CPUS), workload, SECOND)?),
            share(throughput(Contender::SpawnBlocking, workload, SECOND * 3 / 2)?),
        ])
    }

    /// Returns a row for each change, and the last run.
    fn changes(&mut self) -> Result<(Vec<Vec<String>>, Vec<Phase>)> {
        let oracles =
            PHASES.iter().map(|phase| self.oracle(phase.0)).collect::<Result<Vec<_>>>()?;
        let mut runs = Vec::new();
        for _ in 0..self.rounds {
            let run = Run::start(Contender::Auto, (PHASES[0].0.work)())?;
            runs.push(Vec::from_iter(PHASES.iter().zip(&oracles).map(
                |(&(workload, length), &oracle)| {
                    run.change_to((workload.work)());
                    Phase { name: workload.name, oracle, trace: run.record(length * SECOND) }
                },
            )));
        }
        let row = |index: usize| {
            let reached = |run: &Vec<Phase>| {
                run[index].trace.seconds_until(|level| oracles[index].is_matched_by(level))
            };
            let [from, to] = [index - 1, index].map(|index| format!("`{}`", PHASES[index].0.name));
            vec![from, to, seconds(median(runs.iter().map(reached)))]
        };
        Ok(((1..PHASES.len()).map(row).collect(), runs.pop().unwrap_or_default()))
    }
}

fn neighbour() -> Result<f64> {
    let computing = Run::start(Contender::Fixed(CPUS), (COMPUTE.work)())?;
    let alone = computing.record(SECOND / 2).settled();
    let _sleeping = Run::start(Contender::Auto, (SLEEP.work)())?;
    Ok(100.0 * computing.record(3 * SECOND).settled().throughput / alone.throughput)
}

fn stuck() -> Result<f64> {
    let (pool, barrier) =
        (Contender::Auto.pool(Queue::Unbounded)?.context("ours")?, Arc::new(Barrier::new(32)));
    let tasks = vec![barrier; 32].into_iter().map(|barrier| move || _ = barrier.wait());
    let elapsed = time(|| {
        tasks.for_each(|task| pool.execute(task).expect("the queue is unbounded"));
        pool.wait_idle();
    });
    Ok(elapsed.as_secs_f64() * 1000.0)
}

fn tiny() -> Result<f64> {
    let seconds = |contender: Contender| {
        let pool = contender.pool(Queue::Bounded(10_000))?.context("ours")?;
        let elapsed = time(|| {
            (0..20_000_000)
                .for_each(|id| pool.execute(move || _ = hint::black_box(id)).expect("it blocks"));
            pool.wait_idle();
        });
        anyhow::Ok(elapsed.as_secs_f64())
    };
    Ok(100.0 * seconds(Contender::Fixed(1))?.min(seconds(Contender::Fixed(CPUS))?)
        / seconds(Contender::Auto)?)
}

fn sampler() -> Result<f64> {
    let run = Run::start(Contender::Auto, (SLEEP.work)())?;
    run.record(SECOND / 2);
    let mut threads = fs::read_dir("/proc/self/task")?.flatten().map(|entry| entry.path());
    let is_sampler = |name: String| name.trim() == "pooltask-sizer";
    let thread = threads.find(|path| fs::read_to_string(path.join("comm")).is_ok_and(is_sampler));
    let path = thread.context("the sampler is not running")?.join("schedstat");
    let nanos = || {
        anyhow::Ok(fs::read_to_string(&path)?.split(' ').next().unwrap_or_default().parse::<f64>()?)
    };
    let (before, elapsed) = (nanos()?, time(|| drop(run.record(SECOND))));
    Ok(100.0 * (nanos()? - before) / elapsed.as_nanos() as f64)
}
