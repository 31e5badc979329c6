//! `nice`, `affinity` and the scheduling policy. Each test has a process to itself, without the right to lower a niceness.

use std::process::Command;
use std::sync::mpsc;
use std::time::Duration;
use std::{fs, thread};

use pooltask::{Hooks, Pool, PoolRef, Pools, ThreadPool, ThreadPoolBuilder};
use rustix::process::{Pid, Resource, Rlimit, getpid, getpriority_process, setrlimit};
use rustix::thread::{
    CapabilitySet, CpuSet, capabilities, gettid, sched_getaffinity, sched_setaffinity,
    set_capabilities,
};
use test_support::{HOUR, PATIENCE, eventually, sized, stall, watchdog};

use crate::process::{alone, finish, start};

/// A thread's niceness and processors.
type Values = (i32, Vec<usize>);

fn values_of(thread: Option<Pid>) -> Values {
    let mask = sched_getaffinity(thread).unwrap();
    let cpus = (0..CpuSet::MAX_CPU).filter(|&cpu| mask.is_set(cpu));
    (getpriority_process(thread).unwrap(), cpus.collect())
}

fn values_in(pool: &PoolRef) -> Values {
    pool.submit(|| values_of(None)).unwrap().join().unwrap()
}

fn threads_named(name: &str) -> Vec<Pid> {
    let threads = fs::read_dir("/proc/self/task").unwrap().map(|entry| entry.unwrap().path());
    let named = threads
        .filter(|path| fs::read_to_string(path.join("comm")).is_ok_and(|own| own.trim() == name));
    named.filter_map(|path| Pid::from_raw(path.file_name()?.to_str()?.parse().ok()?)).collect()
}

/// Gives up this thread's privilege, for itself and the threads that it starts. Returns its values,
/// and the nicer and narrower ones that [`background`] sets.
fn unprivileged() -> (Values, Values) {
    let mut own = capabilities(None).unwrap();
    own.effective.remove(CapabilitySet::SYS_NICE);
    set_capabilities(None, own).unwrap();
    setrlimit(Resource::Nice, Rlimit { current: Some(0), maximum: Some(0) }).unwrap();
    let (nice, cpus) = values_of(None);
    ((nice, cpus.clone()), (19, cpus[..1].to_vec()))
}

fn background() -> ThreadPoolBuilder {
    sized(1, 1, "unbounded").thread_name("low").nice(19).affinity(values_of(None).1[0])
}

fn from_a_worker<R: Send + 'static>(
    pool: &PoolRef,
    other: &PoolRef,
    act: impl FnOnce(&PoolRef) -> R + Send + 'static,
) -> R {
    let other = other.clone();
    pool.submit(move || act(&other)).unwrap().join().unwrap()
}

#[test]
fn a_pool_has_its_own_values_or_its_builders_whoever_submits_first() {
    alone(|| {
        let (_watchdog, (normal, low)) = (watchdog(), unprivileged());
        let plain = ThreadPool::builder("plain").build().unwrap();
        let middle = ThreadPool::builder("middle").nice(normal.0.max(18)).build().unwrap();
        let pool = background().build().unwrap();
        assert_eq!(values_in(&pool), low);
        assert_eq!(from_a_worker(&pool, &plain, values_in), normal);
        assert_eq!(from_a_worker(&pool, &middle, values_in), (normal.0.max(18), normal.1.clone()));
        assert_eq!(values_of(None), normal);
    });
}

#[test]
fn the_timers_thread_and_the_workers_that_it_starts_do_not_take_a_submitters_values() {
    alone(|| {
        let (_watchdog, (normal, _)) = (watchdog(), unprivileged());
        let plain = ThreadPool::builder("plain").keep_alive(HOUR).build().unwrap();
        let pool = background().build().unwrap();
        let schedule = |plain: &PoolRef| plain.schedule(|| values_of(None), Duration::ZERO);
        let timer = from_a_worker(&pool, &plain, move |plain| schedule(plain).unwrap());
        assert_eq!(timer.join().unwrap(), normal);
        assert_eq!(values_of(Some(threads_named("plain-timer")[0])), normal);
    });
}

#[test]
fn the_timers_thread_has_the_pools_own_values() {
    alone(|| {
        let (_watchdog, (_, low)) = (watchdog(), unprivileged());
        let pool = background().keep_alive(HOUR).build().unwrap();
        assert_eq!(pool.schedule(|| values_of(None), Duration::ZERO).unwrap().join().unwrap(), low);
        assert_eq!(values_of(Some(threads_named("low-timer")[0])), low);
    });
}

#[test]
fn a_replacement_has_the_values_in_force_and_not_those_of_the_thread_that_it_replaces() {
    alone(|| {
        let (_watchdog, (normal, low)) = (watchdog(), unprivileged());
        let exit = test_support::Gate::new();
        let pass = exit.task();
        let builder = background().core_timeout(true).keep_alive(Duration::ZERO);
        let pool = builder.hooks(Hooks::new().on_thread_stop(move |_| pass())).build().unwrap();
        assert_eq!(values_in(&pool), low);
        exit.await_arrivals(1);
        pool.reconfigure([("nice", "none"), ("affinity", "none")]).unwrap();
        let queued = pool.submit(|| values_of(None)).unwrap();
        exit.open();
        assert_eq!(queued.join().unwrap(), normal);
    });
}

#[test]
fn a_submitter_that_pinned_itself_pins_no_worker() {
    alone(|| {
        let (_watchdog, (normal, low)) = (watchdog(), unprivileged());
        let plain = ThreadPool::builder("plain").build().unwrap();
        let pinned = || {
            pin(low.1[0]);
            values_in(&plain)
        };
        assert_eq!(on_another_thread(pinned), normal);
    });
}

fn on_another_thread<R: Send>(work: impl FnOnce() -> R + Send) -> R {
    thread::scope(|scope| scope.spawn(work).join().unwrap())
}

/// Runs a tool of util-linux on a thread or a process, and returns what it printed.
fn tool(command: &str, target: Pid) -> String {
    let mut words = command.split(' ');
    let mut command = Command::new(words.next().unwrap());
    let output = command.args(words).arg(target.as_raw_pid().to_string()).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn affinity_stays_within_the_mask_that_the_process_was_given() {
    alone(|| {
        let (_watchdog, (normal, low)) = (watchdog(), unprivileged());
        tool(&format!("taskset -a -p -c {}", low.1[0]), getpid());
        let all = format!("0-{}", normal.1.last().unwrap());
        let pool = sized(1, 1, "unbounded").set("affinity", &*all).build().unwrap();
        assert_eq!(values_in(&pool).1, low.1);
    });
}

#[test]
fn a_new_worker_keeps_a_change_that_was_made_to_the_running_process() {
    alone(|| {
        let (_watchdog, (_, low)) = (watchdog(), unprivileged());
        let pool = sized(1, 1, "unbounded").build().unwrap();
        let builder = gettid();
        let seen = on_another_thread(|| {
            tool("renice 19 -p", builder);
            tool(&format!("taskset -a -p -c {}", low.1[0]), getpid());
            values_in(&pool)
        });
        assert_eq!(seen, low);
    });
}

#[test]
fn a_new_worker_is_scheduled_as_the_main_thread_once_its_builder_has_ended() {
    alone(|| {
        let (_watchdog, (normal, low)) = (watchdog(), unprivileged());
        let pool = on_another_thread(|| {
            pin(low.1[0]);
            tool("renice 19 -p", gettid());
            sized(1, 1, "unbounded").build().unwrap()
        });
        assert_eq!(values_in(&pool), normal);
    });
}

#[test]
#[cfg(target_env = "gnu")]
fn a_submitters_policy_reaches_no_worker_or_else_is_reported() {
    let main = || {
        let _watchdog = watchdog();
        let policy = || tool("chrt -p", gettid()).split_whitespace().nth(5).unwrap().to_owned();
        let is_kept_from_worker = |option: &str| {
            let pool = sized(1, 1, "unbounded").build().unwrap();
            let of_worker = on_another_thread(|| {
                tool(&format!("chrt {option} -p 0"), gettid());
                pool.submit(policy).unwrap().join().unwrap()
            });
            of_worker == policy()
        };
        // Linux lets only a privileged thread leave `SCHED_IDLE`.
        if capabilities(None).unwrap().effective.contains(CapabilitySet::SYS_NICE) {
            assert!(is_kept_from_worker("--idle"));
        }
        unprivileged();
        assert!(is_kept_from_worker("--batch"));
        assert!(!is_kept_from_worker("--idle"));
    };
    let Some((code, text)) = start(main).map(finish) else { return };
    let warnings = text.matches("cannot give its threads the `policy`").count();
    assert_eq!((code, warnings), (Some(0), 1), "{text}");
}

fn pin(cpu: usize) {
    let mut mask = CpuSet::new();
    mask.set(cpu);
    sched_setaffinity(None, &mask).unwrap();
}

#[test]
fn a_custom_spawner_begins_with_the_pools_values_and_has_the_last_word() {
    alone(|| {
        let (_watchdog, (normal, _)) = (watchdog(), unprivileged());
        let (last, (sender, seen)) = (*normal.1.last().unwrap(), mpsc::channel());
        let hooks = Hooks::new().spawner(move |builder, worker| {
            let sender = sender.clone();
            builder.spawn(move || {
                sender.send(values_of(None)).unwrap();
                pin(last);
                worker.run();
            })
        });
        let custom = ThreadPool::builder("custom").hooks(hooks).build().unwrap();
        let pool = background().build().unwrap();
        assert_eq!(from_a_worker(&pool, &custom, values_in), (normal.0, vec![last]));
        assert_eq!(seen.recv_timeout(PATIENCE).unwrap(), normal);
    });
}

#[test]
fn the_thread_that_starts_others_lives_only_while_a_nicer_one_does() {
    alone(|| {
        let (_watchdog, (normal, low)) = (watchdog(), unprivileged());
        let launchers = || threads_named("pooltask-spawn").len();
        let plain = ThreadPool::builder("plain").core(2).build().unwrap();
        let (gate, _) = stall(&plain);
        assert_eq!(launchers(), 0);

        let pools = [(); 2].map(|()| background().build().unwrap());
        pools.iter().for_each(|pool| _ = from_a_worker(pool, &plain, values_in));
        eventually("they share one", || launchers() == usize::from(normal.0 < low.0));
        let [dropped, idle] = pools;
        drop(dropped);
        idle.reconfigure([("core_timeout", "true"), ("keep_alive", "0")]).unwrap();
        eventually("it has gone", || launchers() == 0);
        gate.open();
    });
}

#[test]
fn a_reload_reaches_a_declared_pools_new_threads() {
    #[derive(Pool)]
    #[pool(core = 2)]
    struct Reniced;

    alone(|| {
        let (_watchdog, (normal, low)) = (watchdog(), unprivileged());
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, "# nothing").unwrap();
        let pools = Pools::builder().file(file.path()).build().unwrap();
        let (gate, _) = stall(pools.pool::<Reniced>());
        fs::write(&file, format!("pools.reniced = {{ nice = 19, affinity = {} }}", low.1[0]))
            .unwrap();
        pools.reload().unwrap();
        assert_eq!(values_in(pools.pool::<Reniced>()), low);
        assert_eq!(values_of(Some(threads_named("reniced-1")[0])), normal);
        gate.open();
    });
}

#[test]
fn a_refusal_is_reported_once_and_tasks_run_with_the_builders_values() {
    let main = || {
        let (_watchdog, (normal, low)) = (watchdog(), unprivileged());
        let pool = sized(3, 3, "unbounded").nice(-20).affinity(1023).build().unwrap();
        let gates = [(); 2].map(|()| stall(&pool).0);
        let pinned = || {
            pin(low.1[0]);
            values_in(&pool)
        };
        assert_eq!(on_another_thread(pinned), normal);
        gates.iter().for_each(|gate| gate.open());
    };
    let Some((code, text)) = start(main).map(finish) else { return };
    let count = |setting| text.matches(&format!("cannot give its threads {setting}")).count();
    let counts = ["`nice` = -20 (tests/", "`affinity` = 1023 (tests/"].map(count);
    assert_eq!((code, counts), (Some(0), [1, 1]), "{text}");
}
