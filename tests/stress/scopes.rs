//! One scope, whose tasks borrow from the stack, and whose handles and maps may be forgotten.

use std::mem;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use fastrand::Rng;

use crate::batches::{Items, any_view};
use crate::chore::{Chore, Parent};
use crate::ledger::{SCOPED, WAIVED};
use crate::scene::Scene;

const MOST_TASKS: usize = 16;
/// A forgotten handle or map leaks its own allocation, which a long run would take for the pool's leak.
const MOST_FORGETFUL_SCOPES: usize = 1_000;

static FORGETFUL_SCOPES: AtomicUsize = AtomicUsize::new(0);

/// A result that borrows the count of those that are alive.
struct Output<'a>(usize, &'a AtomicUsize);

impl<'a> Output<'a> {
    fn of(chore: Chore, alive: &'a AtomicUsize) -> Self {
        let number = chore.call();
        alive.fetch_add(1, Relaxed);
        Self(number, alive)
    }
}

impl Drop for Output<'_> {
    fn drop(&mut self) {
        self.1.fetch_sub(1, Relaxed);
    }
}

/// Its tasks are chores, so those of a client's scope may open scopes of their own.
pub fn any(scene: &Arc<Scene>, parent: Parent, rng: &mut Rng) {
    let (ledger, (view, terms)) = (&scene.ledger, any_view(scene, parent, rng));
    let [mut tasks, mut mapped] =
        [(); 2].map(|()| Items::new(scene, (parent, Some(terms)), SCOPED, rng));
    // Not atomic, so that a sanitizer sees a task that outlives the scope.
    let (mut returned, alive) = ([false; MOST_TASKS], &AtomicUsize::new(0));
    let (mut unreceived, mut is_map_whole, unwinds) = (Vec::new(), true, rng.u8(..16) == 0);
    let forgets = rng.bool() && FORGETFUL_SCOPES.fetch_add(1, Relaxed) < MOST_FORGETFUL_SCOPES;

    let slots = returned.iter_mut();
    let result = panic::catch_unwind(AssertUnwindSafe(|| {
        view.scope(|scope| {
            for ((index, slot), chore) in slots.enumerate().zip(&mut tasks) {
                let number = chore.number();
                let task = move || {
                    let output = Output::of(chore, alive);
                    *slot = true;
                    output
                };
                match rng.u8(..4) {
                    0 => {
                        let result = scope.submit(task).join().map(|it| it.0);
                        if mapped.was_interrupted(&result) {
                            ledger.mark(number, WAIVED);
                        }
                        ledger.note_result(number, &result);
                        continue;
                    }
                    1 if forgets => mem::forget(scope.submit(task)),
                    1 | 2 => drop(scope.submit(task)),
                    _ => scope.execute(|| drop(task())),
                }
                unreceived.push(index);
            }
            if rng.bool() {
                let wanted = if rng.bool() { rng.usize(..4) } else { usize::MAX };
                let mut map = scope.map(&mut mapped, |chore| Output::of(chore, alive));
                let results = Vec::from_iter(map.by_ref().take(wanted).map(|it| it.map(|it| it.0)));
                if forgets {
                    mem::forget(map)
                } else {
                    drop(map)
                }
                mapped.check(&results, true, results.len() < wanted);
                is_map_whole =
                    results.len() < wanted && !results.iter().any(|it| mapped.was_interrupted(it));
            }
            if unwinds {
                panic::resume_unwind(Box::new("on purpose"));
            }
        })
    }));

    let is_empty = alive.load(Relaxed) == 0
        && tasks.numbers.iter().chain(&mapped.numbers).all(|&number| ledger.is_dropped(number));
    ledger.expect(is_empty, format_args!("a task or a result has outlived its scope"));
    let has_failure = unreceived.iter().any(|&index| !returned[index]);
    let is_true = match &result {
        Err(_) => unwinds,
        Ok(ended) if tasks.was_interrupted(ended) => !unwinds,
        Ok(Ok(())) => !unwinds && !has_failure,
        Ok(Err(_)) => !unwinds && (has_failure || !is_map_whole),
    };
    ledger.expect(is_true, format_args!("a scope gave {result:?}; a task failed: {has_failure}"));
}
