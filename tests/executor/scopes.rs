//! Tasks that borrow from their caller.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Barrier, Mutex, mpsc};
use std::{mem, ptr, thread};

use pooltask::{JoinError, PoolRef, Reject, Scope, ScopedHandle};
use test_support::{
    Gate, balanced_stats, eventually, eventually_eq, sized, stall, watchdog, without_hanging,
};

use crate::probes::{BRIEF, assert_matches, fate, thread_name};

/// Counts itself in a borrowed count for as long as it lives.
struct Alive<'a>(&'a AtomicUsize);

impl<'a> Alive<'a> {
    fn new(count: &'a AtomicUsize) -> Self {
        count.fetch_add(1, SeqCst);
        Self(count)
    }
}

impl Drop for Alive<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, SeqCst);
    }
}

struct OnDrop<F: FnMut()>(F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}

fn message(error: JoinError) -> String {
    let JoinError::Panicked(panic) = error else { panic!("{error:?} is no panic") };
    panic.message().to_owned()
}

#[test]
fn tasks_borrow_and_have_ended_when_the_scope_returns_whatever_the_policy() {
    let _watchdog = watchdog();
    for reject in [Reject::Abort, Reject::Discard, Reject::DiscardOldest, Reject::CallerRuns] {
        let pool = sized(2, 2, "handoff").reject(reject).build().unwrap();
        let mut names = vec![String::new(); 2_000];
        pool.scope(|scope| {
            names.iter_mut().for_each(|name| scope.execute(|| *name = thread_name()))
        })
        .unwrap();
        assert!(names.iter().all(|name| name.starts_with("test-")));
        let stats = balanced_stats(&pool);
        assert_eq!((stats.completed, stats.running), (2_000, 0));
    }
}

#[test]
fn handles_and_maps_give_results_that_borrow() {
    let (pool, text) = (sized(2, 2, "bounded(8)").build().unwrap(), String::from("to be or"));
    let words = pool.scope(|scope| {
        let first = scope.submit(|| &text[..2]);
        let rest = scope.map([3..5, 6..8], |range| &text[range]);
        [first.join()].into_iter().chain(rest).collect::<Result<Vec<_>, _>>()
    });
    assert_eq!(words.unwrap().unwrap(), ["to", "be", "or"]);
}

#[test]
fn tasks_that_wait_for_each_other_get_max_threads() {
    let _watchdog = watchdog();
    let (pool, meeting) =
        (sized(1, 6, "bounded(100)").set("grow", "queue_first").build().unwrap(), Barrier::new(6));
    pool.scope(|scope| (0..6).for_each(|_| scope.execute(|| _ = meeting.wait()))).unwrap();
}

#[test]
fn a_submitter_waits_once_the_queues_worth_of_tasks_do() {
    let _watchdog = watchdog();
    let (pool, submitted) = (sized(1, 1, "bounded(100)").build().unwrap(), AtomicUsize::new(0));
    let (gate, _) = stall(&pool);
    thread::scope(|threads| {
        threads.spawn(|| {
            pool.scope(|scope| {
                (0..5_000).for_each(|_| scope.execute((submitted.fetch_add(1, SeqCst), || ()).1));
            })
        });
        eventually("the window fills", || pool.stats().queued > 100);
        thread::sleep(BRIEF);
        assert!(submitted.load(SeqCst) <= 200, "{submitted:?}");
        pool.try_submit(|| ()).unwrap();
        gate.open();
    });
    pool.wait_idle();
    assert_eq!(pool.stats().completed, 5_002);
}

fn fibonacci(pool: &PoolRef, n: u32) -> u32 {
    if n < 2 {
        return n;
    }
    let mut second = 0;
    let first = pool.scope(|scope| {
        scope.execute(|| second = fibonacci(pool, n - 2));
        scope.submit(|| fibonacci(pool, n - 1)).join().unwrap()
    });
    first.unwrap() + second
}

#[test]
fn scopes_nest_on_a_pool_of_any_size() {
    let _watchdog = watchdog();
    for (threads, queue) in [(1, "handoff"), (2, "bounded(1)"), (4, "unbounded")] {
        let pool = sized(threads, threads, queue).build().unwrap();
        assert_eq!(fibonacci(&pool, 13), 233);
    }
}

#[test]
fn tasks_add_tasks_to_their_own_scope_and_join_them() {
    fn count<'scope>(scope: &'scope Scope<'scope, '_>, depth: u32) -> u32 {
        let children =
            [(); 2].map(|()| (depth > 0).then(|| scope.submit(move || count(scope, depth - 1))));
        1 + children.into_iter().flatten().rev().map(|child| child.join().unwrap()).sum::<u32>()
    }

    let _watchdog = watchdog();
    for threads in [1, 3] {
        let pool = sized(threads, threads, "handoff").build().unwrap();
        assert_eq!(pool.scope(|scope| count(scope, 8)).unwrap(), 511);
    }
}

#[test]
fn the_error_is_the_first_failure_that_nobody_received() {
    let pool = sized(1, 1, "bounded(8)").build().unwrap();
    let result = pool.scope(|scope| {
        let received = scope.submit(|| panic!("received"));
        drop(scope.submit(|| panic!("first")));
        scope.execute(|| panic!("second"));
        assert_eq!(message(received.join().unwrap_err()), "received");
    });
    assert_eq!(message(result.unwrap_err()), "first");

    let result = pool.scope(|scope| {
        let mut results = scope.map(0..2, |n| assert!(n == 0, "unread"));
        results.next().unwrap().unwrap();
        pool.wait_idle();
    });
    assert_eq!(message(result.unwrap_err()), "unread");
}

#[test]
fn all_that_a_forgotten_handle_or_map_holds_is_dropped_even_if_the_body_panics() {
    let _watchdog = watchdog();
    let (pool, alive) = (sized(2, 2, "bounded(8)").build().unwrap(), AtomicUsize::new(0));
    for panics in [false, true] {
        let scope = || {
            pool.scope(|scope| {
                let (task, function) = (Alive::new(&alive), Alive::new(&alive));
                mem::forget(scope.submit(move || (thread::sleep(BRIEF), task)));
                let mut map = scope.map((0..).map(|_| Alive::new(&alive)), move |item| {
                    (item, Alive::new(function.0))
                });
                map.next().unwrap().unwrap();
                mem::forget(map);
                assert!(!panics, "in the body");
            })
        };
        assert_eq!(catch_unwind(AssertUnwindSafe(scope)).is_err(), panics);
        assert_eq!(alive.load(SeqCst), 0);
    }
}

#[test]
fn a_scope_outlasts_an_item_whose_map_has_gone_and_the_task_that_it_adds() {
    let _watchdog = watchdog();
    let (pool, gate, added) =
        (sized(2, 2, "bounded(8)").build().unwrap(), Gate::new(), AtomicUsize::new(0));
    let result = pool.scope(|scope| {
        let item = |n| {
            if n == 1 {
                gate.pass();
                thread::sleep(BRIEF);
                scope.execute(|| _ = added.fetch_add(1, SeqCst));
            }
        };
        let mut map = scope.map(0..2, item);
        map.next().unwrap().unwrap();
        gate.await_arrivals(1);
        drop(map);
        gate.open();
    });
    assert_eq!((result.is_ok(), added.into_inner()), (true, 1));
}

#[test]
fn destructors_that_panic_or_add_tasks_leave_nothing_behind() {
    let _watchdog = watchdog();
    let (pool, alive) = (sized(2, 2, "bounded(8)").build().unwrap(), AtomicUsize::new(0));
    let result = pool.scope(|scope| {
        let alive = &alive;
        mem::forget(
            scope.submit(|| {
                (OnDrop(|| panic::resume_unwind(Box::new("a result"))), Alive::new(alive))
            }),
        );
        let add =
            move || mem::forget(scope.submit(move || (thread::sleep(BRIEF), Alive::new(alive))));
        mem::forget(scope.submit(move || OnDrop(add)));
    });
    assert_eq!((message(result.unwrap_err()), alive.into_inner()), ("a result".to_owned(), 0));
}

#[test]
fn a_shutdown_from_another_thread_drops_the_tasks_and_hands_none_back() {
    let _watchdog = watchdog();
    for (queue, is_keyed) in [("handoff", false), ("bounded(8)", false), ("bounded(2)", true)] {
        let (pool, alive) = (sized(1, 1, queue).build().unwrap(), AtomicUsize::new(0));
        let ((gate, _), view) =
            (stall(&pool), if is_keyed { pool.with_order_key(1) } else { pool.view() });
        thread::scope(|threads| {
            let scope = threads.spawn(|| {
                let tasks = [(); 5].map(|()| Alive::new(&alive));
                let result = view
                    .scope(|scope| tasks.into_iter().for_each(|task| scope.execute(|| drop(task))));
                (result, alive.load(SeqCst))
            });
            eventually_eq("the tasks to be queued", 5, || pool.stats().queued);
            assert!(pool.shutdown_now().is_empty());
            assert_matches!(scope.join().unwrap(), (Err(JoinError::ShutDown), 0));
        });
        gate.open();
        assert_matches!(
            pool.scope(|scope| scope.submit(|| ()).join()),
            Ok(Err(JoinError::ShutDown))
        );
    }
}

#[test]
fn a_scope_waits_for_a_thread_of_a_full_pool() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, "handoff").build().unwrap();
    let (gate, stalled) = stall(&pool);
    thread::scope(|threads| {
        let scope = threads.spawn(|| pool.scope(|scope| scope.submit(thread_name).join()));
        eventually_eq("the task to be queued", 1, || pool.stats().queued);
        gate.open();
        assert_eq!(scope.join().unwrap().unwrap().unwrap(), "test-1");
    });
    fate(stalled).unwrap();
}

#[test]
fn a_join_runs_no_task_but_its_own() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, "bounded(8)").build().unwrap();
    let result = pool.scope(|scope| {
        let (sender, last) = mpsc::channel::<ScopedHandle<'_, u32>>();
        let first = scope.submit(move || last.recv().unwrap().join().unwrap() + 1);
        let second = scope.submit(move || first.join().unwrap() + 1);
        sender.send(scope.submit(|| 1)).unwrap();
        second.join()
    });
    assert_eq!(result.unwrap().unwrap(), 3);
}

#[test]
fn each_result_that_nobody_took_may_panic_as_it_is_dropped() {
    let _watchdog = watchdog();
    let pool = sized(2, 2, "bounded(8)").build().unwrap();
    let bomb = |_| OnDrop(|| panic::resume_unwind(Box::new("a result")));
    let result = pool.scope(|scope| {
        let mut map = scope.map(0..4, bomb);
        mem::forget(map.next());
        pool.wait_idle();
        mem::forget(map);
    });
    assert_eq!(message(result.unwrap_err()), "a result");

    let (mut map, (input, output)) = (pool.map(0..4, bomb), pool.pipe(bomb));
    mem::forget(map.next());
    (0..2).for_each(|n| input.send(n).unwrap());
    pool.wait_idle();
    drop((map, output));
    assert_eq!(pool.stats().other_panics, 5);
}

#[test]
fn an_item_that_fails_after_its_map_has_gone_fails_the_scope() {
    let _watchdog = watchdog();
    let (pool, gate) = (sized(2, 2, "bounded(8)").build().unwrap(), Gate::new());
    let result = pool.scope(|scope| {
        let mut map = scope.map(0..2, |n| assert!(n == 0 || (gate.pass(), false).1, "late"));
        map.next().unwrap().unwrap();
        gate.await_arrivals(1);
        drop(map);
        gate.open();
    });
    assert_eq!(message(result.unwrap_err()), "late");

    let gate = Gate::new();
    let result = pool.scope(|scope| {
        let mut map = scope.map(0..10, |n| _ = (n > 0).then(|| gate.pass()));
        map.next().unwrap().unwrap();
        drop(pool.shutdown_now());
        gate.open();
    });
    assert_matches!(result, Err(JoinError::ShutDown));
}

#[test]
fn an_item_whose_map_has_gone_can_still_join_a_handle() {
    let _watchdog = watchdog();
    let (pool, gate, joined) =
        (sized(3, 3, "bounded(8)").build().unwrap(), Gate::new(), Mutex::new(None));
    pool.scope(|scope| {
        let mut map = scope.map([None, Some(scope.submit(|| 7))], |handle| {
            if let Some(handle) = handle {
                gate.pass();
                thread::sleep(BRIEF);
                *joined.lock().unwrap() = handle.join().ok();
            }
        });
        map.next().unwrap().unwrap();
        gate.await_arrivals(1);
        gate.open();
    })
    .unwrap();
    assert_eq!(joined.into_inner().unwrap(), Some(7));
}

#[test]
fn a_closure_of_any_size_or_alignment_is_dropped_once_whether_or_not_it_runs() {
    #[repr(align(64))]
    struct Aligned<T>(T);

    let _watchdog = watchdog();
    for runs in [true, false] {
        let (pool, alive) = (sized(1, 1, "bounded(8)").build().unwrap(), AtomicUsize::new(0));
        let (gate, _) = stall(&pool);
        let result = pool.scope(|scope| {
            let (small, large) = (Alive::new(&alive), (Alive::new(&alive), [7_u64; 20]));
            let aligned = Aligned(Alive::new(&alive));
            scope.execute(|| drop(small));
            scope.execute(move || assert_eq!({ large }.1, [7; 20]));
            scope.execute(move || assert!(ptr::from_ref(&aligned).is_aligned()));
            if !runs {
                pool.shutdown_now();
            }
            gate.open();
        });
        assert_eq!((result.is_ok(), alive.into_inner()), (runs, 0));
    }
}

#[test]
fn a_handle_and_a_map_say_how_far_they_are() {
    let _watchdog = watchdog();
    let (pool, gate) = (sized(2, 2, "bounded(8)").build().unwrap(), Gate::new());
    let ended = pool.scope(|scope| {
        let handle = scope.submit(gate.task());
        gate.await_arrivals(1);
        assert!(!handle.is_finished());
        gate.open();
        eventually("the task to end", || handle.is_finished());

        let mut doubles = scope.map(0..5, |n| 2 * n);
        assert_eq!(doubles.size_hint(), (5, Some(5)));
        doubles.next().unwrap().unwrap();
        assert_eq!(doubles.size_hint(), (4, Some(4)));
    });
    ended.unwrap();
}

#[test]
fn a_join_under_a_lock_runs_its_weighted_task_and_no_sibling() {
    thread_local!(static IS_JOINING: Cell<bool> = const { Cell::new(false) });
    let _watchdog = watchdog();
    for threads in [1, 4] {
        let pool = sized(threads, threads, "bounded(8)").build().unwrap();
        let (weighted, lock) = (pool.with_weight(1), Mutex::new(0));
        let sum = without_hanging(move || {
            let ended = weighted.scope(|scope| {
                for _ in 0..8 {
                    scope.execute(|| {
                        // Otherwise this would wait for a lock that its own thread holds.
                        assert!(!IS_JOINING.replace(true), "a join ran a sibling");
                        let mut sum = lock.lock().unwrap();
                        *sum += scope.submit(|| 1).join().unwrap();
                        IS_JOINING.set(false);
                    });
                }
            });
            ended.map(|()| lock.into_inner().unwrap())
        });
        assert_eq!(sum.unwrap(), 8);
    }
}

#[test]
fn a_join_inside_with_runs_no_sibling_that_would_find_the_state_busy() {
    let _watchdog = watchdog();
    for threads in [1, 4] {
        let pool = sized(threads, threads, "bounded(8)").build().unwrap();
        let (view, state) = (pool.view(), pool.per_worker(|| Ok::<_, ()>(())));
        let results = without_hanging(move || {
            view.scope(|scope| {
                let task = || state.with(|()| scope.submit(|| 1).join().unwrap());
                [(); 8].map(|()| scope.submit(task)).map(|handle| handle.join().unwrap())
            })
        });
        assert_eq!(results.unwrap(), [const { Ok(1) }; 8]);
    }
}

/// If each join took a step for each earlier one, these would take billions.
#[test]
fn a_join_costs_the_same_however_many_its_scope_has_had() {
    const JOINS: usize = 100_000;
    let _watchdog = watchdog();
    let pool = sized(1, 1, "bounded(8)").build().unwrap();
    let view = pool.view();
    let parent = pool.submit(move || {
        view.scope(|scope| (0..JOINS).map_while(|_| scope.submit(|| ()).join().ok()).count())
    });
    assert_eq!(fate(parent.unwrap()).unwrap().unwrap(), JOINS);
}

#[test]
fn a_map_inside_an_item_of_a_map_that_has_gone_still_gives_its_items() {
    let _watchdog = watchdog();
    let (pool, gate) = (sized(3, 3, "bounded(8)").build().unwrap(), Gate::new());
    let given = Mutex::new(Vec::new());
    let ended = pool.scope(|scope| {
        let inner = scope.map(0..10, |n| n);
        let mut outer = scope.map([None, Some(inner)], |inner| {
            if let Some(inner) = inner {
                gate.pass();
                // Time for the scope to begin its ending.
                thread::sleep(BRIEF);
                given.lock().unwrap().extend(inner.flatten());
            }
        });
        outer.next().unwrap().unwrap();
        gate.await_arrivals(1);
        drop(outer);
        gate.open();
    });
    ended.unwrap();
    assert_eq!(given.into_inner().unwrap(), Vec::from_iter(0..10));
}

/// Has `shutdown_now` drop a scoped task on another thread. The task's destructor calls `late` once the scope's body
/// has returned. The scope must end, with nothing left alive.
fn use_the_scope_from_a_late_destructor(
    late: for<'scope> fn(&'scope Scope<'scope, '_>, &'scope AtomicUsize),
) {
    let _watchdog = watchdog();
    let pool = sized(1, 1, "bounded(8)").build().unwrap();
    let ((gate, _), view) = (stall(&pool), pool.view());
    let ended = without_hanging(move || {
        let (dropping, alive) = (Gate::new(), AtomicUsize::new(0));
        thread::scope(|threads| {
            let ended = view.scope(|scope| {
                let destructor = OnDrop(|| {
                    dropping.pass();
                    thread::sleep(BRIEF);
                    late(scope, &alive);
                });
                scope.execute(|| drop(destructor));
                threads.spawn(|| view.shutdown_now());
                dropping.await_arrivals(1);
                dropping.open();
            });
            (ended, alive.load(SeqCst))
        })
    });
    gate.open();
    assert_matches!(ended, (Err(JoinError::ShutDown), 0));
    assert_eq!(pool.stats().other_panics, 0);
}

#[test]
fn a_task_that_a_late_destructor_submits_is_dropped_before_the_scope_returns() {
    use_the_scope_from_a_late_destructor(|scope, alive| {
        let owned = Alive::new(alive);
        mem::forget(scope.submit(|| owned));
    });
}

#[test]
fn a_map_that_a_late_destructor_forgets_is_dropped_before_the_scope_returns() {
    use_the_scope_from_a_late_destructor(|scope, alive| {
        let owned = Alive::new(alive);
        let mut map =
            scope.map((0..3).map(|_| Alive::new(alive)), move |_| Alive::new({ &owned }.0));
        assert!(matches!(map.next(), Some(Err(JoinError::ShutDown))));
        mem::forget(map);
    });
}

#[test]
fn a_spawned_thread_has_the_stack_for_a_large_task() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, "bounded(8)").build().unwrap();
    let body = move || {
        let large = [1_u8; 100 << 10];
        pool.scope(|scope| {
            scope.execute(move || assert_eq!(large[7], 1));
            scope.submit(move || large[7]).join()
        })
    };
    assert_matches!(thread::spawn(body).join().unwrap(), Ok(Ok(1)));
}
