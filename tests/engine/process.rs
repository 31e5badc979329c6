//! What only a whole process shows. Each test runs this binary again, with itself as the only test.

use std::any::type_name_of_val;
use std::io::{self, BufRead, BufReader};
use std::process::{Child, Command, Output, Stdio};
use std::time::Duration;
use std::{env, thread};

use test_support::{HOUR, sized, stall, watchdog};

const IS_CHILD: &str = "ENGINE_TEST_IS_CHILD";

/// Starts a process that runs `main` and exits. In that process, returns `None`.
pub fn start(main: impl FnOnce()) -> Option<Child> {
    start_with(&[], main)
}

fn start_with(variables: &[(&str, &str)], main: impl FnOnce()) -> Option<Child> {
    if env::var_os(IS_CHILD).is_some() {
        main();
        return None;
    }
    let (_crate, path) = type_name_of_val(&main).split_once("::").unwrap();
    let mut command = Command::new(env::current_exe().unwrap());
    command.args([path.trim_end_matches("::{{closure}}"), "--exact", "--nocapture"]);
    command.env(IS_CHILD, "1").env("RUST_BACKTRACE", "full").envs(variables.iter().copied());
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    Some(command.spawn().unwrap())
}

/// The exit code, and all that was printed.
pub fn finish(child: Child) -> (Option<i32>, String) {
    let Output { status, stdout, stderr } = child.wait_with_output().unwrap();
    (status.code(), String::from_utf8_lossy(&[stdout, stderr].concat()).into_owned())
}

/// Runs a test's body where no other test's threads, memory or subscriber can be seen.
pub fn alone(body: impl FnOnce()) {
    alone_with(&[], body);
}

/// Like [`alone`], where the system refuses each thread that asks for no size of stack. The body runs on the
/// main thread, under its parent's watchdog.
pub fn alone_without_plain_threads(body: impl FnOnce()) {
    let _watchdog = env::var_os(IS_CHILD).is_none().then(watchdog);
    let impossible_stack = (usize::MAX / 4).to_string();
    alone_with(&[("RUST_MIN_STACK", &impossible_stack), ("RUST_TEST_THREADS", "1")], body);
}

fn alone_with(variables: &[(&str, &str)], body: impl FnOnce()) {
    let Some((code, text)) = start_with(variables, body).map(finish) else { return };
    assert!(code == Some(0) && text.contains("1 passed"), "{text}");
}

#[test]
fn accepted_work_survives_the_end_of_main() {
    let _watchdog = watchdog();
    let main = || {
        let pool = sized(2, 2, "unbounded").build().unwrap();
        for _ in 0..100 {
            let task = || {
                thread::sleep(Duration::from_millis(1));
                println!("a task ran");
            };
            pool.execute(task).unwrap();
        }
    };
    let Some((code, text)) = start(main).map(finish) else { return };
    assert_eq!((code, text.matches("a task ran").count()), (Some(0), 100), "{text}");
}

#[test]
fn a_panic_in_main_cancels_an_endless_task_and_exits() {
    let _watchdog = watchdog();
    let main = || {
        let pool = sized(1, 1, "unbounded").build().unwrap();
        pool.execute_with(|cx| while cx.sleep(HOUR) {}).unwrap();
        panic!("main failed");
    };
    let Some((code, text)) = start(main).map(finish) else { return };
    assert_eq!(code, Some(101), "{text}");
    assert!(text.contains("main failed") && text.contains("gave up draining"), "{text}");
}

#[test]
fn a_slow_drain_says_on_stderr_what_it_waits_for() {
    let _watchdog = watchdog();
    let main = || {
        let pool = sized(1, 1, "unbounded").build().unwrap();
        pool.with_label("reader").execute(|| drop(io::read_to_string(io::stdin()))).unwrap();
        pool.execute(|| ()).unwrap();
    };
    let Some(mut child) = start(main) else { return };
    let notice = BufReader::new(child.stderr.as_mut().unwrap()).lines().next().unwrap().unwrap();
    assert!(notice.contains("pool `test` has 1 running (1 x reader) and 1 queued"), "{notice}");
    assert_eq!(finish(child).0, Some(0));
}

#[test]
fn a_drop_says_on_stderr_how_many_timers_it_dropped() {
    let _watchdog = watchdog();
    let main = || {
        let pool = sized(1, 1, "unbounded").build().unwrap();
        pool.schedule(|| (), HOUR).unwrap();
    };
    let Some(mut child) = start(main) else { return };
    let notice = BufReader::new(child.stderr.as_mut().unwrap()).lines().next().unwrap().unwrap();
    assert_eq!(notice, "pooltask: pool `test` is shutting down; scheduled tasks dropped: 1");
    assert_eq!(finish(child).0, Some(0));
}

#[test]
fn a_drop_says_on_stderr_that_it_ignores_a_pause() {
    let _watchdog = watchdog();
    let main = || {
        let pool = sized(1, 1, "unbounded").set("paused", true).build().unwrap();
        pool.execute(|| println!("the task ran")).unwrap();
    };
    let Some((code, text)) = start(main).map(finish) else { return };
    assert!(code == Some(0) && text.contains("the task ran"), "{text}");
    assert!(text.contains("pool `test` is ending, so it ignores `paused`"), "{text}");
}

#[test]
fn a_drain_that_a_rate_makes_slow_names_the_rate() {
    let _watchdog = watchdog();
    let main = || {
        let pool = sized(1, 1, "unbounded").set("rate", "1/h").build().unwrap();
        let [_, held] = [(); 2].map(|()| pool.submit(|| ()).unwrap());
        thread::spawn(move || (io::read_to_string(io::stdin()), held.cancel()));
    };
    let Some(mut child) = start(main) else { return };
    let notice = BufReader::new(child.stderr.as_mut().unwrap()).lines().next().unwrap().unwrap();
    assert!(notice.contains("pool `test` has 1 queued, under rate = 1/h"), "{notice}");
    assert_eq!(finish(child).0, Some(0));
}

#[cfg(target_os = "linux")]
mod linux {
    use std::cell::Cell;
    use std::fs;
    use std::path::{Path, PathBuf};
    use std::sync::{Arc, RwLock};

    use pooltask::{Cancel, Hooks, JoinError, Pools, Scope};
    use test_support::{Counter, Gate, eventually, eventually_eq};

    use super::*;
    use crate::fixtures::{Log, OnDrop, blocked, output, pause, run_together};

    fn threads() -> Vec<PathBuf> {
        Vec::from_iter(fs::read_dir("/proc/self/task").unwrap().map(|entry| entry.unwrap().path()))
    }

    fn status(of: &Path, field: &str) -> String {
        let status = fs::read_to_string(of.join("status")).unwrap();
        let value = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
        value.unwrap().split_whitespace().next().unwrap().to_owned()
    }

    fn resident_kib() -> u64 {
        status(Path::new("/proc/self"), "VmRSS").parse().unwrap()
    }

    fn threads_besides(others: &[PathBuf]) -> Vec<PathBuf> {
        Vec::from_iter(threads().into_iter().filter(|id| !others.contains(id)))
    }

    #[track_caller]
    fn await_stillness(threads: &[PathBuf]) {
        let read = |field| Vec::from_iter(threads.iter().map(|id| status(id, field)));
        // A thread that polls is either seen awake, or switches at least once in the window.
        eventually("no thread wakes for a third of a second", || {
            let before = (read("State"), read("voluntary_ctxt_switches"));
            (0..14).for_each(|_| pause());
            before.0.iter().all(|state| state == "S")
                && before == (read("State"), read("voluntary_ctxt_switches"))
        });
    }

    #[test]
    fn no_thread_exists_before_first_use_or_after_the_drop() {
        let _watchdog = watchdog();
        alone(|| {
            let before = threads().len();
            let pools = Pools::builder().build().unwrap();
            let pool = sized(4, 8, "bounded(8)").build().unwrap();
            assert_eq!((pool.stats().threads, threads().len()), (0, before));
            run_together(&pool, 1);
            assert_eq!(threads().len(), before + 1);
            drop((pools, pool));
            eventually_eq("the thread to be reaped", before, || threads().len());
        });
    }

    #[test]
    fn idle_workers_and_waiting_callers_never_wake() {
        let _watchdog = watchdog();
        alone(|| {
            let others = threads();
            let idle = sized(2, 4, "handoff").keep_alive(HOUR).build().unwrap();
            run_together(&idle, 4);
            let full = sized(1, 1, "handoff").set("reject", "block").build().unwrap();
            let sleeper = full.submit_with(|cx| cx.sleep(HOUR)).unwrap();
            let [a, b, c] = [(); 3].map(|()| full.view());
            blocked(move || a.execute(|| ()).is_ok());
            blocked(move || b.wait_idle());
            blocked(move || c.await_termination(HOUR));
            blocked(move || sleeper.join());

            let ours = threads_besides(&others);
            assert_eq!(ours.len(), 9);
            await_stillness(&ours);
            full.shutdown_now();
        });
    }

    #[test]
    fn one_sampler_serves_every_pool_and_goes_when_none_has_a_backlog() {
        let _watchdog = watchdog();
        alone(|| {
            let others = threads();
            let is_sampler = |id: &PathBuf| {
                fs::read(id.join("comm")).is_ok_and(|name| name == b"pooltask-sizer\n")
            };
            let samplers = || threads().into_iter().filter(is_sampler).count();
            let pools = [(); 3].map(|()| crate::sizing::auto(8).keep_alive(HOUR).build().unwrap());
            assert_eq!(threads(), others);

            // The second time, the sampler has to come back.
            for _ in 0..2 {
                let stalls = pools.each_ref().map(|pool| crate::sizing::fill(pool, 9));
                eventually_eq("one sampler", 1, samplers);
                stalls.iter().for_each(|gate| gate.await_arrivals(8));
                stalls.iter().for_each(Gate::open);
                eventually_eq("the sampler to go", 3 * 8, || threads_besides(&others).len());
            }
            await_stillness(&threads_besides(&others));
        });
    }

    #[test]
    fn nobody_wakes_while_a_pause_a_rate_or_a_retrys_delay_holds_the_tasks() {
        let _watchdog = watchdog();
        alone(|| {
            let others = threads();
            let pools = [("paused", "true"), ("rate", "1/h")].map(|limit| {
                let pool = sized(2, 2, "bounded(3)").set("reject", "block").build().unwrap();
                let retry = pool.submit_with(|cx| cx.retry(pooltask::task_fn(|_| ()), HOUR));
                retry.unwrap().join().unwrap().unwrap();
                let (own, outside) = (pool.view(), pool.view());
                let joiner = move || {
                    own.reconfigure([limit]).unwrap();
                    _ = [(); 2].map(|()| own.submit(|| ()).unwrap()).map(|it| it.join().is_ok());
                };
                pool.execute(joiner).unwrap();
                eventually("the limit is set", || pool.stats().queued > 1);
                blocked(move || (0..4).all(|_| outside.execute(|| ()).is_ok()));
                pool
            });
            await_stillness(&threads_besides(&others));
            pools.iter().for_each(|pool| drop(pool.shutdown_now()));
        });
    }

    #[test]
    fn a_submitter_sleeps_while_it_waits_for_the_first_thread() {
        let _watchdog = watchdog();
        alone(|| {
            let spawning = Gate::new();
            let wait = spawning.task();
            let hooks = Hooks::new().spawner(move |builder, worker| {
                wait();
                builder.spawn(|| worker.run())
            });
            let pool = sized(1, 1, "unbounded").hooks(hooks).build().unwrap();
            let [a, b] = [(); 2].map(|()| pool.view());
            let first = blocked(move || a.execute(|| ()).unwrap());
            spawning.await_arrivals(1);
            let others = threads();
            let second = blocked(move || b.execute(|| ()).unwrap());
            await_stillness(&threads_besides(&others));
            spawning.open();
            [first, second].into_iter().for_each(|submitter| submitter.join().unwrap());
        });
    }

    #[test]
    fn cancels_behind_a_stalled_worker_keep_no_memory_and_keep_the_order() {
        let _watchdog = watchdog();
        alone(|| {
            let (pool, ran) = (sized(1, 1, "bounded(101)").build().unwrap(), Log::new());
            let (gate, _) = stall(&pool);
            let before = resident_kib();
            for n in 0..100 {
                let (ran, ballast) = (ran.clone(), [1_u8; 1024]);
                pool.execute(move || ran.push(n)).unwrap();
                for _ in 0..1_000 {
                    assert_eq!(pool.submit(move || ballast).unwrap().cancel(), Cancel::Removed);
                }
            }
            let grown = resident_kib().saturating_sub(before);
            gate.open();
            assert!(grown < 10_000, "100,000 KiB of cancelled tasks left {grown} KiB");
            drop(pool);
            assert_eq!(ran.take(), Vec::from_iter(0..100));
        });
    }

    /// A search for a deadlock that each joiner repeats costs the square of their number, every time.
    #[test]
    fn a_thousand_workers_that_join_running_tasks_stay_asleep() {
        const JOINERS: usize = 1_000;
        let _watchdog = watchdog();
        alone(|| {
            let others = threads();
            let pool = sized(0, 2 * JOINERS, "handoff").set("stack_size", "256KiB");
            let pool = pool.build().unwrap();
            let (release, started) = (Arc::new(RwLock::new(())), Counter::new());
            let holding = release.write().unwrap();
            for pair in 1..=JOINERS {
                let (release, [start, join]) = (release.clone(), [started.task(), started.task()]);
                let slow = pool.submit(move || (start(), drop(release.read())).1).unwrap();
                pool.execute(move || (join(), slow.join().unwrap()).1).unwrap();
                eventually_eq("both tasks to start", 2 * pair, || started.get());
            }

            let ours = threads_besides(&others);
            let sleeps_of = |id: &PathBuf| status(id, "voluntary_ctxt_switches").parse::<usize>();
            let sleeps = || ours.iter().map(|id| sleeps_of(id).unwrap()).sum::<usize>();
            // A deadlock is looked for after a second, so a shorter window could fall between two searches.
            eventually("few workers wake in a second and a half", || {
                let before = sleeps();
                thread::sleep(Duration::from_millis(1_500));
                sleeps() - before < JOINERS / 10
            });
            drop(holding);
        });
    }

    #[test]
    fn a_pool_whose_threads_have_expired_keeps_no_stack_mapped() {
        const POOLS: usize = 500;
        let _watchdog = watchdog();
        alone(|| {
            let mappings = || fs::read_to_string("/proc/self/maps").unwrap().lines().count();
            let (threads_before, mappings_before) = (threads().len(), mappings());
            let pools = (0..POOLS).map(|_| {
                let pool = sized(0, 1, "handoff").keep_alive(Duration::ZERO).build().unwrap();
                output(pool.schedule(|| (), Duration::ZERO).unwrap());
                eventually_eq("the threads to expire", threads_before, || threads().len());
                pool
            });
            let _pools = Vec::from_iter(pools);
            // The C library keeps a few dozen stacks and heaps for reuse.
            let added = mappings() - mappings_before;
            assert!(added < POOLS / 2, "{POOLS} pools with no thread keep {added} mappings");
        });
    }

    #[test]
    fn no_thread_is_started_to_see_another_out() {
        thread_local!(static LOCAL: Cell<Option<OnDrop>> = const { Cell::new(None) });
        let _watchdog = watchdog();
        alone(|| {
            let (others, exiting) = (threads(), Gate::new());
            let pool = sized(0, 1, "handoff").keep_alive(Duration::ZERO).build().unwrap();
            let slow = OnDrop::new(exiting.task());
            pool.execute(|| LOCAL.set(Some(slow))).unwrap();
            exiting.await_arrivals(1);
            pause();
            let ours = threads_besides(&others).len();
            exiting.open();
            assert_eq!(ours, 1);
        });
    }

    #[test]
    fn a_destructor_that_submits_to_an_ending_scope_leaks_no_memory() {
        /// Submits tasks with room for 16 MiB of results when it is dropped.
        struct Submits<'scope, 'env>(&'scope Scope<'scope, 'env>, Gate);

        impl Drop for Submits<'_, '_> {
            fn drop(&mut self) {
                self.1.pass();
                // Time for the scope to do all of its ending but the wait for this destructor.
                pause();
                drop(Vec::from_iter((0..4_096).map(|_| self.0.submit(|| [1_u8; 4_096]))));
            }
        }

        let _watchdog = watchdog();
        alone(|| {
            let resident_after_a_round = |_| {
                let (pool, dropping) = (sized(1, 1, "bounded(8)").build().unwrap(), Gate::new());
                let (gate, _) = stall(&pool);
                thread::scope(|threads| {
                    let ended = pool.scope(|scope| {
                        let submits = Submits(scope, dropping.clone());
                        scope.execute(|| drop(submits));
                        threads.spawn(|| pool.shutdown_now());
                        dropping.await_arrivals(1);
                        dropping.open();
                    });
                    assert!(matches!(ended, Err(JoinError::ShutDown)));
                });
                gate.open();
                resident_kib()
            };
            // The allocator may keep what a few rounds freed, but not what all ten did.
            let resident = Vec::from_iter((0..10).map(resident_after_a_round));
            assert!(resident[9] < resident[0] + 80 * 1_024, "KiB after each round: {resident:?}");
        });
    }
}

#[test]
fn tasks_that_nobody_takes_from_a_report_are_counted_on_stderr() {
    let _watchdog = watchdog();
    let main = || {
        for queued in [2, 3] {
            let pool = sized(1, 1, "unbounded").build().unwrap();
            let (gate, _) = stall(&pool);
            (0..queued).for_each(|_| pool.execute(|| ()).unwrap());
            match queued {
                2 => drop(pool.shutdown_now()),
                _ => drop(pool.shutdown_timeout(Duration::ZERO)),
            }
            gate.open();
        }
    };
    let Some((_, text)) = start(main).map(finish) else { return };
    let warnings = [2, 3].map(|n| text.matches(&format!("nobody took, now dropped: {n}")).count());
    assert_eq!(warnings, [1, 1], "{text}");
}
