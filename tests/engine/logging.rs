//! What pools say through `log`. The logger is global, so each test names its pool.

use std::sync::{Mutex, Once};

use log::{Level, LevelFilter, Metadata, Record};
use pooltask::{Hooks, ThreadPool};
use test_support::watchdog;

use crate::fixtures::{output, terminate};

static RECORDS: Mutex<Vec<(Level, String)>> = Mutex::new(Vec::new());

struct Logger;

impl log::Log for Logger {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &Record<'_>) {
        let text = record.args().to_string();
        assert!(!text.starts_with("pool `unloggable`"), "the logger failed");
        if text.starts_with("pool `logged`") {
            RECORDS.lock().unwrap().push((record.level(), text));
        }
    }

    fn flush(&self) {}
}

fn logging_pool(name: &str, hooks: Hooks) -> ThreadPool {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| {
        log::set_logger(&Logger).unwrap();
        log::set_max_level(LevelFilter::Warn);
    });
    ThreadPool::builder(name).core(1).max(1).hooks(hooks).build().unwrap()
}

#[test]
fn a_panic_in_a_task_or_a_hook_is_logged_on_one_line() {
    let _watchdog = watchdog();
    let pool = logging_pool("logged", Hooks::new().on_thread_stop(|_| panic!("no disk")));
    pool.with_label("resize").execute(|| panic!("bad\nimage")).unwrap();
    drop(pool);
    let expected = [
        r#"pool `logged`: task "resize" panicked: "bad\nimage""#,
        r#"pool `logged`: a thread's stop hook panicked: "no disk""#,
    ];
    assert_eq!(*RECORDS.lock().unwrap(), expected.map(|text| (Level::Error, text.to_owned())));
}

#[test]
fn a_panic_in_the_logger_is_counted_and_spares_the_worker() {
    let _watchdog = watchdog();
    let pool = logging_pool("unloggable", Hooks::new());
    pool.execute(|| panic!("bad image")).unwrap();
    assert_eq!(output(pool.submit(|| 7).unwrap()), 7);
    let stats = terminate(&pool);
    assert_eq!((stats.panicked, stats.other_panics), (1, 1));
}
