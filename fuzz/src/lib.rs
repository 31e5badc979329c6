//! What must hold of every load, whatever its input.

use std::fmt::Display;

use pooltask_config::{
    ConfigError, Declared, Key, Loaded, MAX_THREADS, Origin, Sources, Spec, TaskLimits, TaskType,
};

/// A pool with no settings, and the one task type `report`.
pub fn pool(module_path: &'static str, name: &'static str) -> Declared {
    static REPORT: TaskType = TaskType {
        name: "Report",
        module_path: "app",
        file: "src/main.rs",
        line: 9,
        type_name: None,
        declares_pool: false,
        attributes: &[],
    };
    let task_types = vec![&REPORT];
    Declared { name, module_path, file: "src/main.rs", line: 7, task_types, ..Declared::default() }
}

/// No sources, on a machine with eight processors.
pub fn sources() -> Sources {
    Sources::new().cpus(8)
}

/// Each pool's values.
pub fn specs(loaded: &Loaded) -> Vec<&Spec> {
    loaded.pools().iter().map(|pool| pool.spec()).collect()
}

/// The limits of each task type of each pool.
pub fn limits(loaded: &Loaded) -> Vec<&TaskLimits> {
    loaded.pools().iter().flat_map(|pool| pool.tasks()).map(|task| task.limits()).collect()
}

/// Each problem has a place, and is one short line that is safe on a terminal.
pub fn assert_readable(error: &ConfigError) {
    for problem in error {
        let line = problem.to_string();
        assert!(problem.origin().is_some(), "no place: {line}");
        assert!(!line.contains(steers_a_terminal), "not escaped: {line:?}");
        assert!(line.chars().count() < 4096, "too long: {line}");
    }
}

/// The specs are valid, and come back the same from their text, their JSON and the template.
pub fn assert_round_trips(loaded: &Loaded, declared: &[Declared]) {
    for pool in loaded.pools() {
        let spec = pool.spec();
        assert!((spec.core().max(1)..=MAX_THREADS).contains(&spec.max()), "{spec:?}");
        let printed = Key::ALL.iter().map(|&key| (key.name(), spec.get(key.name()).unwrap()));
        let (again, changes) = pool.reconfigured(printed, Origin::caller()).unwrap();
        // `Spec`'s equality compares text, which would hide a value that prints too coarsely.
        let typed = |s: &Spec| {
            let times = (s.reject(), s.keep_alive(), s.queue_timeout(), s.run_timeout());
            (
                times,
                s.rate(),
                s.stack_size(),
                s.max_weight(),
                s.nice(),
                s.affinity().map(<[_]>::to_vec),
            )
        };
        assert_eq!((again.spec(), typed(again.spec())), (spec, typed(spec)));
        assert_printable(changes);
    }
    let template = loaded.template(loaded.pools());
    let tables = loaded.pools().iter().map(|pool| (pool.name(), pool.spec()));
    let overrides = serde_json::from_value(tables.map(as_json).collect()).unwrap();
    let same_machine = || Sources::new().cpus(loaded.cpus().value);
    for copy in [same_machine().toml(&template), same_machine().overrides(overrides)] {
        assert_eq!(specs(&copy.load(declared).unwrap()), specs(loaded), "{template}");
    }
    assert_eq!(limits(&same_machine().toml(&template).load(declared).unwrap()), limits(loaded));
    assert_printable(template);
    assert_printable(loaded.explain(loaded.pools()));
}

/// Some lines are safe on a terminal.
pub fn assert_printable(lines: impl Display) {
    let text = lines.to_string();
    assert!(!text.contains(|c| c != '\n' && steers_a_terminal(c)), "not escaped: {text:?}");
}

fn as_json<'a>((name, spec): (&'a str, &Spec)) -> (&'a str, serde_json::Value) {
    (name, serde_json::to_value(spec).unwrap())
}

/// Control characters, line separators, and the marks that reverse the direction of text.
fn steers_a_terminal(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}
