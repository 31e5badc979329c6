//! Pauses, rates, and the limits of task types.
//!
//! Each task type of a pool is a *class*, and all other tasks share one more. While no limit applies to a class, its
//! tasks never come here. Otherwise each of them is *granted* a start and queued, or else is *held* here until one can
//! be granted. The limits may change while a task is queued, so they are checked again when a worker takes it.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::mem;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use crossbeam_utils::CachePadded;
use pooltask_config::Settings;

use super::rate::Valve;
use crate::raw::cell::{Home, Turn};
use crate::sync::{AtomicBool, AtomicU64, Moment, SpinLock, SpinLockGuard, nanos};
use crate::task::{TaskRef, TypePath};

/// The position of a task type in its pool's settings. One more stands for all other tasks.
pub(crate) type Class = usize;

/// The least is released first: by priority, then tasks that came back from the queue, then by a serial.
type Rank = (Reverse<i32>, bool, u64);

/// The atomics are copies of what `counts` says, written under its lock. They are `SeqCst`, so a task that is taken
/// from the queue after a change has returned sees that change.
pub(crate) struct Throttle {
    types: Box<[Type]>,
    /// Whether any class is tracked.
    is_active: AtomicBool,
    /// When time alone will let another task start.
    next_release: AtomicU64,
    counts: CachePadded<SpinLock<Counts>>,
}

/// What is read of a class without the lock.
#[derive(Default)]
struct Type {
    /// `None` for the class of all other tasks.
    path: Option<String>,
    /// Whether a limit applies to the class, or its counts still include a task.
    is_tracked: AtomicBool,
    /// Whether the type's figures are kept.
    is_counted: AtomicBool,
    /// In nanoseconds, which saturate where there is none.
    run_timeout: AtomicU64,
}

#[derive(Default)]
pub(crate) struct Counts {
    /// When the lock was taken, if there is a rate. One reading of the clock keeps the answers consistent.
    now: Moment,
    pool: Valve,
    classes: Vec<ClassCounts>,
    /// Retries that are not due, by when they are. Each has a place, and counts as held.
    delayed: BTreeMap<(Moment, u64), (Class, i32, TaskRef)>,
    /// Retries whose first runs have not ended, by id. They have no place yet.
    pub(crate) announced: BTreeMap<usize, TaskRef>,
    serials: u64,
    /// Whether a task waits for the pool's rate alone. No newcomer of another class may pass it.
    has_backlog: bool,
    /// Whether the pool is ending with nobody to hand its paused tasks to.
    ignores_pause: bool,
    /// Whether a shutdown has taken the held tasks, so that no more can be held.
    pub(crate) is_closed: bool,
}

#[derive(Default)]
struct ClassCounts {
    valve: Valve,
    max: Option<usize>,
    queue_bound: Option<usize>,
    /// Some may be stale.
    held: BTreeMap<Rank, TaskRef>,
    /// The admitted tasks that have not started, wherever they are, and how many of those are granted a start.
    waiting: u64,
    granted: u64,
    running: u64,
}

/// Where a task that is held stands among the others of its priority.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Hold {
    /// It was in the queue before they came.
    First,
    Last,
    /// It is a retry, which goes last once it is due.
    Until(Moment),
}

/// Why a joiner cannot start a task.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Obstacle {
    /// A pause, or a rate that allows a start at this moment.
    Time(Moment),
    Max,
}

impl Throttle {
    pub(crate) fn new(settings: &Settings) -> Self {
        let paths = settings.tasks().iter().map(|task| Some(task.task_type().path())).chain([None]);
        let types = Box::from_iter(paths.map(|path| Type { path, ..Type::default() }));
        let classes = types.iter().map(|_| ClassCounts::default()).collect();
        let counts = SpinLock::new(Counts { classes, ..Counts::default() }).into();
        let next_release = AtomicU64::new(Moment::NEVER.to_bits());
        let throttle = Self { types, is_active: AtomicBool::new(false), next_release, counts };
        throttle.set(settings);
        throttle
    }

    /// The caller then releases what the new limits allow.
    pub(crate) fn set(&self, settings: &Settings) {
        let (mut counts, spec) = (self.lock(), settings.spec());
        let obeys_pause = !counts.ignores_pause;
        counts.pool.set(spec.paused() && obeys_pause, spec.rate());
        let timeouts = settings
            .tasks()
            .iter()
            .map(|task| task.limits().run_timeout())
            .chain([spec.run_timeout()]);
        self.types.iter().zip(timeouts).for_each(|(it, timeout)| {
            it.run_timeout.store(timeout.map_or(u64::MAX, nanos), SeqCst)
        });
        for (class, limits) in settings.tasks().iter().map(|task| task.limits()).enumerate() {
            self.types[class].is_counted.store(spec.timing() || limits.has_own_keys(), SeqCst);
            let own = &mut counts.classes[class];
            own.valve.set(limits.paused() && obeys_pause, limits.rate());
            (own.max, own.queue_bound) = (limits.max(), limits.queue_bound());
        }
        self.publish(&counts);
        self.publish_next_release(&counts);
    }

    #[inline(always)]
    pub(crate) fn is_active(&self) -> bool {
        self.is_active.load(SeqCst)
    }

    /// Instantiations of a generic type share a class.
    #[inline]
    pub(crate) fn class_of(&self, path: TypePath) -> Class {
        let is_it = |own: &String| {
            path().strip_prefix(own).is_some_and(|rest| rest.is_empty() || rest.starts_with('<'))
        };
        self.types
            .iter()
            .position(|it| it.path.as_ref().is_none_or(is_it))
            .expect("the last takes any")
    }

    /// The class of a task that must come through the throttle.
    #[inline(always)]
    pub(crate) fn tracked_class(&self, path: TypePath) -> Option<Class> {
        self.is_active()
            .then(|| self.class_of(path))
            .filter(|&class| self.types[class].is_tracked.load(SeqCst))
    }

    /// The class of a task whose type's figures are kept.
    #[inline]
    pub(crate) fn counted_class(&self, path: TypePath) -> Option<Class> {
        let is_counted = |it: &Type| it.is_counted.load(SeqCst);
        let class = self.types.iter().any(is_counted).then(|| self.class_of(path));
        class.filter(|&class| is_counted(&self.types[class]))
    }

    /// Whether a pause, a rate or a `max` applies to such a task, so that it can start only as an admitted task.
    #[inline(always)]
    pub(crate) fn limits_starts_of(&self, path: TypePath) -> bool {
        self.tracked_class(path).is_some_and(|class| self.lock().limits_starts(class))
    }

    /// When `run_timeout` strikes a task that starts at `start`.
    #[inline]
    pub(crate) fn deadline(&self, path: TypePath, start: Moment) -> Moment {
        start + Duration::from_nanos(self.types[self.class_of(path)].run_timeout.load(SeqCst))
    }

    pub(crate) fn next_release(&self) -> Moment {
        Moment::from_bits(self.next_release.load(SeqCst))
    }

    pub(crate) fn lock(&self) -> SpinLockGuard<'_, Counts> {
        let mut counts = self.counts.lock_ahead();
        if counts.pool.rate.is_some() || counts.classes.iter().any(|own| own.valve.rate.is_some()) {
            counts.now = Moment::now();
        }
        counts
    }

    /// Writes only what has changed, since every submit and every run reads these.
    pub(crate) fn publish(&self, counts: &Counts) {
        let set = |copy: &AtomicBool, value| {
            (copy.load(SeqCst) != value).then(|| copy.store(value, SeqCst))
        };
        let mut is_active = false;
        for (class, own) in counts.classes.iter().enumerate() {
            let is_tracked = counts.limits_starts(class)
                || own.queue_bound.is_some()
                || own.waiting + own.running > 0;
            set(&self.types[class].is_tracked, is_tracked);
            is_active |= is_tracked;
        }
        set(&self.is_active, is_active);
    }

    /// Only for a caller that releases what the limits allow, since this forgets a moment that has passed. A class
    /// that holds no task counts too: one of its jobs may be waiting in the line.
    pub(crate) fn publish_next_release(&self, counts: &Counts) {
        let reopenings = counts.classes.iter().flat_map(|own| counts.reopens_at(own));
        let due = counts.delayed.first_key_value().map_or(Moment::NEVER, |(&(due, _), _)| due);
        if let next = reopenings.fold(due, Moment::min)
            && next != self.next_release()
        {
            self.next_release.store(next.to_bits(), SeqCst);
        }
    }
}

impl ClassCounts {
    /// Whether the class's own limits allow one more start beside those that are granted.
    fn has_turn(&self, now: Moment) -> bool {
        self.max.is_none_or(|max| self.running + self.granted < max as u64)
            && self.granted < self.valve.allowance(now)
    }
}

impl Counts {
    fn limits_starts(&self, class: Class) -> bool {
        !self.pool.is_open()
            || !self.classes[class].valve.is_open()
            || self.classes[class].max.is_some()
    }

    fn reopens_at(&self, own: &ClassCounts) -> Option<Moment> {
        own.valve.reopens_at(self.now).max(self.pool.reopens_at(self.now))
    }

    fn pool_has_turn(&self) -> bool {
        self.pool.is_open()
            || self.classes.iter().map(|own| own.granted).sum::<u64>()
                < self.pool.allowance(self.now)
    }

    /// Whether a task that has not been granted a start may have one now.
    pub(crate) fn has_turn(&self, class: Class) -> bool {
        let own = &self.classes[class];
        own.held.is_empty() && !self.has_backlog && own.has_turn(self.now) && self.pool_has_turn()
    }

    /// Whether the type's `queue` is full. Of the pool's runnable tasks, `queued` have no thread.
    pub(crate) fn is_queue_full(&self, class: Class, queued: impl FnOnce() -> u64) -> bool {
        let ClassCounts { queue_bound, waiting, granted, .. } = self.classes[class];
        let bound = queue_bound.map_or(u64::MAX, |bound| bound as u64);
        waiting >= bound && waiting - granted + granted.min(queued()) >= bound
    }

    /// What keeps a task from starting this instant, whoever has been granted a start. A task that `shares` the start
    /// of a task beneath it on its thread is not subject to `max`.
    pub(crate) fn obstacle_to(
        &self,
        task: &TaskRef,
        class: Class,
        shares: bool,
    ) -> Option<Obstacle> {
        let own = &self.classes[class];
        // A retry bears the time at which it is due.
        let due = task.submitted().filter(|due| task.home() == Home::Throttle && !due.has_passed());
        match self.reopens_at(own).max(due) {
            _ if self.is_paused(class) => Some(Obstacle::Time(Moment::NEVER)),
            Some(moment) => Some(Obstacle::Time(moment)),
            None => {
                own.max.filter(|&max| !shares && own.running >= max as u64).map(|_| Obstacle::Max)
            }
        }
    }

    /// Counts a task whose turn has changed. A task that starts or is removed becomes uncounted.
    pub(crate) fn recount(&mut self, class: Class, from: Turn, to: Turn) {
        let (own, is) = (&mut self.classes[class], |turn, kind| u64::from(turn == kind));
        own.waiting = own.waiting + is(from, Turn::Uncounted) - is(to, Turn::Uncounted);
        own.granted = own.granted + is(to, Turn::Granted) - is(from, Turn::Granted);
        // Stale tasks are dropped from the front, and all at once when they outnumber the others.
        while let Some(first) = own.held.first_entry().filter(|first| first.get().is_claimed()) {
            first.remove();
        }
        if own.held.len() as u64 > 2 * own.waiting {
            own.held.retain(|_, task| !task.is_claimed());
        }
        if self.delayed.len() as u64 > 2 * self.classes.iter().map(|own| own.waiting).sum::<u64>() {
            self.delayed.retain(|_, (.., task)| !task.is_claimed());
        }
    }

    /// Counts a claimed task as started. Unless it `shares` a start, the caller [ends](Self::end) it.
    pub(crate) fn start(&mut self, class: Class, task: &TaskRef, shares: bool) {
        self.recount(class, task.turn(), Turn::Uncounted);
        self.pool.count_start(self.now);
        self.classes[class].valve.count_start(self.now);
        self.classes[class].running += u64::from(!shares);
    }

    pub(crate) fn waiting(&self, class: Class) -> u64 {
        self.classes[class].waiting
    }

    pub(crate) fn end(&mut self, class: Class) {
        self.classes[class].running -= 1;
    }

    /// Moves an unclaimed task here. Returns `false` if it has been claimed.
    pub(crate) fn hold(
        &mut self,
        (class, priority, task): (Class, i32, TaskRef),
        from: Home,
        hold: Hold,
    ) -> bool {
        let turn = task.turn();
        if !task.relocate_as(from, Home::Throttle, Turn::Waiting) {
            return false;
        }
        self.recount(class, turn, Turn::Waiting);
        self.serials += 1;
        let rank = (Reverse(priority), hold == Hold::Last, self.serials);
        match hold {
            Hold::Until(due) => {
                _ = self.delayed.insert((due, self.serials), (class, priority, task))
            }
            _ => _ = self.classes[class].held.insert(rank, task),
        }
        true
    }

    /// Grants a start to the first held task that the limits allow. The caller queues it with its priority.
    pub(crate) fn release(&mut self) -> Option<(TaskRef, i32)> {
        while let Some(first) = self.delayed.first_entry().filter(|it| it.key().0.has_passed()) {
            let retry = first.remove();
            self.hold(retry, Home::Throttle, Hold::Last);
        }
        loop {
            let firsts = self.classes.iter().enumerate().filter_map(|(class, own)| {
                Some((*own.held.first_key_value().filter(|_| own.has_turn(self.now))?.0, class))
            });
            let first = firsts.min();
            self.has_backlog = first.is_some() && !self.pool_has_turn();
            let (rank, class) = first.filter(|_| !self.has_backlog)?;
            let task = self.classes[class].held.remove(&rank)?;
            if task.relocate_as(Home::Throttle, Home::Queue, Turn::Granted) {
                self.recount(class, Turn::Waiting, Turn::Granted);
                return Some((task, rank.0.0));
            }
        }
    }

    /// For `discard_oldest`: of the lowest priority up to `priority`, the class's oldest held task.
    pub(crate) fn oldest(&self, class: Class, priority: i32) -> Option<TaskRef> {
        let live = |&(_, task): &(&Rank, &TaskRef)| !task.is_claimed();
        let held = &self.classes[class].held;
        let (&(lowest, ..), _) =
            held.iter().rfind(live).filter(|(rank, _)| rank.0.0 <= priority)?;
        held.range((lowest, false, 0)..).find(live).map(|(_, task)| task.clone())
    }

    /// Takes out the held tasks that `select` picks, in order, and then the retries. It is also told whether the task is paused.
    pub(crate) fn take(&mut self, mut select: impl FnMut(&TaskRef, bool) -> bool) -> Vec<TaskRef> {
        let mut taken = BTreeMap::new();
        for ClassCounts { held, valve, .. } in &mut self.classes {
            let is_paused = valve.is_paused || self.pool.is_paused;
            held.retain(|&rank, task| {
                !select(task, is_paused) || taken.insert(rank, task.clone()).is_some()
            });
        }
        let (mut taken, mut delayed) =
            (Vec::from_iter(taken.into_values()), mem::take(&mut self.delayed));
        delayed.retain(|_, (class, _, task)| {
            let is_taken = select(task, self.is_paused(*class));
            taken.extend(is_taken.then(|| task.clone()));
            !is_taken
        });
        self.delayed = delayed;
        taken
    }

    /// Takes out every task, for a pool that has stopped.
    pub(crate) fn close(&mut self) -> Vec<TaskRef> {
        self.is_closed = true;
        self.take(|_, _| true)
            .into_iter()
            .chain(mem::take(&mut self.announced).into_values())
            .collect()
    }

    pub(crate) fn is_paused(&self, class: Class) -> bool {
        self.pool.is_paused || self.classes[class].valve.is_paused
    }

    pub(crate) fn holds_paused(&self) -> bool {
        self.classes.iter().any(|own| own.valve.is_paused && !own.held.is_empty())
    }

    pub(crate) fn is_any_paused(&self) -> bool {
        (0..self.classes.len()).any(|class| self.is_paused(class))
    }

    /// Lets paused tasks start from now on. Returns whether anything was paused.
    pub(crate) fn ignore_pause(&mut self) -> bool {
        let was_paused = self.is_any_paused();
        (self.ignores_pause, self.pool.is_paused) = (true, false);
        self.classes.iter_mut().for_each(|own| own.valve.is_paused = false);
        was_paused
    }
}
