//! Each clause can fail.
//!
//! A sound pool looks faulty when it is judged as if it had other settings, or when its record is falsified.

use test_support::watchdog;

use crate::case::{
    Broadcast, Case, Ending, Keys, Limit, Load, MAX_THREADS, Policy, Queue, Submitter, Timeout,
    Way, Weights,
};
use crate::clauses::{CLAUSES, breaches};
use crate::record::{Fate, Record};
use crate::scene::play;

/// The pool runs three tasks, queues two and refuses the rest.
const PLAIN: Case = Case {
    way: Way::Submit,
    submitter: Submitter::Outsider,
    queue: Queue::Bounded,
    load: Load::Idle,
    keys: Keys::None,
    weights: Weights::None,
    timeout: Timeout::None,
    limit: Limit::None,
    policy: Policy::Abort,
    broadcast: Broadcast::No,
    ending: Ending::Shutdown,
};

const RETRIED: Case = Case { way: Way::Derived, keys: Keys::One, limit: Limit::Retry, ..PLAIN };

/// A clause, the case that is played, and a change to the case or its record that must break the clause.
type Violation = (&'static str, Case, fn(&mut Case, &mut Record));

const VIOLATIONS: &[Violation] = &[
    ("each_task_has_one_fate", PLAIN, |_, record| record.lives[0].drops = 2),
    ("each_task_has_one_fate", PLAIN, |_, record| record.lives[0].told = None),
    ("each_task_has_one_fate", Case { policy: Policy::Discard, ..PLAIN }, |_, record| {
        record.lives[9].recipient = None;
    }),
    ("each_fate_has_a_cause", PLAIN, |case, _| case.policy = Policy::Block),
    ("each_fate_has_a_cause", Case { policy: Policy::CallerRuns, ..PLAIN }, |case, _| {
        *case = PLAIN
    }),
    (
        "each_fate_has_a_cause",
        Case { timeout: Timeout::Queue, load: Load::Busy, ..PLAIN },
        |case, _| case.timeout = Timeout::None,
    ),
    (
        "an_ending_finishes_accepted_work",
        Case { ending: Ending::ShutdownNow, ..PLAIN },
        |case, _| {
            *case = PLAIN;
        },
    ),
    ("an_ending_finishes_accepted_work", PLAIN, |_, record| {
        record.ending_finished = record.ending_began;
    }),
    ("a_keys_tasks_keep_their_order", PLAIN, |case, _| case.keys = Keys::One),
    ("tasks_run_on_at_most_max_threads", PLAIN, |_, record| record.most_threads = MAX_THREADS + 1),
    ("no_task_starts_against_a_limit", PLAIN, |case, _| case.limit = Limit::Paused),
    ("no_task_starts_against_a_limit", PLAIN, |case, _| case.limit = Limit::Rate),
    ("no_task_starts_against_a_limit", Case { way: Way::Derived, ..PLAIN }, |case, _| {
        case.limit = Limit::TypeMax
    }),
    ("a_retry_keeps_its_turn", RETRIED, |_, record| record.retries_run[0].1 = record.now),
    ("a_retry_keeps_its_turn", RETRIED, |_, record| record.retries[0] = Fate::ShutDown),
    ("a_keys_tasks_fit_max_per_key", Case { keys: Keys::One, ..PLAIN }, |case, _| {
        case.limit = Limit::PerKey
    }),
    ("unfinished_tasks_fit_the_places", PLAIN, |case, _| case.queue = Queue::Handoff),
    ("held_tasks_fit_the_queue", PLAIN, |case, _| case.keys = Keys::One),
    ("unfinished_tasks_fit_max_weight", PLAIN, |case, _| case.weights = Weights::Mixed),
    (
        "no_task_is_turned_away_while_there_is_room",
        Case { queue: Queue::Handoff, ..PLAIN },
        |case, _| *case = PLAIN,
    ),
    ("a_batch_takes_no_place", PLAIN, |case, _| case.way = Way::Map),
    ("the_pool_makes_progress", PLAIN, |_, record| record.stall = Some("a task starts")),
    ("the_figures_add_up", PLAIN, |_, record| record.stats.completed += 1),
    ("the_figures_add_up", PLAIN, |_, record| record.stats.weight = 1),
];

#[test]
fn each_clause_can_fail() {
    let _watchdog = watchdog();
    for (clause, _) in CLAUSES {
        assert!(VIOLATIONS.iter().any(|it| it.0 == *clause), "nothing violates {clause}");
    }
    for &(clause, mut case, falsify) in VIOLATIONS {
        let mut record = play(case);
        assert_eq!(breaches(case, &record), [], "{case}");
        falsify(&mut case, &mut record);
        let breaches = breaches(case, &record);
        assert!(breaches.iter().any(|it| it.0 == clause), "{clause} holds for {case}:\n{record}");
    }
}
