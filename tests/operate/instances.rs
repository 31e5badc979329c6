//! Pools made at run time: their names, their settings, and who sees them.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc;
use std::thread;

use pooltask::{Hooks, Key, Pool, Pools, ThreadPool, prometheus};
use test_support::{PATIENCE, watchdog};

use crate::{ConfigFile, ImageResize, Io, sizes};

fn names(pools: &Pools) -> Vec<String> {
    pools.instances().iter().map(|pool| pool.name().to_owned()).collect()
}

pub(crate) fn io(pools: &Pools, name: &str) -> ThreadPool {
    pools.instance::<Io>(name).build().unwrap()
}

#[test]
fn an_instance_is_listed_explained_and_exported_until_it_is_dropped() {
    let _watchdog = watchdog();
    let pools = Pools::builder().build().unwrap();
    let everything = || {
        let json = serde_json::to_string(&pools).unwrap();
        let texts = [pools.to_string(), json, pools.explain().to_string(), pools.template()];
        [&texts[..], &[pools.prometheus(), prometheus(&pools)]].concat()
    };
    let orders = pools.instance::<ImageResize>("orders").max(3).build().unwrap();
    let view = orders.view();
    assert_eq!(orders.submit(|| 7).unwrap().join().unwrap(), 7);
    everything().iter().for_each(|text| assert!(text.contains("image_resize/orders"), "{text}"));
    let table = pools.to_string();
    let rows = Vec::from_iter(table.lines().take(4).filter_map(|line| line.split(' ').next()));
    assert_eq!(rows, ["pool", "image_resize", "image_resize/orders", "io"]);

    assert_eq!((pools.iter().len(), pools.get("image_resize/orders").is_none()), (2, true));
    assert_eq!(pools.pool::<ImageResize>().stats().submitted, 0);
    assert!(!pools.pool::<ImageResize>().prometheus().contains("orders"));
    assert_eq!(prometheus(pools.iter().chain([&view])), pools.prometheus());

    drop(orders);
    everything().iter().for_each(|text| assert!(!text.contains("orders"), "{text}"));
    assert!(pools.instances().is_empty() && view.execute(|| ()).is_err());
}

#[test]
fn it_joins_the_pools_in_use_and_otherwise_stands_alone() {
    let _watchdog = watchdog();
    let pools = Pools::builder().env_from([("POOL_IO_MAX", "5")]).build().unwrap();
    let make = |name| Io::instance(name).build().unwrap();
    let (alone, twin) = (make("alone"), make("alone"));
    assert_eq!((alone.name(), twin.name(), alone.spec().max()), ("io/alone", "io/alone#2", 1));

    let entered = {
        let _entered = pools.enter();
        make("entered")
    };
    let nested = entered.submit(move || make("nested")).unwrap().join().unwrap();
    assert_eq!(names(&pools), ["io/entered", "io/nested"]);
    assert_eq!((entered.spec().max(), nested.spec().max()), (5, 5));
    drop(pools);
    assert_eq!(alone.submit(|| 7).unwrap().join().unwrap(), 7);
}

#[test]
fn namesakes_get_the_lowest_free_suffix_and_the_same_settings() {
    let pools = Pools::builder().toml("pools.'io/a'.max = 4").build().unwrap();
    let [first, literal, third] = ["a", "a#2", "a"].map(|name| io(&pools, name));
    assert_eq!([&first, &literal, &third].map(|it| it.name()), ["io/a", "io/a#2", "io/a#3"]);
    assert_eq!((third.spec(), literal.spec().max()), (first.spec(), 1));

    drop((first, literal));
    let _again = ["a", "a", "a#2"].map(|name| io(&pools, name));
    assert_eq!(names(&pools), ["io/a", "io/a#2", "io/a#2#2", "io/a#3"]);
}

#[test]
fn a_hostile_name_stays_text() {
    let _watchdog = watchdog();
    let pools = Pools::builder().build().unwrap();
    let name = "\"} 1\nforged{pool=\"x\\\0\x1b[2J\u{202e}]\n[pools.io]";
    let pool = pools.instance::<Io>(name).build().unwrap();
    pool.reconfigure([("max", 6)]).unwrap();
    let thread = pool.submit(|| thread::current().name().unwrap().to_owned()).unwrap();
    assert_eq!(pool.name(), format!("io/{name}"));
    assert_eq!(serde_json::json!(pools)[2]["name"], pool.name());

    pool.shutdown();
    let refusal = pool.execute(|| ()).unwrap_err().to_string();
    let texts = [pools.to_string(), pools.explain().to_string(), pools.template(), refusal];
    for text in texts.iter().chain([&thread.join().unwrap()]) {
        assert!(!text.contains(['\0', '\x1b', '\u{202e}']) && !text.contains("\nforged"), "{text}");
    }
    let page = pools.prometheus();
    assert!(page.contains(r#"pooltask_max_threads{pool="io/\"} 1\nforged{pool=\"x\\"#), "{page}");
    assert!(page.lines().all(|line| line.starts_with("# ") || line.starts_with("pooltask_")));

    let again = Pools::builder().toml(pools.template()).build().unwrap();
    assert_eq!((io(&again, name).spec().max(), sizes::<Io>(&again).1), (6, 1));
}

#[test]
fn it_has_every_pools_hooks_then_its_declarations_then_its_own() {
    let _watchdog = watchdog();
    let (sender, calls) = mpsc::channel();
    let hook = |which: &'static str| {
        let sender = sender.clone();
        Hooks::new().before_task(move |task| _ = sender.send(format!("{which} {}", task.pool)))
    };
    let builder = Pools::builder().hooks_for::<Io>(hook("io")).hooks(hook("all"));
    let pools = builder.hooks_for::<ImageResize>(hook("other")).build().unwrap();
    let pool = pools.instance::<Io>("a").hooks(hook("own")).build().unwrap();
    pool.submit(|| ()).unwrap().join().unwrap();
    assert_eq!(Vec::from_iter(calls.try_iter()), ["all io/a", "io io/a", "own io/a"]);
}

#[test]
fn a_hooks_destructor_may_use_the_pools() {
    struct Lists(pooltask::Registry, mpsc::Sender<usize>);

    impl Drop for Lists {
        fn drop(&mut self) {
            self.1.send(self.0.explain().pools.len()).unwrap();
        }
    }

    let _watchdog = watchdog();
    let (pools, (sender, listed)) = (Pools::builder().build().unwrap(), mpsc::channel());
    for max in [0, 1] {
        let lists = Lists(pools.registry(), sender.clone());
        let hooks = Hooks::new().on_terminated(move |_| _ = &lists);
        drop(pools.instance::<Io>("a").max(max).hooks(hooks).build());
        assert_eq!(listed.recv_timeout(PATIENCE), Ok(2));
    }
}

#[test]
fn a_reload_reaches_live_instances_and_later_ones_under_the_selected_profile() {
    let _watchdog = watchdog();
    let file = ConfigFile::new("[profile.prod]");
    let pools = file.builder().profile("prod").build().unwrap();
    let [a, b] = ["a", "b"].map(|name| pools.instance::<Io>(name).max(2).build().unwrap());
    b.reconfigure([("max", 9)]).unwrap();

    let own = "[profile.prod.pools]\n'io/a' = { core = 3, prestart = true }\n'io/c'.max = 7";
    file.replace(&format!("pools.io.max = 4\n{own}"));
    let changes = pools.reload().unwrap().to_string();
    assert!(changes.contains("io/a: max 2 -> 4") && changes.contains("io/b: max = 9"), "{changes}");
    assert_eq!((a.stats().threads, b.spec().max(), io(&pools, "c").spec().max()), (3, 9, 7));

    file.replace("[profile.prod]");
    pools.reload().unwrap();
    b.reset().unwrap();
    assert_eq!([&a, &b].map(|pool| (pool.spec().core(), pool.spec().max())), [(1, 2); 2]);
}

#[test]
fn a_table_that_one_instance_refuses_has_its_origin_and_changes_nothing() {
    let file = ConfigFile::absent();
    let pools = file.pools();
    let journal = pools.instance::<Io>("journal").fixed([Key::Max]).build().unwrap();
    for (line, phrase) in [
        ("pools.'io/absent'.mxa = 2", "did you mean `max`?"),
        ("pools.'io/journal'.max = 2", "is fixed at tests/operate/instances.rs:"),
        ("pools.io.max = 2", "is fixed at tests/operate/instances.rs:"),
        ("pools.'io/journal'.queue = 'priority(8)'", "needs a restart"),
    ] {
        file.replace(&format!("pools.image_resize.max = 5\n{line}"));
        let error = pools.reload().unwrap_err().to_string();
        assert!(error.contains("pools.toml:2: ") && error.contains(phrase), "{error}");
        let later = pools.instance::<ImageResize>("later").build().unwrap();
        assert_eq!([journal.spec().max(), later.spec().max(), sizes::<Io>(&pools).1], [1, 16, 1]);
    }
    file.replace("pools.'*'.max = 8");
    pools.reload().unwrap();
    assert_eq!((journal.spec().max(), sizes::<Io>(&pools).1), (1, 8));
}

#[test]
fn a_build_that_fails_takes_no_name() {
    let pools = Pools::builder().build().unwrap();
    let error = pools.instance::<Io>("a").fixed(["mxa"]).build().unwrap_err().to_string();
    assert!(error.contains("instances.rs:") && error.contains("did you mean `max`?"), "{error}");
    assert_eq!(io(&pools, "a").name(), "io/a");
}

#[test]
fn an_instance_that_is_made_during_a_reload_does_not_miss_it() {
    let _watchdog = watchdog();
    let file = ConfigFile::absent();
    let pools = file.pools();
    for max in 2..100 {
        file.replace(&format!("pools.io.max = {max}"));
        let is_done = AtomicBool::new(false);
        let made = thread::scope(|scope| {
            let maker = scope.spawn(|| {
                let until_done = (0..100).take_while(|_| !is_done.load(SeqCst));
                Vec::from_iter(until_done.map(|_| io(&pools, "racing")))
            });
            pools.reload().unwrap();
            is_done.store(true, SeqCst);
            maker.join().unwrap()
        });
        let stale = made.iter().find(|pool| pool.spec().max() != max);
        assert!(stale.is_none(), "{stale:?} lacks max = {max}");
    }
}
