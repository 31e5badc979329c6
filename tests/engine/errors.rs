//! What errors say, and where they can go.

use std::cell::Cell;
use std::error::Error;
use std::panic::{self, AssertUnwindSafe};

use pooltask::{Context, Executor, Hooks, JoinError, PoolRef, Registry, Rejected, Task};
use test_support::{sized, watchdog};

use crate::fixtures::Saturated;

struct NotSync(Cell<u8>);

impl Task for NotSync {
    type Output = Cell<u8>;

    fn run(self, _: &Context) -> Cell<u8> {
        panic::panic_any(self.0)
    }
}

fn run(executor: &Executor<NotSync>) -> Result<Cell<u8>, Box<dyn Error + Send + Sync>> {
    Ok(executor.submit(NotSync(Cell::new(7)))?.join()?)
}

/// Views can go anywhere, whatever their task.
const _: fn() = || {
    fn is_a_view<T: Clone + Send + Sync + 'static>() {}
    is_a_view::<(Executor<NotSync>, PoolRef, Registry)>();
};

#[test]
fn a_rejection_is_send_and_sync_though_its_task_is_not() {
    let _watchdog = watchdog();
    let executor = sized(1, 1, "handoff").build().unwrap().executor();
    let error = run(&executor).unwrap_err();
    assert_eq!(error.to_string(), "pool `test` is shut down, or its owner was dropped");
    assert_eq!(error.downcast::<Rejected<NotSync>>().unwrap().into_task().0.get(), 7);
}

#[test]
fn a_join_error_is_send_and_sync_though_its_payload_is_not() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, "handoff").build().unwrap();
    let error = run(&pool.executor()).unwrap_err().downcast().unwrap();
    let JoinError::Panicked(caught) = *error else { panic!("{error}") };
    let payload = panic::catch_unwind(AssertUnwindSafe(|| caught.resume())).unwrap_err();
    assert_eq!(payload.downcast::<Cell<u8>>().unwrap().get(), 7);
}

#[test]
fn a_join_error_shows_the_panics_message() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, "handoff").build().unwrap();
    let tasks: [fn(); 2] = [|| panic!("disk full"), || panic::panic_any("disk full".to_owned())];
    for task in tasks {
        let error = pool.submit(task).unwrap().join().unwrap_err();
        assert_eq!(error.to_string(), "the task panicked: disk full");
    }
}

#[test]
fn a_saturated_error_names_the_pool_its_sizes_and_the_ways_out() {
    let _watchdog = watchdog();
    let Saturated { pool, gate, .. } = Saturated::under("abort");
    let rejected = pool.execute(|| ()).unwrap_err();
    for text in [rejected.to_string(), format!("{rejected:?}")] {
        for part in ["`test`", "core = 1", "max = 1", "bounded(1)", "`map`", "reject = \"block\""] {
            assert!(text.contains(part), "{text}");
        }
    }
    gate.open();
}

#[test]
fn debug_output_shows_a_panics_message_and_a_contexts_pool() {
    let _watchdog = watchdog();
    let hooks = Hooks::new().spawner(|builder, worker| {
        assert_eq!(format!("{worker:?}"), "WorkerMain { .. }");
        builder.spawn(|| worker.run())
    });
    let pool = sized(1, 1, "handoff").hooks(hooks).build().unwrap();
    let error = pool.submit(|| panic!("disk full")).unwrap().join().unwrap_err();
    assert_eq!(format!("{error:?}"), r#"Panicked(Panic("disk full"))"#);
    let context = pool.submit_with(|cx| format!("{cx:?}")).unwrap().join().unwrap();
    assert_eq!(context, r#"Context { pool: Some("test"), is_cancelled: false, .. }"#);
}
