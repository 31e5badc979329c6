//! Wakers that wait for conditions kept elsewhere, each under a topic.
//!
//! A waiter registers and then checks its condition. A notifier changes the condition and then looks
//! for waiters. All four accesses are `SeqCst`, so at least one side sees the other.

use std::collections::BTreeMap;
use std::mem;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::task::Waker;

use super::clock::Moment;
use super::machine::AtomicBool;
use super::mutex::Mutex;
use super::parker::block_until;

/// Its methods return wakers and never wake them, so that the caller wakes or drops them outside
/// the lock.
#[derive(Default)]
pub(crate) struct WaitList<Topic> {
    is_occupied: AtomicBool,
    entries: Mutex<Entries<Topic>>,
}

#[derive(Default)]
struct Entries<Topic> {
    wakers: BTreeMap<Key<Topic>, Waker>,
    arrivals: u64,
}

type Key<Topic> = (Topic, u64);

/// One waiter's entry, which leaves the list when this is dropped.
pub(crate) struct Registration<Topic: Copy + Ord, List: Deref<Target = WaitList<Topic>>> {
    list: List,
    topic: Topic,
    serial: Option<u64>,
}

/// A registration that keeps its list alive.
pub(crate) type Subscription<Topic> = Registration<Topic, Arc<WaitList<Topic>>>;

impl<Topic: Copy + Ord, List: Deref<Target = WaitList<Topic>>> Registration<Topic, List> {
    /// Asks for one wake-up, after which the caller must check its condition. Returns whether the
    /// waker of an earlier call has been taken from the list.
    pub(crate) fn renew(&mut self, waker: &Waker) -> bool {
        let (waker, is_renewal) = (waker.clone(), self.serial.is_some());
        let replaced = self.list.edit(|entries| {
            entries.arrivals += 1;
            entries.wakers.insert((self.topic, *self.serial.get_or_insert(entries.arrivals)), waker)
        });
        is_renewal && replaced.is_none()
    }
}

impl<Topic: Copy + Ord, List: Deref<Target = WaitList<Topic>>> Drop for Registration<Topic, List> {
    fn drop(&mut self) {
        if let Some(serial) = self.serial {
            self.list.edit(|entries| entries.wakers.remove(&(self.topic, serial)));
        }
    }
}

impl<Topic: Copy + Ord> WaitList<Topic> {
    pub(crate) fn registration(&self, topic: Topic) -> Registration<Topic, &Self> {
        Registration { list: self, topic, serial: None }
    }

    pub(crate) fn subscription(self: &Arc<Self>, topic: Topic) -> Subscription<Topic> {
        Registration { list: Arc::clone(self), topic, serial: None }
    }

    /// Blocks until `condition` holds or the deadline passes, and returns whether it held.
    pub(crate) fn wait(
        &self,
        topic: Topic,
        deadline: Moment,
        condition: impl Fn() -> bool,
    ) -> bool {
        let mut registration = self.registration(topic);
        block_until(deadline, |waker| {
            registration.renew(waker);
            condition()
        })
    }

    #[inline(always)]
    pub(crate) fn is_occupied(&self) -> bool {
        self.is_occupied.load(SeqCst)
    }

    pub(crate) fn take(&self, topic: Topic) -> Vec<Waker> {
        self.edit(|Entries { wakers, .. }| {
            let keys = wakers.range((topic, 0)..(topic, u64::MAX)).map(|(&key, _)| key);
            Vec::from_iter(keys).iter().filter_map(|key| wakers.remove(key)).collect()
        })
    }

    /// Of the lowest topic, the waiter that registered first.
    pub(crate) fn take_first(&self) -> Option<Waker> {
        self.edit(|entries| entries.wakers.pop_first()).map(|(_, waker)| waker)
    }

    pub(crate) fn take_all(&self) -> Vec<Waker> {
        self.take_all_if(|| true)
    }

    /// Takes every waker if `holds`. That is called under the lock, so the condition held at a
    /// moment when all of those waiters were waiting.
    pub(crate) fn take_all_if(&self, holds: impl FnOnce() -> bool) -> Vec<Waker> {
        let take = |entries: &mut Entries<_>| holds().then(|| mem::take(&mut entries.wakers));
        let all = self.is_occupied().then(|| self.edit(take)).flatten();
        all.map_or(Vec::new(), |wakers| wakers.into_values().collect())
    }

    fn edit<R>(&self, change: impl FnOnce(&mut Entries<Topic>) -> R) -> R {
        let mut entries = self.entries.lock();
        let removed = change(&mut entries);
        self.is_occupied.store(!entries.wakers.is_empty(), SeqCst);
        removed
    }
}
