//! What a pool promises of every task, checked for each way to submit one, wherever features meet.
//!
//! A [case](case::Case) picks one value on each axis. The [scene] plays the case on a real pool and keeps a
//! [record], and the [clauses] judge that record. The clauses hold for any timing of the threads.
//!
//! | `CONTRACT_CASES` | Plays |
//! |---|---|
//! | unset | a fixed sample, in which each way meets any three values of the other axes together |
//! | words such as `way=Pipe keys=One` | every case that has all of those values. A failure prints its case's words. |
//! | empty | every case |

mod case;
mod clauses;
mod probe;
mod record;
mod scene;
mod violations;
mod ways;

use std::{env, panic};

use test_support::without_hanging;

use crate::case::{Case, Way};

/// So that a pool that is broken throughout gives a report that can be read.
const MOST_FAILURES: usize = 5;

fn chosen_cases(way: Way) -> Vec<Case> {
    let Ok(words) = env::var("CONTRACT_CASES") else { return Case::sample(way) };
    Case::matching(way, &Vec::from_iter(words.split_whitespace()))
}

/// Has no watchdog for the whole, since each case has its own and the cases may be any number.
fn keeps_the_contract(way: Way) {
    let mut failures = Vec::new();
    for case in chosen_cases(way) {
        let played = panic::catch_unwind(|| without_hanging(move || scene::play(case)));
        let record = played.unwrap_or_else(|_| panic!("CONTRACT_CASES='{case}' did not end"));
        let breaches = clauses::breaches(case, &record);
        if breaches.is_empty() {
            continue;
        }
        if failures.is_empty() {
            println!("the record of the first failure:\n{record}");
        }
        let lines = breaches.iter().map(|(clause, how)| format!("\n  {clause}: {how}"));
        failures.push(format!("CONTRACT_CASES='{case}'{}", String::from_iter(lines)));
        // A stall is slow to find, so one is enough.
        if failures.len() == MOST_FAILURES || record.stall.is_some() {
            break;
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

macro_rules! test_each_way {
    ($($test:ident: $way:ident,)*) => {
        $(#[test]
        fn $test() {
            keeps_the_contract(Way::$way);
        })*

        /// A new way does not compile until it has a test.
        const _: fn(Way) = |($(Way::$way)|*)| ();
    };
}

test_each_way! {
    submit_keeps_the_contract: Submit,
    execute_keeps_the_contract: Execute,
    try_submit_keeps_the_contract: TrySubmit,
    a_submit_with_a_timed_wait_keeps_the_contract: TimedWait,
    a_derived_executor_keeps_the_contract: Derived,
    submit_async_keeps_the_contract: SubmitAsync,
    run_keeps_the_contract: Run,
    a_timer_keeps_the_contract: Timer,
    a_scope_keeps_the_contract: Scope,
    a_scoped_map_keeps_the_contract: ScopedMap,
    a_map_keeps_the_contract: Map,
    invoke_all_keeps_the_contract: InvokeAll,
    a_pipe_keeps_the_contract: Pipe,
}
