//! Replays what Java's `ThreadPoolExecutor` did. `README.md` describes the traces.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};

use pooltask::{Context, Handle, JoinError, Task, ThreadPool};
use test_support::{Gate, HOUR, balanced_stats, eventually_eq, watchdog};

type Running = Arc<Mutex<BTreeSet<u32>>>;

struct Gated {
    id: u32,
    gate: Gate,
    running: Running,
    submitter: ThreadId,
}

impl Task for Gated {
    type Output = ThreadId;

    fn run(self, _: &Context) -> ThreadId {
        if thread::current().id() != self.submitter {
            self.running.lock().unwrap().insert(self.id);
            self.gate.pass();
            self.running.lock().unwrap().remove(&self.id);
        }
        thread::current().id()
    }
}

struct Replay {
    pool: ThreadPool,
    running: Running,
    unfinished: BTreeMap<u32, (Gate, Handle<ThreadId>)>,
}

impl Replay {
    fn new(header: &str) -> Self {
        let settings = header.split(' ').skip(1).map(|pair| pair.split_once('=').unwrap());
        let builder = ThreadPool::builder("jdk").keep_alive(HOUR);
        let builder = settings.fold(builder, |builder, (key, text)| builder.set(key, text));
        let pool = builder.build().unwrap();
        Self { pool, running: Running::default(), unfinished: BTreeMap::new() }
    }

    fn step(&mut self, step: &str) -> String {
        match Vec::from_iter(step.split(' '))[..] {
            ["submit", id] => return self.submit(id.parse().unwrap()),
            ["prestart"] => return format!("started:{}", self.pool.prestart()),
            ["shutdown_now"] => return self.shutdown_now(),
            ["shutdown"] => self.pool.shutdown(),
            ["resize", core, max] => {
                self.pool.reconfigure([("core", core), ("max", max)]).unwrap();
            }
            ["finish", id] => {
                let (gate, handle) = self.unfinished.remove(&id.parse().unwrap()).unwrap();
                gate.open();
                handle.join().unwrap();
            }
            _ => panic!("unknown step {step:?}"),
        }
        "ok".to_owned()
    }

    fn submit(&mut self, id: u32) -> String {
        let (gate, submitter) = (Gate::new(), thread::current().id());
        let task = Gated { id, gate: gate.clone(), running: self.running.clone(), submitter };
        let Ok(handle) = self.pool.executor().submit(task) else { return "rejected".to_owned() };
        if handle.is_finished() {
            return match handle.join() {
                Ok(thread) if thread == submitter => "caller_ran".to_owned(),
                Err(JoinError::Discarded) => "discarded".to_owned(),
                other => format!("{other:?}"),
            };
        }
        self.unfinished.insert(id, (gate, handle));
        let evicted = self.remove_resolved(|fate| matches!(fate, JoinError::Discarded));
        if evicted.is_empty() { "accepted".to_owned() } else { format!("evicted:{evicted}") }
    }

    fn shutdown_now(&mut self) -> String {
        let returned = commas(self.pool.shutdown_now().take::<Gated>().iter().map(|task| task.id));
        assert_eq!(self.remove_resolved(|fate| matches!(fate, JoinError::ShutDown)), returned);
        format!("returned:{returned}")
    }

    fn remove_resolved(&mut self, is_right: fn(JoinError) -> bool) -> String {
        let resolved = self.unfinished.extract_if(.., |_, (_, handle)| handle.is_finished());
        commas(resolved.map(|(id, (_, handle))| {
            assert!(handle.join().is_err_and(is_right), "task {id} has the wrong fate");
            id
        }))
    }

    fn state(&self) -> String {
        let (state, stats) = (self.pool.state(), self.pool.stats());
        let running = commas(self.running.lock().unwrap().iter().copied());
        format!("state={state} threads={} queued={} running={running}", stats.threads, stats.queued)
    }
}

fn commas(ids: impl Iterator<Item = u32>) -> String {
    Vec::from_iter(ids.map(|id| id.to_string())).join(",")
}

#[test]
fn every_step_of_every_script_matches_the_jdk() {
    let _watchdog = watchdog();
    let lines = Vec::from_iter((1..).zip(include_str!("traces.txt").lines()));
    let scripts = lines.split(|(_, line)| line.is_empty()).filter_map(<[_]>::split_first);
    let mut replayed = 0;
    for ((_, header), steps) in scripts {
        let mut replay = Replay::new(header);
        for (number, line) in steps {
            let place = format!("traces.txt:{number}");
            let [step, result, state] = Vec::from_iter(line.split(" | "))[..] else {
                panic!("{place} is not a step");
            };
            assert_eq!(replay.step(step), result, "{place}");
            eventually_eq(&place, state.to_owned(), || replay.state());
            balanced_stats(&replay.pool);
        }
        replayed += 1;
    }
    assert_eq!(replayed, 60);
}
