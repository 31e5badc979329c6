//! Races submits, cancels, panics, timers, batches, scopes, resizes and shutdowns, over pools with random
//! settings and features. Then mixes every way of waiting for room, and checks that each makes progress.
//!
//! | Variable | Meaning | Default |
//! |---|---|---|
//! | `STRESS_TASKS` | How many tasks to submit. | 100,000 |
//! | `STRESS_ROUNDS` | How many pools to check for progress. | 6 |
//! | `STRESS_SEED` | The first round's seed. It fixes the choices, and not the threads' timing. | 0 |
//! | `STRESS_MEGABYTES` | The most memory that the process may hold at once. | 64 |

mod batches;
mod chore;
mod client;
mod future;
mod ledger;
mod owner;
mod progress;
mod report;
mod round;
mod scene;
mod scopes;
mod terms;
mod workers;

use std::io::{self, Write};
use std::time::Instant;
use std::{env, fmt, fs};

use test_support::{eventually_eq, watchdog};

use crate::round::Round;

fn variable(name: &str, default: u64) -> u64 {
    let Ok(text) = env::var(name) else { return default };
    text.replace('_', "").parse().unwrap_or_else(|error| panic!("{name}={text:?}: {error}"))
}

/// A figure that Linux keeps about this process. Other systems skip the checks that need one.
fn process_figure(name: &str) -> Option<u64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix(name))?;
    line.split_whitespace().next()?.parse().ok()
}

/// Not `eprintln!`, whose output the harness would lose if the watchdog ended the process.
fn say(message: fmt::Arguments<'_>) {
    let _ = writeln!(io::stderr(), "{message}");
}

/// One test, since it counts the process's threads.
#[test]
fn every_task_has_one_fate_and_nobody_starves() {
    check_fates();
    check_progress();
}

fn check_progress() {
    let (rounds, first_seed) = (variable("STRESS_ROUNDS", 6), variable("STRESS_SEED", 0));
    let (mut ran, mut watches) = (0, 0);
    for round in 0..rounds {
        let _watchdog = watchdog();
        let (tasks, episodes) = progress::play(first_seed.wrapping_add(round));
        (ran, watches) = (ran + tasks, watches + episodes);
    }
    println!("{rounds} pools made progress: {ran} ran, with {watches} turns of the witness");
}

fn check_fates() {
    let (goal, first_seed) = (variable("STRESS_TASKS", 100_000), variable("STRESS_SEED", 0));
    let most_kilobytes = variable("STRESS_MEGABYTES", 64) * 1024;
    let (start, threads) = (Instant::now(), process_figure("Threads:"));
    let (mut submitted, mut ran, mut seed) = (0, 0, first_seed);
    say(format_args!("STRESS_SEED={first_seed} STRESS_TASKS={goal}"));

    while submitted < goal {
        let tenths = submitted * 10 / goal;
        let watchdog = watchdog();
        let stats = Round::new(seed, goal).play(|| {
            // It has a thread too, and what is left of the round has its own deadlines.
            drop(watchdog);
            eventually_eq("every thread to end", threads, || process_figure("Threads:"));
        });
        (submitted, ran) = (submitted + stats.submitted, ran + stats.completed + stats.panicked);
        seed = seed.wrapping_add(1);

        let peak = process_figure("VmHWM:").unwrap_or(0);
        assert!(peak <= most_kilobytes, "{peak} kB held by seed {seed}");
        if submitted * 10 / goal > tenths {
            let (time, held) = (start.elapsed(), process_figure("VmRSS:").unwrap_or(0));
            println!(
                "{time:.1?}: next seed {seed}, {submitted} submitted, {ran} ran, {held} kB held, \
                 {peak} kB at most"
            );
        }
    }
}
