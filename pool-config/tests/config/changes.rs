//! Reconfiguring, resetting and reloading one pool.

use pooltask_config::{Changes, ConfigError, Key, Origin, Settings};

use crate::fixtures::{assert_problems, load, sizes, sources};

/// `image_resize`, declared as 4/16, under a file that holds `keys` for it.
fn configured(keys: &str) -> Settings {
    load(sources().toml(format!("[pools.image_resize]\n{keys}"))).pools()[0].clone()
}

fn tuned(pool: &Settings, pairs: &[(&str, &str)]) -> Result<(Settings, Changes), ConfigError> {
    pool.reconfigured(pairs.iter().copied(), Origin::named("admin"))
}

#[test]
fn changes_print_old_and_new_values_with_their_origin() {
    let eager = configured("grow = 'eager'");
    let (pool, changes) = tuned(&eager, &[("core", "4 * cpus"), ("max", "64")]).unwrap();
    assert_eq!(sizes(pool.spec()), (32, 64));
    let lines = "image_resize: core 4 -> 32 (admin)\nimage_resize: max 16 -> 64 (admin)";
    assert_eq!(changes.to_string(), lines);

    let (_, none) = tuned(&pool, &[("max", "64")]).unwrap();
    assert_eq!((none.is_empty(), none.to_string().as_str()), (true, "no changes"));
    assert_eq!([changes.clone(), none, changes].into_iter().collect::<Changes>().len(), 4);
}

#[test]
fn a_capped_core_comes_back_when_max_does() {
    let (pool, _) = tuned(&configured(""), &[("core", "12")]).unwrap();
    let (pool, _) = tuned(&pool, &[("max", "2")]).unwrap();
    assert_eq!(sizes(pool.spec()), (2, 2));
    assert_eq!(sizes(tuned(&pool, &[("max", "20")]).unwrap().0.spec()), (12, 20));
}

#[test]
fn a_capped_core_changes_with_the_origin_of_max() {
    let (_, changes) = configured("").rebased(configured("max = 2\ntiming = true")).unwrap();
    assert!(!changes.is_empty());
    let origins = Vec::from_iter((&changes).into_iter().map(|change| change.origin.to_string()));
    assert_eq!(origins, ["<toml>:2", "<toml>:2", "<toml>:3"]);
    let keys = Vec::from_iter(changes.into_iter().map(|change| change.key));
    assert_eq!(keys, [Key::Core, Key::Max, Key::Timing]);
}

#[test]
fn a_refused_max_causes_no_second_error_about_core() {
    assert_problems(tuned(&configured(""), &[("core", "32"), ("max", "lots")]), &[&["`lots`"]]);
}

#[test]
fn a_change_is_refused_whole_with_all_its_mistakes() {
    assert_problems(
        tuned(
            &configured(""),
            &[("timing", "on"), ("Timing", "on"), ("grow", "?"), ("core", "32")],
        ),
        &[&["twice"], &["`grow`"], &["admin", "src/main.rs:7"]],
    );
}

#[test]
fn an_override_outlives_reloads_and_says_what_it_hides_until_reset() {
    let (pool, _) = tuned(&configured("max = 20"), &[("max", "30")]).unwrap();
    let (pool, changes) = pool.rebased(configured("max = 64\ncore = 5")).unwrap();
    assert_eq!(sizes(pool.spec()), (5, 30));
    assert_eq!(
        changes.to_string(),
        "image_resize: core 4 -> 5 (<toml>:3)\n\
         image_resize: max = 30 from reconfigure (admin) hides 64 (<toml>:2) until reset"
    );
    assert_eq!(changes.hidden()[0].value, "64");
    let (_, changes) = pool.reset().unwrap();
    assert!(changes.to_string().starts_with("image_resize: max 30 -> 64 (<toml>:2)"), "{changes}");
}

#[test]
fn a_reload_that_contradicts_an_override_is_refused() {
    let (pool, _) = tuned(&configured(""), &[("core", "12")]).unwrap();
    assert_problems(pool.rebased(configured("max = 8")), &[&["admin", "<toml>:2"]]);
}

#[test]
fn a_queue_never_changes_to_or_from_priority() {
    let (fifo, priority) = (configured(""), configured("queue = 'priority(5)'"));
    assert_problems(tuned(&fifo, &[("queue", "priority(5)")]), &[&["restart"]]);
    assert_problems(tuned(&priority, &[("queue", "handoff")]), &[&["restart"]]);
    assert_problems(fifo.rebased(priority.clone()), &[&["<toml>:2", "restart"]]);
    assert_eq!(tuned(&priority, &[("queue", "priority(9)")]).unwrap().1.len(), 1);
}

#[test]
fn a_pool_that_is_tuned_often_keeps_only_the_last_override() {
    let tune = |pool, max: usize| tuned(&pool, &[("max", &max.to_string())]).unwrap().0;
    let max = &(20..120).fold(configured(""), tune).explain().keys[1];
    assert_eq!((max.value.as_str(), max.overrode.len()), ("119", 1));
}

#[test]
fn an_edit_that_a_stronger_source_hides_is_reported_once() {
    let outranked = |keys| {
        let file = sources().toml(format!("[pools.io]\n{keys}"));
        load(file.env_from([("POOL_IO_CORE", "3")])).pools()[1].clone()
    };
    let (pool, changes) = outranked("").rebased(outranked("core = 5")).unwrap();
    assert_eq!(changes.to_string(), "io: core = 3 (POOL_IO_CORE) hides 5 (<toml>:2)");
    for keys in ["\ncore = 5", "core = 3", ""] {
        assert_eq!(pool.rebased(outranked(keys)).unwrap().1.to_string(), "no changes");
    }
}

#[test]
fn a_change_that_reaches_only_new_threads_says_so() {
    let pairs = [("max", "9"), ("stack_size", "1MiB"), ("thread_name", "w")];
    let (pool, changes) = tuned(&configured(""), &pairs).unwrap();
    assert_eq!(
        changes.to_string(),
        "image_resize: max 16 -> 9 (admin)\n\
         image_resize: stack_size default -> 1MiB (admin), for new threads\n\
         image_resize: thread_name image_resize -> w (admin), for new threads"
    );
    assert_eq!(serde_json::to_value(changes).unwrap()["changed"][1]["new_threads_only"], true);

    let reloaded = configured("").rebased(configured("stack_size = '1MiB'\nthread_name = 'w'"));
    for (_, changes) in [pool.reset().unwrap(), reloaded.unwrap()] {
        assert_eq!(changes.to_string().matches("for new threads").count(), 2, "{changes}");
    }
}

#[test]
fn a_max_that_is_raised_behind_a_queue_says_when_it_takes_effect() {
    let line = "image_resize: max 16 -> 64 (admin), once the queue of 100 is full; \
                for threads sooner, raise `core` or set `grow` to `eager`";
    assert_eq!(tuned(&configured(""), &[("max", "64")]).unwrap().1.to_string(), line);
    let (_, reloaded) = configured("").rebased(configured("max = 64")).unwrap();
    assert_eq!(reloaded.to_string(), line.replace("admin", "<toml>:2"));

    let (_, impatient) = tuned(&configured("queue_timeout = '3s'"), &[("max", "64")]).unwrap();
    assert!(impatient.to_string().contains("is full or a task has waited 1500ms;"), "{impatient}");

    let endless = configured("queue = 'unbounded'\ngrow = 'queue_first'");
    assert!(tuned(&endless, &[("max", "64")]).unwrap().1.to_string().contains("never"));
}

#[test]
fn a_max_that_takes_effect_at_once_says_no_more() {
    for pairs in [
        [("max", "64"), ("grow", "eager")],
        [("max", "64"), ("core", "64")],
        [("max", "64"), ("queue", "handoff")],
        [("max", "8"), ("timing", "true")],
    ] {
        let (_, changes) = tuned(&configured(""), &pairs).unwrap();
        assert!(changes.to_string().lines().all(|line| line.ends_with("(admin)")), "{changes}");
    }
}
