//! The limits that a task type has of its own.

use std::time::Duration;

use figment::Figment;
use figment::providers::{Format, Toml};
use pooltask_config::{
    Calls, Changes, ConfigError, Declared, Key, Loaded, Origin, Settings, Sources, TaskLimits,
    TaskType, Variables,
};

use crate::fixtures::{assert_problems, pool, sources, task_type};
use crate::generated::uncommented;
use crate::schema::assert_agree;

/// `db`, with a queue of 100 and the types `login` and `monthly_report`; and `io`, with `upload`.
fn program() -> [Declared; 2] {
    let report = task_type("app", "MonthlyReport", &[("max", "2"), ("queue", "bounded(8)")]);
    let db = pool("db", &[("core", "4"), ("queue", "bounded(100)"), ("run_timeout", "9s")]);
    [
        Declared { task_types: vec![task_type("app", "Login", &[]), report], ..db },
        Declared { task_types: vec![task_type("app", "Upload", &[])], ..pool("io", &[]) },
    ]
}

/// [`program`], with some keys of `db` fixed.
fn fixing(keys: &[&'static str]) -> [Declared; 2] {
    let [db, io] = program();
    [Declared { fixed: keys.to_vec(), ..db }, io]
}

/// `db`, with a type `Report` in each of two modules.
fn namesakes() -> [Declared; 1] {
    let task_types = ["app::a", "app::b"].map(|module| task_type(module, "Report", &[])).into();
    [Declared { task_types, ..pool("db", &[]) }]
}

#[track_caller]
fn db(sources: Sources) -> Settings {
    sources.load(&program()).unwrap().pools()[0].clone()
}

#[track_caller]
fn limits(pool: &Settings, name: &str) -> TaskLimits {
    *pool.tasks().iter().find(|task| task.name() == name).unwrap().limits()
}

fn tuned(pool: &Settings, pairs: &[(&str, &str)]) -> Result<(Settings, Changes), ConfigError> {
    pool.reconfigured(pairs.iter().copied(), Origin::named("admin"))
}

#[track_caller]
fn assert_refused(sources: Sources, phrases: &[&str]) {
    assert_problems(sources.load(&program()), &[phrases]);
}

#[test]
fn every_type_is_listed_with_its_name_its_identity_and_the_attributes_limits() {
    let declared = program();
    let loaded = sources().load(&declared).unwrap();
    let db = &loaded.pools()[0];
    let listed = Vec::from_iter(db.tasks().iter().map(|task| (task.name(), task.task_type())));
    let types = &declared[0].task_types;
    assert_eq!(listed, [("login", types[0]), ("monthly_report", types[1])]);
    assert_ne!(types[0], task_type("app", "Login", &[]));

    let [login, report] = ["login", "monthly_report"].map(|name| limits(db, name));
    assert_eq!(
        (report.max(), report.queue_bound(), report.has_own_keys()),
        (Some(2), Some(8), true)
    );
    assert_eq!((login.max(), login.queue_bound(), login.has_own_keys()), (None, None, false));
    assert_eq!((login.rate(), login.paused()), (None, false));
    assert_eq!((db.spec().max(), db.spec().queue().bound()), (4, Some(100)));
}

#[test]
fn every_source_sets_a_types_key_and_no_other() {
    let pair = [("POOL_DB_TASKS_MONTHLY_REPORT_RATE", "5/s")];
    let table = "[pools.db.tasks.monthly_report]\nrate = '5/s'";
    for (pool, origin) in [
        (db(sources().toml(table)), "<toml>:2"),
        (db(sources().toml("pools.DB.Tasks.'app::MonthlyReport'.RATE = '5/s'")), "<toml>:1"),
        (db(sources().env_from(pair)), pair[0].0),
        (db(sources().env_from([("pool_db_tasks_monthlyreport_rate", "5/s")])), "pool_db_tasks"),
        (db(sources().merge(Variables::new("POOL", pair, &program()))), pair[0].0),
        (db(sources().merge(Toml::string(table))), "pools.db.tasks.monthly_report.rate in"),
        (db(sources().set("db", "tasks.monthly_report.rate", "5/s")), "task_types.rs:"),
        (tuned(&db(sources()), &[("tasks.monthly_report.rate", "5/s")]).unwrap().0, "admin"),
    ] {
        assert_eq!(limits(&pool, "monthly_report").rate(), "5/s".parse().ok());
        assert_eq!((limits(&pool, "login").rate(), pool.spec().rate()), (None, None));
        let rate = &pool.explain().tasks[1].keys[2];
        assert!(rate.origin.to_string().contains(origin), "{rate:?}");
    }
}

#[test]
fn a_types_layers_rank_as_a_pools_do() {
    let text = "profile.prod.pools.db.tasks.monthly_report.max = 4\n\
                pools.db.tasks.monthly_report.max = 3\n\
                profile.dev.pools.db.tasks.monthly_report.max = 99";
    let variables = [("POOL_PROFILE", "prod"), ("POOL_DB_TASKS_MONTHLY_REPORT_MAX", "cpus - 3")];
    let pool = db(sources().toml(text).env_from(variables));
    let (pool, _) = tuned(&pool, &[("tasks.monthly_report.max", "6"), ("max", "7")]).unwrap();
    let expected = "
  tasks.monthly_report
    max          6           admin
                               overrides cpus - 3 (POOL_DB_TASKS_MONTHLY_REPORT_MAX)
                               overrides 4 (<toml>:1)
                               overrides 3 (<toml>:2)
                               overrides 2 (src/tasks.rs:3)
    queue        bounded(8)  src/tasks.rs:3
    rate         none        default
    paused       false       default
    run_timeout  9s          default, from the pool";
    assert!(pool.explain().to_string().ends_with(expected), "{}", pool.explain());
    assert_eq!(limits(&pool.reset().unwrap().0, "monthly_report").max(), Some(5));
}

#[test]
fn a_type_that_may_be_held_gets_half_of_the_pools_queue() {
    for (queue, keys, bound) in [
        ("bounded(100)", "max = 2", Some(50)),
        ("bounded(100)", "rate = '5/s'", Some(50)),
        ("priority(5)", "paused = true", Some(2)),
        ("bounded(1)", "paused = true", Some(1)),
        ("handoff", "max = 2", Some(0)),
        ("unbounded", "max = 2", None),
        ("bounded(100)", "paused = false, rate = 'none', run_timeout = '1s'", None),
        ("bounded(100)", "max = 2, queue = 'bounded(90)'", Some(90)),
        ("bounded(100)", "max = 2, queue = 'unbounded'", None),
    ] {
        let text = format!("pools.db = {{ queue = '{queue}', tasks.login = {{ {keys} }} }}");
        assert_eq!(limits(&db(sources().toml(&text)), "login").queue_bound(), bound, "{text}");
    }
}

#[test]
fn a_types_run_timeout_is_in_place_of_the_pools() {
    let timeout = |sources| limits(&db(sources), "login").run_timeout();
    let own = |text| timeout(sources().set("db", "tasks.login.run_timeout", text));
    assert_eq!(timeout(sources()), Some(Duration::from_secs(9)));
    assert_eq!((own("1m"), own("none")), (Some(Duration::from_secs(60)), None));
}

#[test]
fn changes_name_the_type_and_leave_out_what_only_follows_the_pool() {
    let (pool, changes) =
        tuned(&db(sources()), &[("tasks.login.rate", "5/s"), ("run_timeout", "1s")]).unwrap();
    assert_eq!(
        changes.to_string(),
        "db: run_timeout 9s -> 1s (admin)\n\
         db: tasks.login.queue bounded(100) -> bounded(50) (default)\n\
         db: tasks.login.rate none -> 5/s (admin)"
    );
    assert_eq!(serde_json::to_value(changes).unwrap()["changed"][2]["task"], "login");

    let (pool, changes) =
        pool.rebased(db(sources().toml("pools.db.tasks.login.rate = '9/s'"))).unwrap();
    assert_eq!(
        changes.to_string(),
        "db: tasks.login.rate = 5/s from reconfigure (admin) hides 9/s (<toml>:1) until reset"
    );
    assert_eq!(limits(&pool.reset().unwrap().0, "login").rate(), "9/s".parse().ok());
}

#[test]
fn one_key_may_be_set_for_the_pool_and_for_each_type_but_not_twice_for_one() {
    let pairs = [("max", "9"), ("tasks.login.max", "3"), ("tasks.monthly_report.max", "1")];
    let (pool, _) = tuned(&db(sources()), &pairs).unwrap();
    let (pool, _) = tuned(&pool, &[("max", "8")]).unwrap();
    let maxes = Vec::from_iter(pool.tasks().iter().map(|task| task.limits().max()));
    assert_eq!((pool.spec().max(), maxes), (8, vec![Some(3), Some(1)]));

    let twice = [("tasks.login.max", "3"), ("tasks.Login.MAX", "3")];
    assert_problems(tuned(&pool, &twice), &[&["twice"]]);
    assert_refused(sources().toml("pools.db.tasks = { login.max = 3, Login.max = 3 }"), &["twice"]);
}

#[test]
fn each_mistake_in_a_file_has_its_place_and_what_to_write() {
    for (text, advice) in [
        ("pools.db.tasks.logn = { max = 2, paused = true }", "did you mean `login`?"),
        ("[pools.db.tasks.other]", "write one of `login`, `monthly_report`"),
        ("pools.db.tasks.upload.max = 2", "runs on another pool, `io`"),
        ("pools.'*'.tasks.login.max = 2", "in place of `*`"),
        ("pools.login.max = 2", "among that pool's `tasks`"),
        ("pools.db.task.login.max = 2", "did you mean `tasks`?"),
        ("pools.db.login.max = 2", "as in `tasks.login`"),
        ("pools.db.tasks = 2", "`[pools.NAME.tasks.TYPE]`"),
        ("pools.db.tasks.max = 2", "`[pools.NAME.tasks.TYPE]`"),
        ("pools.db.tasks.login.rat = '5/s'", "did you mean `rate`?"),
        ("pools.db.tasks.login.core = 2", "`core` is a pool's key"),
        ("pools.db.tasks.login.rate = 100", "`100/s`"),
        ("pools.db.tasks.login.max = '9999 * cpus'", "it is 79992 here"),
        ("pools.db.tasks.login.queue = 8", "`bounded(8)`"),
        ("pools.db.tasks.login.queue = 'priority(8)'", "for a task type, write `bounded(count)`"),
        ("pools.db.tasks.login.queue = [8]", "only the pool's bound"),
        ("profile.dev.pools.db.tasks.logn.max = 2", "`login`?"),
    ] {
        assert_refused(sources().toml(text), &["<toml>:1: ", advice]);
    }
}

#[test]
fn each_mistake_in_a_variable_says_what_to_write() {
    for name in [
        "POOL_DB_TASKS_LOGN_MAX",
        "POOL_DB_TASKS_LOGIN_MXA",
        "POOL_DB_TASKS_LOGIN_THREADS",
        "POOL_DB_TASK_LOGIN_MAX",
        "POOL_BD_TASKS_LOGIN_MAX",
        "POOL_DB_LOGIN_MAX",
        "POOL_LOGIN_MAX",
    ] {
        assert_refused(sources().env_from([(name, "2")]), &[name, "`POOL_DB_TASKS_LOGIN_MAX`?"]);
    }
    for (name, advice) in [
        ("POOL_DB_TASKS_NIGHTLY_MAX", "unknown task type `NIGHTLY`"),
        ("POOL_DB_TASKS_LOGIN_CORE", "a pool's key"),
        ("POOL_LOGIN_CORE", "`POOL_DB_CORE`?"),
    ] {
        assert_refused(sources().env_from([(name, "2")]), &[name, advice]);
    }
    let stranger = sources().env_from([("POOL_DB_TASKS_SERVICE_HOST", "db")]);
    assert_eq!(stranger.load(&program()).unwrap().ignored_variables().len(), 1);
}

#[test]
fn a_live_change_with_a_mistake_says_what_to_write() {
    for (key, advice) in [("tasks.logn.max", "`login`?"), ("tasks.login", "`tasks.report.rate`")] {
        assert_problems(tuned(&db(sources()), &[(key, "2")]), &[&["admin: ", advice]]);
    }
    let built = Settings::from_builder("io", []).unwrap();
    assert_problems(tuned(&built, &[("tasks.login.max", "2")]), &[&["no type names this pool"]]);
}

#[test]
fn a_pool_or_a_type_may_have_tasks_in_its_name() {
    let task_types = vec![task_type("app", "SweepTasksNow", &[])];
    let declared = [Declared { task_types, ..pool("slow_tasks", &[]) }];
    let variable = [("POOL_SLOW_TASKS_TASKS_SWEEP_TASKS_NOW_MAX", "2")];
    let loaded = sources().env_from(variable).load(&declared).unwrap();
    assert_eq!(limits(&loaded.pools()[0], "sweep_tasks_now").max(), Some(2));
}

#[test]
fn two_types_of_one_name_are_told_apart_by_their_modules() {
    let sources = || sources().toml("pools.db.tasks.'app::a::report'.max = 2");
    let loaded = sources().env_from([("POOL_DB_TASKS_APP__B__REPORT_MAX", "3")]).load(&namesakes());
    let db = loaded.unwrap().pools()[0].clone();
    let maxes = Vec::from_iter(db.tasks().iter().map(|task| (task.name(), task.limits().max())));
    assert_eq!(maxes, [("app::a::report", Some(2)), ("app::b::report", Some(3))]);

    let bare =
        sources().set("db", "tasks.report.max", 2).env_from([("POOL_DB_TASKS_REPORT_MAX", "3")]);
    assert_problems(
        bare.load(&namesakes()),
        &[&["several task types", "`app::b::report`"], &["POOL_DB_TASKS_APP__A__REPORT_MAX or"]],
    );
}

#[test]
fn an_optional_table_may_name_a_type_of_another_program() {
    let optional =
        |keys| sources().toml(format!("[pools.db.tasks.video]\noptional = true\n{keys}"));
    assert_eq!(db(optional("max = 2")).tasks().len(), 2);
    assert_refused(optional("max = 0"), &["<toml>:3"]);
}

#[test]
fn figments_global_profile_beats_a_types_key_in_a_selected_one() {
    let text = "global.pools.db.tasks.login.max = 3\nprod.pools.db.tasks.login.max = 9\nprod.pools.db.max = 9";
    let pool = db(sources().merge(Figment::from(Toml::string(text).nested()).select("prod")));
    assert_eq!((limits(&pool, "login").max(), pool.spec().max()), (Some(3), 9));
}

#[test]
fn an_instance_has_its_pools_limits_under_those_of_its_own_table() {
    let text = "pools.db.tasks.login.max = 3\npools.'db/a'.tasks.login.max = 1";
    let loaded = sources().toml(text).load(&program()).unwrap();
    let paused = ("tasks.login.paused".to_owned(), "true".to_owned(), Origin::caller());
    let calls = Calls { settings: vec![paused], ..Calls::default() };
    let [a, b] = ["a", "b"].map(|name| loaded.instance(0, name, &calls).unwrap());
    assert_eq!([&a, &b].map(|pool| limits(pool, "login").max()), [Some(1), Some(3)]);
    assert_eq!(limits(&a, "monthly_report").max(), Some(2));

    let (a, _) = sources().load(&program()).unwrap().rebase(&a).unwrap();
    assert_eq!((limits(&a, "login").max(), limits(&a, "login").paused()), (None, true));
}

#[test]
fn on_a_pool_that_fixes_max_only_the_code_gives_a_type_limits() {
    let loaded = sources().load(&fixing(&["max"])).unwrap();
    let db = &loaded.pools()[0];
    assert_eq!(limits(db, "monthly_report").max(), Some(2));
    let phrases = ["fixed at src/main.rs:7", "the order of its tasks"];
    for (key, text) in Key::OF_TASKS.iter().zip(["1", "bounded(1)", "1/s", "true", "1s"]) {
        let path = format!("tasks.login.{key}");
        assert_problems(sources().set("db", &path, text).load(&fixing(&["max"])), &[&phrases]);
        assert_problems(tuned(db, &[(&path, text)]), &[&phrases]);
    }
    assert!(tuned(db, &[("paused", "true"), ("rate", "1/s")]).is_ok());
}

#[test]
fn a_types_key_is_no_way_around_the_pools_fixed_one() {
    let load = |key, text| sources().set("db", key, text).load(&fixing(&["run_timeout"]));
    assert_problems(load("tasks.login.run_timeout", "none"), &[&["depends on `run_timeout`"]]);
    assert!(load("tasks.login.rate", "1/s").is_ok());
}

#[test]
fn the_template_shows_each_type_and_loads_back() {
    let values = |loaded: &Loaded| {
        let tasks = loaded.explain(loaded.pools()).pools.into_iter().flat_map(|pool| pool.tasks);
        Vec::from_iter(tasks.flat_map(|task| task.keys).map(|key| key.value))
    };
    let configured = sources().set("db", "tasks.login.rate", "cpus/s").load(&program()).unwrap();
    let template = configured.template(configured.pools());
    let line = template.lines().find(|line| line.starts_with("rate = \"cpus/s\"")).unwrap();
    assert!(line.ends_with("# POOL_DB_TASKS_LOGIN_RATE"), "{template}");
    assert!(template.contains("[pools.db.tasks.monthly_report]\n# max = 2 "), "{template}");
    assert_eq!(values(&sources().toml(&template).load(&program()).unwrap()), values(&configured));

    for declared in [&program()[..], &fixing(&["max"]), &fixing(&["run_timeout"]), &namesakes()] {
        let loaded = sources().load(declared).unwrap();
        let template = uncommented(&loaded.template(loaded.pools()));
        assert_eq!(values(&sources().toml(&template).load(declared).unwrap()), values(&loaded));
        assert_agree(declared, &[template], &["pools.db.tasks.other.max = 2"]);
    }
}

#[test]
fn a_type_that_declares_its_pool_is_shown_only_once_it_has_keys() {
    let own = TaskType { name: "Resize", declares_pool: true, ..TaskType::default() };
    let declared = [Declared { task_types: vec![Box::leak(own.into())], ..pool("resize", &[]) }];
    let shown = |sources: Sources| {
        let loaded = sources.load(&declared).unwrap();
        let texts = [loaded.template(loaded.pools()), loaded.pools()[0].explain().to_string()];
        texts.map(|text| text.contains("tasks.resize"))
    };
    assert_eq!(shown(sources()), [false, false]);
    assert_eq!(shown(sources().set("resize", "tasks.resize.max", 1)), [true, true]);
}

#[test]
fn the_schema_and_the_loader_agree_on_task_types() {
    let good = [
        "pools.db.tasks.login = { max = 2, queue = 'bounded(cpus)', rate = '5/s', paused = true }",
        "pools.'db/a'.Tasks.MonthlyReport.run-timeout = 'none'",
        "profile.prod.pools.db.tasks.'app::login'.queue = 'unbounded'",
        "pools.db.tasks.video = { optional = true, max = 2 }",
        "pools.other = { optional = true, tasks.video.max = 2 }",
    ];
    let bad = [
        "pools.db.tasks.logn.max = 2",
        "pools.db.tasks.upload.max = 2",
        "pools.'*'.tasks.login.max = 2",
        "pools.db.tasks.login.core = 2",
        "pools.db.tasks.login.queue = 'priority(2)'",
        "pools.db.tasks.login = 2",
        "pools.other = { optional = true, tasks.video.max = 0 }",
    ];
    assert_agree(&program(), &good, &bad);
    let [rate, timeout] =
        ["pools.db.tasks.login.rate = '1/s'", "pools.db.tasks.login.run_timeout = '9s'"];
    assert_agree(&fixing(&["max"]), &["pools.io.tasks.upload.max = 2"], &[rate, timeout]);
    assert_agree(&fixing(&["run_timeout"]), &[rate], &[timeout]);
    let [bare, qualified] =
        ["report", "'app::a::report'"].map(|name| format!("[pools.db.tasks.{name}]"));
    assert_agree(&namesakes(), &[qualified], &[bare]);
}
