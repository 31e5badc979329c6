//! The search, against a simulated pool. Every run is seeded, and no test reads a clock.

mod simulator;

use std::time::Duration;

use self::simulator::Downstream::{Collapses, Gathers, Queues, Refuses, Unlimited};
use self::simulator::Spread::{Even, Exponential, HeavyTailed, Rare};
use self::simulator::{Oracle, Outcome, Random, Simulator, Workload};
use super::sample::{Sample, Usage};
use super::search::Search;

const PLAIN: Workload = Workload {
    cpus: 2,
    max: 256,
    compute: 0.00002,
    call: 0.0,
    spread: Even,
    downstream: Unlimited,
    clients: usize::MAX,
    rivals: 0,
    has_usage: true,
};
const COMPUTE: Workload = Workload { compute: 0.001, ..PLAIN };
const SLEEP: Workload = Workload { compute: 0.00015, call: 0.01, ..PLAIN };
const SLOTS: Workload = Workload { call: 0.005, downstream: Queues(16), ..PLAIN };
const COLLAPSE: Workload = Workload { call: 0.002, downstream: Collapses(8), ..PLAIN };

fn quantile(figures: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut figures = Vec::from_iter(figures);
    figures.sort_by(f64::total_cmp);
    figures[(share * (figures.len() - 1) as f64) as usize]
}

/// The median of five seeds.
fn median(figure: impl FnMut(u64) -> f64) -> f64 {
    quantile((0..5).map(figure), 0.5)
}

/// Two seconds of a pool that has had one to find its size.
fn settled(workload: Workload, seed: u64) -> Outcome {
    let mut pool = Simulator::new(workload, seed);
    pool.run(1.0);
    pool.run(2.0)
}

/// When the first tenth of a second begins in which the pool matches the oracle, if that is within ten seconds.
fn seconds_to_match(pool: &mut Simulator, oracle: Oracle) -> f64 {
    let matches =
        |it: Outcome| it.throughput >= 0.9 * oracle.throughput && it.size <= 1.5 * oracle.knee;
    (0..100)
        .position(|_| matches(pool.run(0.1)))
        .map_or(f64::INFINITY, |tenths| tenths as f64 / 10.0)
}

#[track_caller]
fn assert_matches_the_oracle(workload: Workload, within_seconds: f64) {
    let (oracle, runs) =
        (Oracle::of(workload), [0, 1, 2, 3, 4].map(|seed| settled(workload, seed)));
    let share = quantile(runs.map(|run| run.throughput / oracle.throughput), 0.5);
    let size = quantile(runs.map(|run| run.size), 0.5);
    let seconds = median(|seed| seconds_to_match(&mut Simulator::new(workload, seed), oracle));
    assert!(
        share >= 0.9 && size <= 1.5 * oracle.knee && seconds <= within_seconds,
        "{share:.2} of {oracle:?}, on {size:.1} threads after {seconds} s, for {workload:?}"
    );
}

#[test]
fn each_kind_of_work_gets_its_size_within_half_a_second() {
    let half = Workload { compute: 0.001, call: 0.001, ..PLAIN };
    let mutex = Workload { compute: 0.0002, call: 0.001, downstream: Queues(1), ..PLAIN };
    for workload in [COMPUTE, SLEEP, half, SLOTS, COLLAPSE, mutex] {
        assert_matches_the_oracle(workload, 0.5);
    }
}

#[test]
fn heavy_tails_do_not_mislead_it() {
    assert_matches_the_oracle(Workload { compute: 0.0002, spread: HeavyTailed, ..SLEEP }, 0.5);
    assert_matches_the_oracle(Workload { spread: HeavyTailed, ..SLOTS }, 0.5);
}

#[test]
fn rare_long_tasks_do_not_clog_the_pool() {
    assert_matches_the_oracle(Workload { call: 0.01, spread: Rare, ..COMPUTE }, 1.0);
}

#[test]
fn quick_failures_are_not_throughput() {
    assert_matches_the_oracle(Workload { downstream: Refuses(16), ..SLOTS }, 0.5);
}

#[test]
fn a_downstream_that_fails_every_call_gets_few_callers() {
    let down = Workload { downstream: Refuses(0), ..SLOTS };
    assert!(median(|seed| settled(down, seed).size) < 3.0);

    for seed in 0..5 {
        let mut pool = Simulator::new(SLEEP, seed);
        pool.run(1.0);
        pool.workload = down;
        pool.run(4.0);
        assert!(pool.run(2.0).size < 3.0, "seed {seed}");
    }
}

#[test]
fn it_works_from_completions_alone() {
    for workload in [COMPUTE, SLEEP, SLOTS] {
        assert_matches_the_oracle(Workload { has_usage: false, ..workload }, 0.5);
    }
}

#[test]
fn many_processors_are_filled_and_do_not_swamp_a_downstream() {
    let mixed = Workload { compute: 0.005, call: 0.005, max: 1024, ..PLAIN };
    for workload in [Workload { compute: 0.005, ..PLAIN }, mixed, COLLAPSE] {
        assert_matches_the_oracle(Workload { cpus: 64, ..workload }, 0.5);
    }
}

#[test]
fn long_computations_are_no_stall() {
    assert!(settled(Workload { compute: 1.0, ..PLAIN }, 0).size <= 2.0);
}

#[test]
fn a_computing_neighbour_keeps_a_quarter_of_the_processors() {
    let outcome = settled(Workload { rivals: 2, ..SLEEP }, 0);
    assert!(outcome.rivals_cpus >= 0.5, "{outcome:?}");
    assert!(outcome.throughput >= 0.5 * Oracle::of(SLEEP).throughput, "{outcome:?}");
}

#[test]
fn tasks_that_wait_for_queued_tasks_get_them_threads() {
    let gathering = Workload { downstream: Gathers(32), ..SLOTS };
    assert!(Simulator::new(gathering, 0).run(0.3).throughput > 0.0);

    // Whatever the search was doing when the tasks began to wait.
    for ticks in 0..150 {
        let mut pool = Simulator::new([COMPUTE, SLOTS, COLLAPSE][ticks % 3], 0);
        pool.run(0.005 * ticks as f64);
        pool.workload = Workload { downstream: Gathers(200), ..SLOTS };
        let ended = pool.run(3.0).throughput * 3.0;
        assert!(ended >= 200.0, "stuck after {ticks} ticks");
    }
}

#[test]
fn a_trial_that_clears_the_backlog_is_still_judged() {
    let best = Oracle::of(COLLAPSE).throughput;
    for clients in 9..=20 {
        let share =
            median(|seed| settled(Workload { clients, ..COLLAPSE }, seed).throughput / best);
        assert!(share >= 0.88, "{share:.2} with {clients} clients");
    }
}

#[test]
fn growth_stops_when_the_backlog_is_cleared() {
    for clients in [3, 10, 20, 50] {
        let size = settled(Workload { clients, ..SLEEP }, 0).size;
        assert!((clients as f64..2.0 * clients as f64).contains(&size), "{size} for {clients}");
    }
}

#[test]
fn without_a_backlog_the_size_stays() {
    assert_eq!(settled(Workload { clients: 2, ..SLEEP }, 0).size, 2.0);
}

fn seconds_to_follow(from: Workload, to: Workload) -> f64 {
    let oracle = Oracle::of(to);
    median(|seed| {
        let mut pool = Simulator::new(from, seed);
        // The change comes at a different point of the search each time.
        pool.run(1.0 + 0.13 * seed as f64);
        pool.workload = to;
        seconds_to_match(&mut pool, oracle)
    })
}

#[test]
fn a_change_of_work_is_followed_within_a_second() {
    let more_slots = Workload { downstream: Queues(48), ..SLOTS };
    let changes = [
        (COMPUTE, SLEEP),
        (SLEEP, COMPUTE),
        (SLEEP, SLOTS),
        (SLOTS, COLLAPSE),
        (COLLAPSE, SLEEP),
        (SLOTS, more_slots),
    ];
    for (from, to) in changes {
        let seconds = seconds_to_follow(from, to);
        assert!(seconds <= 1.0, "{seconds} s from {from:?} to {to:?}");
    }
}

#[test]
fn a_collapse_at_full_size_is_over_within_five_seconds() {
    let seconds = seconds_to_follow(SLEEP, COLLAPSE);
    assert!(seconds <= 5.0, "{seconds} s");
}

fn random_workload(random: &mut Random) -> Workload {
    let callers = random.between(2.0, 100.0) as usize;
    Workload {
        cpus: random.pick(&[1, 2, 4, 8, 16]),
        compute: random.between(0.0002, 0.005),
        call: random.between(0.0005, 0.01),
        spread: random.pick(&[Even, Exponential, HeavyTailed]),
        downstream: random.pick(&[
            Unlimited,
            Queues(callers),
            Collapses(callers),
            Refuses(callers),
        ]),
        has_usage: random.unit() < 0.8,
        ..PLAIN
    }
}

/// Compares each seed's `run` with its workload's oracle. `SIZING_SEEDS=500` tries more seeds, and `--nocapture`
/// shows the figures.
#[track_caller]
fn assert_near_the_oracles(first_seed: u64, run: impl Fn(u64) -> (Workload, Outcome)) {
    let seeds = std::env::var("SIZING_SEEDS").map_or(40, |count| count.parse().unwrap());
    let (shares, sizes): (Vec<_>, Vec<_>) = (first_seed..first_seed + seeds)
        .map(|seed| {
            let (workload, outcome) = run(seed);
            let oracle = Oracle::of(workload);
            (outcome.throughput / oracle.throughput, outcome.size / oracle.knee)
        })
        .unzip();
    let [worst, decile, middle] = [0.0, 0.1, 0.5].map(|share| quantile(shares.clone(), share));
    let size = quantile(sizes, 0.9);
    println!(
        "median {middle:.3}, worst decile {decile:.3}, worst {worst:.3}; 90% on at most {size:.2} times the knee"
    );
    assert!(middle >= 0.95 && decile >= 0.85 && size <= 1.5);
}

#[test]
fn random_workloads_get_nearly_all_of_their_throughput() {
    assert_near_the_oracles(70_000, |seed| {
        let workload = random_workload(&mut Random(seed));
        (workload, settled(workload, seed))
    });
}

#[test]
fn random_workloads_get_nearly_all_of_their_throughput_a_second_after_a_change() {
    assert_near_the_oracles(80_000, |seed| {
        let mut random = Random(seed);
        let from = random_workload(&mut random);
        let to =
            Workload { cpus: from.cpus, has_usage: from.has_usage, ..random_workload(&mut random) };
        let mut pool = Simulator::new(from, seed);
        pool.run(1.0 + random.unit());
        pool.workload = to;
        pool.run(1.0);
        (to, pool.run(2.0))
    });
}

#[test]
fn absurd_samples_keep_the_size_within_its_bounds() {
    for seed in 0..100 {
        let (mut random, mut search, mut size, mut bounds) =
            (Random(seed), Search::new(1), 1, (1, 1));
        for _ in 0..1000 {
            if random.unit() < 0.01 {
                let least = random.pick(&[1, 1, 8, 32_768]);
                bounds = (least, least.max(random.pick(&[1, 2, 256, 32_768])));
            }
            let seconds = [0.0, -1.0, 1e-300, 0.02, 0.02, 1e300, f64::INFINITY, f64::NAN];
            let usage = Usage { running: random.pick(&seconds), blocked: random.pick(&seconds) };
            let times = [0, 5, 5, 5, 5, 3000, u64::MAX].map(Duration::from_millis);
            let counts = [0, 0, 1, 50, 50, 40_000, u64::MAX];
            let sample = Sample {
                elapsed: random.pick(&times),
                ended: random.pick(&counts),
                succeeded: random.pick(&counts),
                busy: random.pick(&[0, 1, size, size, size, usize::MAX]),
                age: random.pick(&times),
                has_backlog: random.unit() < 0.9,
                usage: (seed % 2 == 0).then_some(usage),
                contested_cpus: (random.unit() < 0.1).then(|| random.pick(&seconds)),
                cpus: random.pick(&[1, 2, 1024]),
                size: if random.unit() < 0.01 { random.pick(&[0, usize::MAX]) } else { size },
                least: bounds.0,
                most: bounds.1,
            };
            size = search.next_size(&sample);
            assert!((bounds.0..=bounds.1).contains(&size), "{size} after {sample:?}, seed {seed}");
            let reason = search.sizing().to_string();
            assert!(!reason.contains("NaN") && !reason.contains("inf"), "{reason}");
        }
    }
}

#[test]
fn it_says_why() {
    let table = [
        (SLOTS, "16 threads: 18 gave no more, and 14 gave 12% less"),
        (COMPUTE, "2 threads: the processors are full, and 1 gave 50% less"),
        (Workload { downstream: Gathers(200), ..SLOTS }, "with fewer, tasks waited and none ended"),
        (Workload { rivals: 2, ..SLEEP }, "another pool needs the processors"),
        (SLOTS, "32 threads, on trial against 16: 8 gave 50% less"),
    ];
    for (workload, expected) in table {
        let mut pool = Simulator::new(workload, 0);
        let said = Vec::from_iter((0..600).map(|_| {
            pool.run(0.005);
            pool.search.as_ref().unwrap().sizing().to_string()
        }));
        assert!(
            said.iter().any(|it| it.contains(expected)),
            "not {expected:?}, but {:?}",
            said.last()
        );
    }
}
