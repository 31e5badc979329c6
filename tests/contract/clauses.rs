//! The contract. Each clause reads the record of a scene, and says how the pool broke it.

use std::collections::BTreeSet;

use pooltask::RejectReason;

use crate::case::{
    Case, Ending, Limit, MAX_PER_KEY, MAX_THREADS, MAX_WEIGHT, PANICKING_TASK, Policy, Queue,
    Submitter, TASKS, Timeout, Way,
};
use crate::record::{Fate, Life, NEVER, Recipient, Record, Runner, Step};
use crate::scene::LATECOMER;

type Verdict = Result<(), String>;
type Clause = fn(Case, &Record) -> Verdict;

macro_rules! clauses {
    ($($clause:ident),* $(,)?) => { &[$((stringify!($clause), $clause)),*] };
}

pub const CLAUSES: &[(&str, Clause)] = clauses![
    each_task_has_one_fate,
    each_fate_has_a_cause,
    an_ending_finishes_accepted_work,
    a_keys_tasks_keep_their_order,
    tasks_run_on_at_most_max_threads,
    no_task_starts_against_a_limit,
    a_retry_keeps_its_turn,
    a_keys_tasks_fit_max_per_key,
    unfinished_tasks_fit_the_places,
    held_tasks_fit_the_queue,
    unfinished_tasks_fit_max_weight,
    no_task_is_turned_away_while_there_is_room,
    a_batch_takes_no_place,
    the_pool_makes_progress,
    the_figures_add_up,
];

/// The name of each clause that was broken, and how.
pub fn breaches(case: Case, record: &Record) -> Vec<(&'static str, String)> {
    CLAUSES.iter().filter_map(|&(name, clause)| Some((name, clause(case, record).err()?))).collect()
}

macro_rules! require {
    ($holds:expr, $($how:tt)*) => {
        let holds: bool = $holds;
        if !holds {
            return Err(format!($($how)*));
        }
    };
}

/// What became of a task, by the evidence of the task itself where there is any.
fn fate_of(task: usize, life: &Life) -> Option<Fate> {
    match life.recipient {
        _ if life.has_started() && task == PANICKING_TASK => Some(Fate::Panicked),
        _ if life.has_started() => Some(Fate::Completed),
        Some(Recipient::Hook(fate)) => Some(fate),
        Some(Recipient::Report) => Some(Fate::ShutDown),
        Some(Recipient::Submitter) | None => life.told,
    }
}

/// A task runs, or comes back in an error or a report, or reaches `on_dropped`. Its submitter is told the truth.
fn each_task_has_one_fate(case: Case, record: &Record) -> Verdict {
    for (task, life) in record.offered() {
        let (fate, told) = (fate_of(task, life), life.told);
        require!(life.drops == 1, "task {task} was dropped {} times", life.drops);
        let has_no_handle = case.way == Way::Execute && life.accepted != NEVER;
        require!(has_no_handle || told == fate, "task {task} is {fate:?}, and gave {told:?}");
        let is_in_the_right_hands = match (fate, life.recipient) {
            (Some(Fate::Completed | Fate::Panicked), to) => life.has_started() && to.is_none(),
            (Some(Fate::Refused(_)), to) => to == Some(Recipient::Submitter),
            (_, Some(_)) => !case.way.is_scoped(),
            // A batch has no error in which to hand back an item that a closed pool refuses.
            (Some(Fate::ShutDown), None) if case.way.is_batch() && !case.way.is_scoped() => {
                life.accepted > record.ending_began
            }
            (_, None) => case.way.is_scoped(),
        };
        require!(
            is_in_the_right_hands,
            "task {task} is {fate:?}, and went to {:?}",
            life.recipient
        );
    }
    let (copies, run) = (&record.copies, record.copies_run);
    let completed = copies.iter().filter(|&&copy| copy == Fate::Completed).count();
    require!(completed == run, "{run} copies of the broadcast ran, and they gave {copies:?}");
    Ok(())
}

/// Only the policy, the timeout or the ending keeps a task from running on a worker.
fn each_fate_has_a_cause(case: Case, record: &Record) -> Verdict {
    let is_worker = case.submitter == Submitter::Worker;
    let may_find_it_closed = case.hands_back()
        || case.ending != Ending::WaitIdle && !(is_worker && case.ending.accepts_follow_ups());
    for (task, life) in record.offered().filter(|&(task, _)| task != LATECOMER) {
        let (fate, policy) = (fate_of(task, life), case.policy_for(task));
        let has_cause = match fate {
            Some(Fate::Completed | Fate::Panicked) => match life.runner {
                // The pause is over by then.
                Some(Runner::Caller) if case.limit == Limit::Paused => {
                    case.policy == Policy::CallerRuns
                }
                Some(Runner::Caller) => policy == Policy::CallerRuns,
                Some(Runner::Joiner) => is_worker && case.way != Way::TimedWait,
                _ => true,
            },
            Some(Fate::Refused(RejectReason::Saturated)) => {
                policy == Policy::Abort || (policy == Policy::BlockBriefly && !is_worker)
            }
            Some(Fate::Discarded) => matches!(policy, Policy::Discard | Policy::DiscardOldest),
            Some(Fate::Expired) => case.timeout == Timeout::Queue,
            Some(Fate::Refused(RejectReason::ShutDown) | Fate::ShutDown) => may_find_it_closed,
            Some(Fate::Refused(_) | Fate::Unexpected) | None => false,
        };
        require!(has_cause, "task {task} is {fate:?}, with the runner {:?}", life.runner);
    }
    let unread = record.lives[..TASKS].iter().position(|life| life.offered == NEVER);
    require!(unread.is_none() || may_find_it_closed, "the batch never read task {unread:?}");
    Ok(())
}

/// An ending runs what was accepted, or reports it, and waits for what runs. A closed pool takes no more.
fn an_ending_finishes_accepted_work(case: Case, record: &Record) -> Verdict {
    for (task, life) in record.offered() {
        let fate = fate_of(task, life);
        let was_accepted = life.accepted < record.ending_began;
        let may_be_dropped = case.hands_back() || (case.way.is_batch() && !was_accepted);
        require!(fate != Some(Fate::ShutDown) || may_be_dropped, "task {task} was not run");
        let is_owed = was_accepted && fate == Some(Fate::ShutDown) && !case.way.is_scoped();
        let is_reported = life.recipient == Some(Recipient::Report);
        require!(!is_owed || is_reported, "task {task} is not in the report");

        // An idle pool is still open, and a timer keeps it busy only once the pool has seen it fall due.
        let is_waited_for =
            case.ending != Ending::WaitIdle || (was_accepted && case.way != Way::Timer);
        let is_late = life.has_started() && life.ended > record.ending_finished;
        require!(!(is_waited_for && is_late), "the ending did not wait for task {task}");

        let was_refused = matches!(fate, Some(Fate::Refused(RejectReason::ShutDown)))
            || (case.way.is_batch() && fate == Some(Fate::ShutDown));
        require!(task != LATECOMER || was_refused, "a task that came too late is {fate:?}");
    }
    let (copies, run) = (record.copies.len(), record.copies_run);
    require!(case.ending.is_abrupt() || run == copies, "{run} of {copies} copies ran");
    Ok(())
}

/// A key's tasks start in order and never overlap, and those that do not start come back in order.
fn a_keys_tasks_keep_their_order(case: Case, record: &Record) -> Verdict {
    // Closures can be run from what `shutdown_now` returns, but only dropped with a report, in no promised order.
    let shows_order = case.way.is_typed() || case.ending == Ending::ShutdownNow;
    let came_back = |life: &Life| shows_order && life.recipient == Some(Recipient::Report);
    for (later, second) in record.offered().filter(|&(task, _)| case.key(task).is_some()) {
        let of_its_key =
            |&(task, _): &(usize, _)| task < later && case.key(task) == case.key(later);
        for (earlier, first) in record.offered().filter(of_its_key) {
            let overtook = first.has_started() && second.started < first.ended;
            require!(!overtook, "task {later} started before task {earlier} had ended");
            let is_reversed =
                came_back(first) && came_back(second) && second.dropped < first.dropped;
            require!(!is_reversed, "task {later} came back before task {earlier}");
        }
    }
    Ok(())
}

fn tasks_run_on_at_most_max_threads(_: Case, record: &Record) -> Verdict {
    let most = record.most_threads.max(record.stats.largest);
    require!(most <= MAX_THREADS, "the pool had {most} threads");
    let stray = record.lives.iter().position(|life| life.runner == Some(Runner::Stranger));
    require!(stray.is_none(), "task {stray:?} ran on neither a worker nor its submitter");
    Ok(())
}

/// Only an ending with no report ignores a pause.
fn no_task_starts_against_a_limit(case: Case, record: &Record) -> Verdict {
    let started = || record.lives.iter().filter(|life| life.has_started());
    let early = started().filter(|life| life.started < record.ending_began).count();
    let count =
        if case.limit == Limit::Paused && case.hands_back() { started().count() } else { early };
    require!(case.limit != Limit::Paused || count == 0, "{count} tasks started while paused");
    require!(case.limit != Limit::Rate || count <= 1, "{count} tasks started within the hour");
    for life in started().filter(|_| case.has_type_max()) {
        let at_once = started().filter(|it| (it.started..it.ended).contains(&life.started)).count();
        require!(at_once == 1, "at step {} the type had {at_once} running", life.started);
    }
    Ok(())
}

/// A retry that has a key runs after the task that left it, and before the key's later tasks. Only what may drop any
/// task drops a retry.
fn a_retry_keeps_its_turn(case: Case, record: &Record) -> Verdict {
    for &(task, step) in record.retries_run.iter().filter(|(task, _)| case.key(*task).is_some()) {
        require!(record.lives[task].ended < step, "the retry of task {task} overlapped it");
        let mut later =
            record.offered().filter(|&(it, _)| it > task && case.key(it) == case.key(task));
        require!(
            later.all(|(_, life)| step < life.started),
            "the retry of task {task} was overtaken"
        );
    }
    // A task that has no place leaves a timer, which an ending does not wait for.
    let may_be_timers = case.way.is_batch() || case.policy == Policy::CallerRuns;
    for &fate in &record.retries {
        let has_cause = match fate {
            Fate::Completed => true,
            Fate::Expired => case.timeout == Timeout::Queue,
            Fate::Discarded => case.policy == Policy::DiscardOldest,
            Fate::ShutDown | Fate::Refused(RejectReason::ShutDown) => {
                case.hands_back() || may_be_timers
            }
            _ => false,
        };
        require!(has_cause, "a retry is {fate:?}");
    }
    let (completed, run) =
        (record.retries.iter().filter(|&&it| it == Fate::Completed), &record.retries_run);
    require!(
        completed.count() == run.len(),
        "the retries {run:?} ran, and gave {:?}",
        record.retries
    );
    Ok(())
}

/// What the pool holds at one step.
#[derive(Debug)]
struct Holdings {
    /// The tasks that take a place, those that occupy a thread from the start included.
    places: usize,
    /// The tasks that wait for an earlier task of their key.
    held: usize,
    /// The tasks besides the occupants, any of which a limit may hold.
    tasks: usize,
    /// The key of each task that has one.
    keys: Vec<char>,
    weights: Vec<u64>,
}

impl Holdings {
    fn of(case: Case, tasks: &[usize], occupants: usize) -> Self {
        let keys = tasks.iter().filter_map(|&task| case.key(task));
        let distinct_keys = BTreeSet::from_iter(keys.clone());
        Self {
            places: tasks.len() + occupants,
            held: keys.clone().count() - distinct_keys.len(),
            tasks: tasks.len(),
            keys: keys.collect(),
            weights: tasks.iter().map(|&task| case.weight(task)).filter(|&it| it > 0).collect(),
        }
    }

    /// No more than the pool really holds at `step`: the tasks that it has admitted, and will go on to finish.
    fn at_least(case: Case, record: &Record, step: Step) -> Self {
        let holds_room = |life: &Life| {
            let admitted = if case.way.admits_at_once() { life.accepted } else { NEVER };
            let takes_room = life.has_started() && life.runner != Some(Runner::Caller);
            takes_room && (admitted.min(life.started)..life.ended).contains(&step)
        };
        let tasks = record.offered().filter(|(_, life)| holds_room(life)).map(|(task, _)| task);
        let occupants = record.occupants_ended.iter().filter(|&&ended| step < ended).count();
        Self::of(case, &Vec::from_iter(tasks), occupants)
    }

    /// No less than the pool really holds at `step`: every earlier task that it has not turned away.
    fn at_most(case: Case, record: &Record, step: Step) -> Self {
        let may_hold_room =
            |life: &Life| life.offered < step && !(was_turned_away(life) && life.dropped < step);
        let tasks = record.offered().filter(|(_, life)| may_hold_room(life)).map(|(task, _)| task);
        Self::of(case, &Vec::from_iter(tasks), case.occupied_threads())
    }

    /// A task that is heavier than the bound may be held alone.
    fn is_overweight(&self) -> bool {
        self.weights.len() > 1 && self.weights.iter().sum::<u64>() > MAX_WEIGHT
    }

    fn count_of(&self, key: char) -> usize {
        self.keys.iter().filter(|&&other| other == key).count()
    }

    fn has_room_for(mut self, case: Case, task: usize) -> bool {
        let weight = case.weight(task);
        self.weights.push(weight);
        let of_key = case.key(task).map_or(0, |key| self.count_of(key));
        let would_be_held = of_key > 0 || case.limits_starts();
        let held = if case.limits_starts() || case.has_retries() { self.tasks } else { self.held };
        let most_held = if case.has_type_max() { case.bound() / 2 } else { case.bound() };
        self.places < case.places()
            && (weight == 0 || !self.is_overweight())
            && (!would_be_held || held < most_held)
            && (case.limit != Limit::PerKey || of_key < MAX_PER_KEY)
    }
}

/// Whether a rejection policy made this task pay for a saturated pool.
fn was_turned_away(life: &Life) -> bool {
    life.told == Some(Fate::Refused(RejectReason::Saturated))
        || life.recipient == Some(Recipient::Hook(Fate::Discarded))
        || life.runner == Some(Runner::Caller)
}

fn at_every_step(case: Case, record: &Record, fits: impl Fn(&Holdings) -> bool) -> Verdict {
    if case.may_pass_the_bounds() {
        return Ok(());
    }
    // What is held grows only at these steps.
    for step in record.offered().flat_map(|(_, life)| [life.accepted, life.started]) {
        let holdings = Holdings::at_least(case, record, step);
        require!(fits(&holdings), "at step {step} the pool had {holdings:?}");
    }
    Ok(())
}

fn unfinished_tasks_fit_the_places(case: Case, record: &Record) -> Verdict {
    at_every_step(case, record, |holdings| holdings.places <= case.places())
}

fn held_tasks_fit_the_queue(case: Case, record: &Record) -> Verdict {
    at_every_step(case, record, |holdings| holdings.held <= case.bound())
}

fn a_keys_tasks_fit_max_per_key(case: Case, record: &Record) -> Verdict {
    at_every_step(case, record, |holdings| {
        case.limit != Limit::PerKey
            || holdings.keys.iter().all(|&key| holdings.count_of(key) <= MAX_PER_KEY)
    })
}

fn unfinished_tasks_fit_max_weight(case: Case, record: &Record) -> Verdict {
    at_every_step(case, record, |holdings| !holdings.is_overweight())
}

/// The other half of each bound: the policy applies only to a task that does not fit.
fn no_task_is_turned_away_while_there_is_room(case: Case, record: &Record) -> Verdict {
    for (task, life) in record.offered().filter(|(_, life)| was_turned_away(life)) {
        // An eviction makes room for whichever task was offered last.
        let newcomer = match case.policy_for(task) {
            Policy::DiscardOldest => record.lives[..TASKS]
                .iter()
                .rposition(|it| it.offered < life.dropped)
                .unwrap_or(task),
            _ => task,
        };
        let holdings = Holdings::at_most(case, record, record.lives[newcomer].offered);
        let how = format!("task {task} was turned away, but {newcomer} fits beside {holdings:?}");
        require!(!holdings.has_room_for(case, newcomer), "{how}");
    }
    Ok(())
}

/// Only an item with a key, a weight, a priority of its own or a limit is admitted as a single task is.
fn a_batch_takes_no_place(case: Case, record: &Record) -> Verdict {
    let has_own_priority = case.way.is_typed() && case.queue == Queue::Priority;
    let has_terms = case.key(0).is_some() || case.weight(0) > 0 || has_own_priority;
    let is_plain =
        case.way.is_batch() && !has_terms && !case.limits_starts() && !case.has_retries();
    let has_a_free_place = case.occupied_threads() < case.places();
    require!(!(is_plain && has_a_free_place && record.was_saturated), "it saturated the pool");
    Ok(())
}

/// The scene says what progress the pool owes at each point.
fn the_pool_makes_progress(_: Case, record: &Record) -> Verdict {
    record.stall.map_or(Ok(()), |what| Err(format!("timed out waiting until {what}")))
}

/// Each counter is what the scene saw, and a pool that has ended holds nothing.
fn the_figures_add_up(case: Case, record: &Record) -> Verdict {
    let s = &record.stats;
    let fates = record.offered().filter_map(|(task, life)| fate_of(task, life));
    let occupants = vec![Fate::Completed; case.occupied_threads()];
    let others = record.copies.iter().chain(&record.retries).copied();
    let fates = Vec::from_iter(fates.chain(occupants).chain(others));
    let count = |fate| fates.iter().filter(|&&it| it == fate).count() as u64;
    let refused = [RejectReason::Saturated, RejectReason::ShutDown].map(Fate::Refused).map(count);
    let caller_ran = record.lives.iter().filter(|it| it.runner == Some(Runner::Caller)).count();
    let ended = s.completed + s.panicked + s.discarded + s.expired + s.rejected + s.returned;

    let mut figures = vec![
        ("submitted", s.submitted, ended),
        ("completed", s.completed, count(Fate::Completed)),
        ("panicked", s.panicked, count(Fate::Panicked)),
        ("discarded", s.discarded, count(Fate::Discarded)),
        ("expired", s.expired, count(Fate::Expired)),
        ("caller_ran", s.caller_ran, caller_ran as u64),
        ("cancelled", s.cancelled, 0),
        ("other_panics", s.other_panics, 0),
        ("weight", s.weight, 0),
        ("threads", (s.threads + s.exiting) as u64, 0),
        ("unfinished tasks", (s.running + s.queued + s.waiting + s.scheduled) as u64, 0),
    ];
    if case.way.is_batch() {
        // An item gives `ShutDown` whether it was refused or taken out. A pipe's refusal is no submit.
        let refused =
            record.retries.iter().filter(|it| matches!(it, Fate::Refused(_))).count() as u64;
        figures.push((
            "rejected + returned",
            s.rejected + s.returned,
            count(Fate::ShutDown) + refused,
        ));
    } else {
        figures.push(("rejected", s.rejected, refused.iter().sum()));
        figures.push(("returned", s.returned, count(Fate::ShutDown)));
    }
    if case.timeout != Timeout::Run {
        figures.push(("overran", s.overran, 0));
    }
    for (name, figure, seen) in figures {
        require!(figure == seen, "{name} is {figure}, and should be {seen}");
    }
    require!(s.overran <= s.completed + s.panicked, "more tasks overran than ran");
    Ok(())
}
