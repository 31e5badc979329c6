//! Times pooltask against other thread pools. `README.md` has the commands and the method.

mod apps;
mod capture;
mod case;
mod chart;
mod checksum;
mod jdk;
mod job;
mod machine;
mod method;
mod pools;
mod report;
mod rounds;
mod sizing;
mod suites;
mod tally;
mod workload;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::{Args, Parser, Subcommand};

use crate::case::{Case, Suite};
use crate::method::Method;

#[cfg(feature = "mimalloc")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Times pooltask against other thread pools, and prints the results as Markdown.
#[derive(Parser)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    method: Method,
    /// Samples of each contender on each workload. The default is 11, or 5 for `sizing`.
    #[arg(short, long, global = true, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: Option<u16>,
    /// Give each workload two rows: for the rounds whose crossing was under this, and for the rest.
    #[arg(long, value_name = "NANOS")]
    split: Option<f64>,
    /// Write a chart of the ratios to this file.
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
}

#[derive(Subcommand)]
enum Command {
    /// List the suites, their workloads and the contenders of each.
    List,
    /// Take one sample in this process, as a profiler needs.
    Sample { workload: String, contender: String },
    /// Generate small programs, and time their builds, `Pools::load()` and the listing.
    Apps,
    /// Compare `grow = "auto"` with the best fixed size, `cpus` threads and `spawn_blocking`.
    Sizing {
        /// Run only these workloads.
        names: Vec<String>,
        /// Write a chart of the size under a changing load to this file.
        #[arg(long, value_name = "FILE")]
        svg: Option<PathBuf>,
    },
    /// Time the `checksum` example against the same hashing on rayon.
    Checksum { trees: Vec<PathBuf> },
    #[command(hide = true)]
    ChecksumOnRayon { tree: PathBuf },
    /// Keep one CPU busy until standard input closes.
    #[command(hide = true)]
    Neighbour,
}

#[derive(Args)]
struct Selection {
    /// Suites or workloads to run, or `all`. A trailing `*` matches any ending.
    #[arg(default_value = "main", value_delimiter = ',')]
    workloads: Vec<String>,
    /// Run only these contenders. A trailing `*` matches any ending.
    #[arg(short, long, value_delimiter = ',')]
    contenders: Vec<String>,
    /// Add the JDK's executors. Needs `java` and `javac`, 17 or later.
    #[arg(long)]
    jdk: bool,
}

impl Selection {
    fn suites(&self) -> Result<Vec<Suite>> {
        let mut suites = suites::all();
        // It repeats other suites' workloads, so only its own name selects it.
        suites
            .extend(Some(suites::targets()).filter(|s| self.workloads.iter().any(|w| w == s.name)));
        let selects = |pattern: &str, suite: &str, case: &Case| {
            ["all", suite, &case.name].iter().any(|name| matches(pattern, name))
        };
        for pattern in &self.workloads {
            let known = suites.iter().any(|s| s.cases.iter().any(|c| selects(pattern, s.name, c)));
            ensure!(known, "no suite or workload is named `{pattern}`; `list` shows them");
        }
        for Suite { name, cases, .. } in &mut suites {
            cases.retain(|case| self.workloads.iter().any(|pattern| selects(pattern, name, case)));
        }
        for pattern in &self.contenders {
            let mut all = suites.iter().flat_map(|s| &s.cases).flat_map(|case| &case.contenders);
            let known = all.any(|contender| matches(pattern, contender.name));
            ensure!(known, "these workloads have no contender `{pattern}`; `list` shows them");
        }
        for Suite { cases, .. } in &mut suites {
            cases.iter_mut().for_each(|case| case.contenders.retain(|c| self.admits(c.name)));
            cases.retain(|case| !case.contenders.is_empty());
        }
        suites.retain(|suite| !suite.cases.is_empty());
        Ok(suites)
    }

    fn admits(&self, contender: &str) -> bool {
        let named = self.contenders.iter().any(|pattern| matches(pattern, contender));
        named || if contender == jdk::NAME { self.jdk } else { self.contenders.is_empty() }
    }
}

fn matches(pattern: &str, name: &str) -> bool {
    pattern.strip_suffix('*').map_or(pattern == name, |start| name.starts_with(start))
}

fn main() -> Result<()> {
    let cli = Cli::parse();
    let rounds = cli.rounds.unwrap_or(11);
    match &cli.command {
        None => compare(&cli, rounds)?,
        Some(Command::Sizing { names, svg }) => {
            sizing::report(names, cli.rounds.unwrap_or(5), svg.as_deref())?
        }
        Some(Command::List) => list(),
        Some(Command::Sample { workload, contender }) => {
            println!("{}", sample(workload, contender, cli.method)?);
        }
        Some(Command::Apps) => apps::report(rounds)?,
        Some(Command::Checksum { trees }) => checksum::report(trees, rounds)?,
        Some(Command::ChecksumOnRayon { tree }) => checksum::on_rayon(tree),
        Some(Command::Neighbour) => machine::spin_until_input_closes()?,
    }
    Ok(())
}

fn compare(cli: &Cli, rounds: u16) -> Result<()> {
    let suites = cli.selection.suites()?;
    let machine = machine::description()?;
    println!("{machine}\n\n{}", report::legend(rounds));
    let mut rows = Vec::new();
    for suite in &suites {
        let measured = rounds::measure(suite, rounds, cli.method, cli.split)?;
        println!("\n## {}\n\n{}", suite.title, report::tables(&measured));
        rows.extend(measured);
    }
    if let Some(path) = &cli.svg {
        svg::save(path, &chart::ratios(&rows, &machine))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

fn list() {
    for suite in suites::all().into_iter().chain([suites::targets()]) {
        println!("{}: {}", suite.name, suite.title);
        for case in &suite.cases {
            let contenders: Vec<_> = case.contenders.iter().map(|c| c.name).collect();
            println!("  {:28}{}\n  {:28}  {}", case.name, case.title, "", contenders.join(" "));
        }
    }
}

fn sample(workload: &str, contender: &str, method: Method) -> Result<f64> {
    let case = suites::find(workload)
        .with_context(|| format!("no workload is named `{workload}`; `list` shows them"))?;
    let contender = (case.contenders.iter().find(|c| c.name == contender))
        .with_context(|| format!("`{workload}` has no contender `{contender}`"))?;
    method.start_watchdog();
    let _neighbour = case.condition.impose()?;
    let figure = (contender.sample)(method)?;
    tally::verify()?;
    Ok(figure)
}
