//! A program with large static thread-locals, which glibc takes out of each thread's stack. They would shrink
//! every other test's stacks too, so this is a program of its own. An overflow aborts it.

use std::cell::Cell;
use std::hint;

use pooltask::{JoinError, PoolRef};
use test_support::{Counter, eventually_eq, sized, watchdog};

thread_local!(static LARGE: Cell<[u8; 400 << 10]> = const { Cell::new([0; 400 << 10]) });

/// Submits its successor and joins it. A join that gives up leaves its task queued, so every link runs.
fn link(pool: &PoolRef, runs: &Counter, left: usize) {
    LARGE.with(|large| _ = hint::black_box(large));
    runs.bump();
    if left > 1 {
        let (view, runs) = (pool.clone(), runs.clone());
        let joined = pool.submit(move || link(&view, &runs, left - 1)).unwrap().join();
        assert!(matches!(joined, Ok(()) | Err(JoinError::WouldDeadlock)), "{joined:?}");
    }
}

#[test]
fn a_chain_of_joins_overflows_no_stack_beside_400_kib_of_thread_locals() {
    const LINKS: usize = 10_000;
    let _watchdog = watchdog();
    // With less than the thread-locals, glibc leaves a thread about 20 KiB, which is too little for any task.
    for stack_size in ["2MiB", "1MiB", "512KiB"] {
        for threads in [1, 3] {
            println!("{threads} x {stack_size}");
            let pool = sized(threads, threads, "unbounded").set("stack_size", stack_size);
            let (pool, runs) = (pool.build().unwrap(), Counter::new());
            let (view, count) = (pool.view(), runs.clone());
            pool.execute(move || link(&view, &count, LINKS)).unwrap();
            eventually_eq("every link to run", LINKS, || runs.get());
            pool.wait_idle();
            assert_eq!(pool.stats().panicked, 0);
        }
    }
}
