//! The state that each worker keeps for the pool's [`PerWorker`](crate::PerWorker)s.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::rc::Rc;
use std::sync::{Arc, Weak};

use super::current::PoolId;
use crate::hooks::Callbacks;
use crate::sync::thread_local;

// None of these has a destructor, so they can be used from the destructors of other thread-locals.
thread_local! {
    static SLOTS: RefCell<ManuallyDrop<Vec<Entry>>> = const { RefCell::new(ManuallyDrop::new(Vec::new())) };
    /// How many states this thread is using.
    static BORROWS: Cell<usize> = const { Cell::new(0) };
}

/// Names one `PerWorker` and its clones. Their states are dead once it has been dropped.
#[derive(Default)]
pub(crate) struct StateKey(Arc<()>);

/// Empty until the state has been opened.
pub(crate) type Slot<S> = RefCell<Option<S>>;

struct Entry {
    key: Weak<()>,
    slot: Rc<dyn Any>,
}

/// The current thread's slot for `key`, if it is one of the pool's workers.
#[inline]
pub(crate) fn slot<S: 'static>(pool: PoolId, key: &StateKey) -> Option<Rc<Slot<S>>> {
    if !pool.is_served_here() {
        return None;
    }
    let is_it = |entry: &&Entry| entry.key.as_ptr() == Arc::as_ptr(&key.0);
    let found = SLOTS.with(|slots| slots.borrow().iter().find(is_it).map(|it| Rc::clone(&it.slot)));
    found.unwrap_or_else(|| add(key, Rc::new(Slot::<S>::new(None)))).downcast().ok()
}

#[cold]
fn add(key: &StateKey, slot: Rc<dyn Any>) -> Rc<dyn Any> {
    let entry = Entry { key: Arc::downgrade(&key.0), slot: Rc::clone(&slot) };
    SLOTS.with(|slots| slots.borrow_mut().push(entry));
    slot
}

/// Marks the current thread as being inside `PerWorker::with`. A task that the thread ran
/// meanwhile, as in a join, would find that state busy.
pub(crate) struct Borrow(());

impl Borrow {
    #[inline]
    pub(crate) fn begin() -> Self {
        BORROWS.with(|borrows| borrows.set(borrows.get() + 1));
        Self(())
    }

    #[inline]
    pub(crate) fn is_active() -> bool {
        BORROWS.with(Cell::get) > 0
    }
}

impl Drop for Borrow {
    #[inline]
    fn drop(&mut self) {
        BORROWS.with(|borrows| borrows.set(borrows.get() - 1));
    }
}

/// Drops the current thread's states whose `PerWorker` has gone. A thread that has stopped serving
/// `pool` drops them all. The newest goes first.
pub(crate) fn drop_unused(pool: PoolId, callbacks: &Callbacks) {
    let is_unused = |entry: &mut Entry| entry.key.strong_count() == 0 || !pool.is_served_here();
    let unused = SLOTS.with(|slots| Vec::from_iter(slots.borrow_mut().extract_if(.., is_unused)));
    // `SLOTS` has no destructor to free its memory.
    SLOTS.with(|slots| slots.borrow_mut().shrink_to_fit());
    unused.into_iter().rev().for_each(|entry| callbacks.dispose(entry));
}
