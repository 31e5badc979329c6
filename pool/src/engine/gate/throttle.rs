//! Pauses, rates, and the limits of task types.
//!
//! Each task type of a pool is a *class*, and all other tasks share one more. While no limit
//! applies to a class, its tasks never come here. Otherwise each of them is *granted* a start and
//! queued, or else is *held* here until a start can be granted. The limits may change while a task
//! is queued, so they are checked again when a worker takes the task.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use crossbeam_utils::CachePadded;
use pooltask_config::Settings;

use super::rate::RateLimiter;
use crate::raw::cell::{Home, Purpose, Turn};
use crate::sync::{AtomicBool, AtomicU64, Moment, SpinLock, SpinLockGuard, nanos};
use crate::task::{Claimed, TaskRef, TypePath};

/// The position of a task type in its pool's settings. One more stands for all other tasks.
pub(crate) type Class = usize;

/// The atomics are copies of what `counts` says, written under its lock. They are `SeqCst`, so a
/// task that is taken from the queue after a change has returned sees that change.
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
    /// Whether a limit applies to the class, or a task that the class counts has yet to start.
    is_tracked: AtomicBool,
    /// Whether the type's figures are kept.
    is_counted: AtomicBool,
    /// In nanoseconds, or `u64::MAX` for none.
    run_timeout: AtomicU64,
}

#[derive(Default)]
pub(crate) struct Counts {
    /// When the lock was taken, if there is a rate. One reading keeps the answers consistent.
    now: Moment,
    pool_rate: RateLimiter,
    classes: Vec<ClassCounts>,
    serials: u64,
    /// Whether the pool is ending with nobody to hand its paused tasks to.
    ignores_pause: bool,
    /// Whether a shutdown has taken the held tasks, so that a task held from now on would be lost.
    pub(crate) is_closed: bool,
}

#[derive(Default)]
struct ClassCounts {
    /// By the type's own setting, or by the pool's.
    is_paused: bool,
    rate: RateLimiter,
    max: Option<usize>,
    queue_bound: Option<usize>,
    /// A task that has been claimed stays here for a while, *stale*.
    held: BTreeMap<Rank, TaskRef>,
    /// The counted tasks that have not started, wherever they are.
    waiting: u64,
    /// How many of the waiting tasks are granted a start.
    granted: u64,
    /// The running tasks that started under a `max`.
    running: u64,
}

/// How a task is held.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Hold {
    /// Ahead of the other tasks of its priority, since it was in the queue before they came.
    First,
    Last,
    /// As a retry, which goes `Last` once it is due.
    Until(Moment),
    /// As a retry whose first run has not ended. It has no place yet, and stays `Home::Outside`.
    Announced,
}

/// The least is released first. Tasks that are due have `Hold::Last` as the first part, and so go
/// by priority, then by `First` or `Last`, then by a serial. Retries come after them all.
type Rank = (Hold, Reverse<i32>, Hold, u64);

const FIRST_RETRY: Rank = (Hold::Until(Moment::START), Reverse(i32::MAX), Hold::First, 0);
const FIRST_ANNOUNCED: Rank = (Hold::Announced, Reverse(i32::MAX), Hold::First, 0);

/// Why a task cannot start.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Obstacle {
    /// A rate or a retry's delay, until this moment. A pause gives `Moment::NEVER`.
    Time(Moment),
    /// A task that has a share of the type's `max`, or the first run of a retry.
    RunningTask,
}

impl Throttle {
    pub(crate) fn new(settings: &Settings) -> Self {
        let paths = settings.tasks().iter().map(|task| Some(task.task_type().path())).chain([None]);
        let types = Box::from_iter(paths.map(|path| Type { path, ..Type::default() }));
        let classes = types.iter().map(|_| ClassCounts::default()).collect();
        let counts = SpinLock::new(Counts { classes, ..Counts::default() }).into();
        let (is_active, next_release) = Default::default();
        let throttle = Self { types, is_active, next_release, counts };
        throttle.set(settings);
        throttle
    }

    /// The caller then releases what the new limits allow.
    pub(crate) fn set(&self, settings: &Settings) {
        let (mut counts, spec) = (self.lock(), settings.spec());
        let obeys_pause = !counts.ignores_pause;
        counts.pool_rate.set(spec.rate());
        for (class, (own, shown)) in counts.classes.iter_mut().zip(&self.types).enumerate() {
            let limits = settings.tasks().get(class).map(|task| task.limits());
            own.is_paused = obeys_pause && (spec.paused() || limits.is_some_and(|it| it.paused()));
            own.rate.set(limits.and_then(|it| it.rate()));
            (own.max, own.queue_bound) =
                limits.map_or((None, None), |it| (it.max(), it.queue_bound()));
            let run_timeout = limits.map_or(spec.run_timeout(), |it| it.run_timeout());
            shown.run_timeout.store(run_timeout.map_or(u64::MAX, nanos), SeqCst);
            let is_counted = limits.is_some_and(|it| spec.timing() || it.has_own_keys());
            shown.is_counted.store(is_counted, SeqCst);
        }
        self.publish(&counts);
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
        let mut paths = self.types.iter().map(|it| it.path.as_ref());
        paths.position(|own| own.is_none_or(is_it)).expect("the last class takes any task")
    }

    /// The class of a task that must come through the throttle.
    #[inline(always)]
    pub(crate) fn tracked_class(&self, path: TypePath) -> Option<Class> {
        let class = self.is_active().then(|| self.class_of(path));
        class.filter(|&class| self.types[class].is_tracked.load(SeqCst))
    }

    /// The class of a task whose type's figures are kept.
    #[inline]
    pub(crate) fn counted_class(&self, path: TypePath) -> Option<Class> {
        let class =
            (0..self.types.len()).any(|class| self.is_counted(class)).then(|| self.class_of(path));
        class.filter(|&class| self.is_counted(class))
    }

    #[inline]
    pub(crate) fn is_counted(&self, class: Class) -> bool {
        self.types[class].is_counted.load(SeqCst)
    }

    /// Whether a pause, a rate or a `max` applies to such a task, so that it can start only as an
    /// admitted task.
    #[inline(always)]
    pub(crate) fn limits_starts_of(&self, path: TypePath) -> bool {
        self.tracked_class(path).is_some_and(|class| self.lock().limits_starts(class))
    }

    pub(crate) fn is_paused(&self, path: TypePath) -> bool {
        self.lock().classes[self.class_of(path)].is_paused
    }

    /// The `run_timeout` of such a task: its type's, or else the pool's.
    #[inline]
    pub(crate) fn run_timeout(&self, class: Class) -> Option<Duration> {
        let timeout = self.types[class].run_timeout.load(SeqCst);
        (timeout != u64::MAX).then(|| Duration::from_nanos(timeout))
    }

    pub(crate) fn next_release(&self) -> Moment {
        Moment::from_bits(self.next_release.load(SeqCst))
    }

    pub(crate) fn lock(&self) -> SpinLockGuard<'_, Counts> {
        let mut counts = self.counts.lock();
        if counts.pool_rate.is_on() || counts.classes.iter().any(|own| own.rate.is_on()) {
            counts.now = Moment::now();
        }
        counts
    }

    /// Brings the atomic copies up to date. That forgets a `next_release` which has passed, so the
    /// caller must release what the limits allow. Only changes are written, since every submit and
    /// every run reads the copies.
    pub(crate) fn publish(&self, counts: &Counts) {
        let set = |copy: &AtomicBool, value| {
            (copy.load(SeqCst) != value).then(|| copy.store(value, SeqCst))
        };
        let (mut is_active, mut next_release) = (false, Moment::NEVER);
        for (class, own) in counts.classes.iter().enumerate() {
            let is_tracked = counts.is_limited(class) || own.waiting > 0;
            set(&self.types[class].is_tracked, is_tracked);
            is_active |= is_tracked;
            // The rate of a class that holds no task counts too: a job may be waiting in the line.
            let times = counts.reopens_at(own).into_iter().chain(own.next_retry().map(|it| it.0));
            next_release = times.fold(next_release, Moment::min);
        }
        set(&self.is_active, is_active);
        if next_release != self.next_release() {
            self.next_release.store(next_release.to_bits(), SeqCst);
        }
    }
}

impl ClassCounts {
    /// Whether the class's own limits allow one more start beside those that are granted.
    fn has_turn(&self, now: Moment) -> bool {
        !self.is_paused
            && self.max.is_none_or(|max| self.running + self.granted < max as u64)
            && self.rate.allows(self.granted, now)
    }

    /// The rank of the first held task, unless that is a retry which is not due.
    fn first(&self) -> Option<Rank> {
        self.held.keys().next().copied().filter(|rank| rank.0 == Hold::Last)
    }

    /// When the class's next retry is due, and its rank.
    fn next_retry(&self) -> Option<(Moment, Rank)> {
        // The last task is found with no search, and is seldom a retry.
        self.held.last_key_value().filter(|(last, _)| last.0 != Hold::Last)?;
        let (&rank, _) = self.held.range(FIRST_RETRY..).next()?;
        if let Hold::Until(due) = rank.0 { Some((due, rank)) } else { None }
    }
}

impl Counts {
    fn limits_starts(&self, class: Class) -> bool {
        let own = &self.classes[class];
        self.pool_rate.is_on() || own.is_paused || own.rate.is_on() || own.max.is_some()
    }

    /// Whether a newcomer of this class must be counted.
    pub(crate) fn is_limited(&self, class: Class) -> bool {
        self.limits_starts(class) || self.classes[class].queue_bound.is_some()
    }

    fn reopens_at(&self, own: &ClassCounts) -> Option<Moment> {
        own.rate.reopens_at(self.now).max(self.pool_rate.reopens_at(self.now))
    }

    fn granted(&self) -> u64 {
        self.classes.iter().map(|own| own.granted).sum()
    }

    /// The first held task that its own class would let start. The pool's rate may still hold it.
    fn next(&self) -> Option<(Rank, Class)> {
        let open = self.classes.iter().enumerate().filter(|(_, own)| own.has_turn(self.now));
        open.filter_map(|(class, own)| Some((own.first()?, class))).min()
    }

    /// Whether any task has been granted a start, or is next in turn for one.
    pub(crate) fn has_contender(&self) -> bool {
        self.granted() > 0 || self.next().is_some()
    }

    /// Whether a task that has not been granted a start may have one now. It may pass no held task
    /// of its class, and under a rate of the pool's, no task that waits for that rate alone.
    pub(crate) fn has_turn(&self, class: Class) -> bool {
        let (own, rate) = (&self.classes[class], &self.pool_rate);
        let pool_has_turn = || rate.allows(self.granted(), self.now) && self.next().is_none();
        own.first().is_none() && own.has_turn(self.now) && (!rate.is_on() || pool_has_turn())
    }

    /// Whether the type's `queue` is full, if room is `kept` in it for so many futures. `queued`
    /// says how many of the pool's runnable tasks have no thread.
    pub(crate) fn is_queue_full(&self, class: Class, kept: u64, queued: impl Fn() -> u64) -> bool {
        let ClassCounts { queue_bound, waiting, granted, .. } = self.classes[class];
        let bound = queue_bound.map_or(u64::MAX, |bound| bound as u64).saturating_sub(kept);
        waiting >= bound && waiting - granted + granted.min(queued()) >= bound
    }

    /// What keeps a task from starting this instant, whoever has been granted a start. A task that
    /// `shares` the start of a task beneath it on its thread is not subject to `max`.
    pub(crate) fn obstacle(&self, class: Class, task: &TaskRef, shares: bool) -> Option<Obstacle> {
        let own = &self.classes[class];
        // A retry bears the time at which it is due, in place of the time of its submit.
        let due = task.submitted().filter(|due| task.home() == Home::Throttle && !due.has_passed());
        let until = self.reopens_at(own).max(due).max(own.is_paused.then_some(Moment::NEVER));
        let is_at_max = !shares && own.max.is_some_and(|max| own.running >= max as u64);
        let is_announced = task.home() == Home::Outside;
        until.map(Obstacle::Time).or((is_at_max || is_announced).then_some(Obstacle::RunningTask))
    }

    /// Moves a task, and counts it as granted a start if it goes `to` the queue, and else as
    /// waiting. Returns `false` if the task has been claimed.
    pub(crate) fn relocate(&mut self, class: Class, task: &TaskRef, to: Home) -> bool {
        let (own, before) = (&mut self.classes[class], task.turn());
        let turn = if to == Home::Queue { Turn::Granted } else { Turn::Waiting };
        let has_moved = task.relocate_as(task.home(), to, turn);
        if has_moved {
            own.waiting += u64::from(before == Turn::Uncounted);
            own.granted += u64::from(turn == Turn::Granted);
            own.granted -= u64::from(before == Turn::Granted);
        }
        has_moved
    }

    /// Stops counting a task that has been claimed.
    pub(crate) fn forget(&mut self, class: Class, task: &TaskRef) {
        let own = &mut self.classes[class];
        own.waiting -= u64::from(task.turn() != Turn::Uncounted);
        own.granted -= u64::from(task.turn() == Turn::Granted);
        // Stale tasks are dropped from the front, and all at once when they outnumber the others.
        while let Some(first) = own.held.first_entry().filter(|first| first.get().is_claimed()) {
            first.remove();
        }
        if own.held.len() as u64 > 2 * own.waiting {
            own.held.retain(|_, task| !task.is_claimed());
        }
    }

    /// Counts a claimed task as started. Returns `class` if the task has taken a share of its
    /// `max`, which the caller then [ends](Self::end).
    pub(crate) fn start(&mut self, class: Class, task: &TaskRef, shares: bool) -> Option<Class> {
        self.forget(class, task);
        self.pool_rate.count_start(self.now);
        let own = &mut self.classes[class];
        own.rate.count_start(self.now);
        let takes_share = !shares && own.max.is_some();
        own.running += u64::from(takes_share);
        takes_share.then_some(class)
    }

    pub(crate) fn end(&mut self, class: Class) {
        self.classes[class].running -= 1;
    }

    pub(crate) fn waiting(&self, class: Class) -> u64 {
        self.classes[class].waiting
    }

    /// How many retries are `Hold::Announced`.
    pub(crate) fn announced(&self) -> usize {
        let retries = self.classes.iter().flat_map(|own| own.held.range(FIRST_ANNOUNCED..));
        retries.filter(|(_, task)| !task.is_claimed()).count()
    }

    /// Holds a task, or holds an announced retry in another way. Returns `false` if the task has
    /// been claimed.
    pub(crate) fn hold(&mut self, class: Class, task: &TaskRef, priority: i32, hold: Hold) -> bool {
        // An announced retry has its id for a serial, so that it can be found again.
        let announced = (Hold::Announced, Reverse(priority), Hold::Announced, task.id() as u64);
        if task.home() == Home::Outside && task.turn() != Turn::Uncounted {
            self.classes[class].held.remove(&announced);
        }
        self.serials += 1;
        let (rank, home) = match hold {
            Hold::Announced => (announced, Home::Outside),
            _ => ((hold.max(Hold::Last), Reverse(priority), hold, self.serials), Home::Throttle),
        };
        let is_held = self.relocate(class, task, home);
        self.classes[class].held.extend(is_held.then(|| (rank, task.clone())));
        is_held
    }

    /// Grants a start to the first held task that the limits allow. The caller queues the task with
    /// its priority.
    pub(crate) fn release(&mut self) -> Option<(TaskRef, i32)> {
        for class in 0..self.classes.len() {
            while let Some((_, rank)) =
                self.classes[class].next_retry().filter(|it| it.0.has_passed())
            {
                let retry = self.classes[class].held.remove(&rank)?;
                self.hold(class, &retry, rank.1.0, Hold::Last);
            }
        }
        while self.pool_rate.allows(self.granted(), self.now) {
            let ((_, Reverse(priority), ..), class) = self.next()?;
            let (_, task) = self.classes[class].held.pop_first()?;
            if self.relocate(class, &task, Home::Queue) {
                return Some((task, priority));
            }
        }
        None
    }

    /// For `discard_oldest`: the class's oldest held task of the lowest priority, unless that is
    /// above `priority`. A retry that is not due is spared.
    pub(crate) fn oldest(&self, class: Class, priority: i32) -> Option<TaskRef> {
        let live = |&(_, task): &(&Rank, &TaskRef)| !task.is_claimed();
        let held = &self.classes[class].held;
        let (&(_, lowest, ..), _) = held.range(..FIRST_RETRY).rfind(live)?;
        let (_, oldest) = held.range((Hold::Last, lowest, Hold::First, 0)..).find(live)?;
        (lowest.0 <= priority).then(|| oldest.clone())
    }

    /// Claims the held tasks that `select` picks, in the order that they would have started.
    /// `select` is also told whether the task is paused.
    pub(crate) fn take(&self, mut select: impl FnMut(&TaskRef, bool) -> bool) -> Vec<Claimed> {
        let mut taken = BTreeMap::new();
        for own in &self.classes {
            taken.extend(own.held.iter().filter(|(_, task)| select(task, own.is_paused)));
        }
        taken.values().filter_map(|task| task.claim(Purpose::Remove)).map(Claimed::Cell).collect()
    }

    pub(crate) fn holds_paused(&self) -> bool {
        self.classes.iter().any(|own| own.is_paused && !own.held.is_empty())
    }

    pub(crate) fn is_any_paused(&self) -> bool {
        self.classes.iter().any(|own| own.is_paused)
    }

    /// Lets paused tasks start from now on. Returns whether anything was paused.
    pub(crate) fn ignore_pause(&mut self) -> bool {
        let was_paused = self.is_any_paused();
        self.ignores_pause = true;
        self.classes.iter_mut().for_each(|own| own.is_paused = false);
        was_paused
    }
}
