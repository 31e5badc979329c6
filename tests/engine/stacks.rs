//! What would overflow a worker's stack. That aborts the process, so each test has its own.

use std::hint;
use std::thread::{self, Builder};
use std::time::Duration;

use pooltask::{Hooks, JoinError, PoolRef, ThreadPool};
use test_support::{Counter, eventually_eq, sized, watchdog};

use crate::fixtures::output;
use crate::process::{alone, finish, start};

/// Submits its successor and joins it. Returns whether every join gave a result.
fn link(pool: &PoolRef, runs: &Counter, left: usize) -> bool {
    runs.bump();
    let (view, runs) = (pool.clone(), runs.clone());
    left == 1
        || match pool.submit(move || link(&view, &runs, left - 1)).unwrap().join() {
            Err(JoinError::WouldDeadlock) => false,
            result => result.unwrap(),
        }
}

/// Every link runs, since a join that gives up leaves its task queued.
fn chain(pool: &PoolRef, length: usize) -> bool {
    let (view, runs) = (pool.clone(), Counter::new());
    let count = runs.clone();
    let is_whole = output(pool.submit(move || link(&view, &count, length)).unwrap());
    eventually_eq("every link to run", length, || runs.get());
    is_whole
}

#[test]
fn a_chain_of_joins_too_deep_for_the_stacks_gives_would_deadlock() {
    let _watchdog = watchdog();
    alone(|| {
        for threads in [1, 3] {
            let pool = sized(threads, threads, "unbounded").set("stack_size", "512KiB");
            let pool = pool.build().unwrap();
            assert!(chain(&pool, 20));
            assert!(!chain(&pool, 20_000));
        }
    });
}

#[test]
fn a_chain_of_joins_goes_on_in_a_new_thread_while_the_pool_may_grow() {
    let _watchdog = watchdog();
    alone(|| assert!(chain(&sized(1, 256, "bounded(8)").build().unwrap(), 20_000)));
}

#[test]
fn a_chain_of_joins_passes_the_size_of_a_pool_that_sizes_itself() {
    let _watchdog = watchdog();
    alone(|| assert!(chain(&crate::sizing::auto(256).build().unwrap(), 20_000)));
}

#[test]
#[cfg(target_os = "linux")]
fn a_chain_of_joins_uses_the_stack_that_a_custom_spawner_gave() {
    let _watchdog = watchdog();
    alone(|| {
        for (size, is_enough) in [(256 << 10, false), (256 << 20, true)] {
            let hooks = Hooks::new()
                .spawner(move |_, worker| Builder::new().stack_size(size).spawn(|| worker.run()));
            let pool = sized(1, 1, "unbounded").hooks(hooks).build().unwrap();
            assert_eq!(chain(&pool, 20_000), is_enough);
        }
    });
}

#[test]
fn a_panic_with_a_full_backtrace_is_caught_on_the_smallest_stack() {
    let _watchdog = watchdog();
    let main = || {
        let pool = sized(1, 1, "unbounded").set("stack_size", "16KiB").build().unwrap();
        pool.submit(|| panic!("trouble")).unwrap().join().unwrap_err();
    };
    let Some((code, text)) = start(main).map(finish) else { return };
    assert_eq!((code, text.matches("stack backtrace").count()), (Some(0), 1), "{text}");
}

#[test]
fn a_chain_of_joins_leaves_enough_of_the_smallest_stack_for_a_backtrace() {
    fn panic_at_the_bottom(pool: &PoolRef) {
        let view = pool.clone();
        let next = pool.submit(move || panic_at_the_bottom(&view)).unwrap();
        if let Err(JoinError::WouldDeadlock) = next.join() {
            pool.shutdown_now();
            panic!("deep trouble");
        }
    }

    let _watchdog = watchdog();
    let main = || {
        let pool = sized(1, 1, "unbounded").set("stack_size", "16KiB").build().unwrap();
        let view = pool.view();
        pool.submit(move || panic_at_the_bottom(&view)).unwrap().join().unwrap();
    };
    let Some((code, text)) = start(main).map(finish) else { return };
    assert_eq!((code, text.matches("stack backtrace").count()), (Some(0), 1), "{text}");
}

#[test]
fn a_panic_names_its_thread_in_full() {
    let _watchdog = watchdog();
    const POOLS: [&str; 2] = ["search_index_read", "search_index_write"];
    let main = || {
        for name in POOLS {
            ThreadPool::builder(name).build().unwrap().execute(|| panic!("no index")).unwrap();
        }
    };
    let Some((_, text)) = start(main).map(finish) else { return };
    assert!(POOLS.iter().all(|name| text.contains(&format!("thread '{name}-1'"))), "{text}");
}

#[test]
fn a_spawned_thread_can_submit_a_closure_of_100_kib() {
    fn large(runs: &Counter) -> impl FnOnce() + Send + use<> {
        let (runs, bytes) = (runs.clone(), [7_u8; 100 << 10]);
        move || _ = (hint::black_box(&bytes).last() == Some(&7)).then(|| runs.bump())
    }

    let _watchdog = watchdog();
    let ways: [fn(&PoolRef, &Counter); 5] = [
        |_, runs| thread::spawn(large(runs)).join().unwrap(),
        |pool, runs| assert!(pool.execute(large(runs)).is_ok()),
        |pool, runs| assert!(pool.submit(large(runs)).is_ok()),
        |pool, runs| assert!(pool.try_submit(large(runs)).is_ok()),
        |pool, runs| assert!(pool.schedule(large(runs), Duration::ZERO).is_ok()),
    ];
    alone(|| {
        let (pool, runs) = (sized(1, 1, "unbounded").build().unwrap(), Counter::new());
        for (index, submit) in ways.into_iter().enumerate() {
            println!("way {index}");
            thread::scope(|scope| _ = scope.spawn(|| submit(&pool, &runs)));
            eventually_eq("the closure to run", index + 1, || runs.get());
        }
    });
}
