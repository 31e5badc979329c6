//! What each request gives or does.

use std::fs;
use std::sync::Mutex;

use pooltask::{Console, Pools};
use serde_json::{Value, json};
use test_support::{HOUR, eventually, eventually_eq, watchdog};

use crate::{Program, Store, TOKEN, lookup};

#[test]
fn it_gives_the_table_the_metrics_the_explanation_and_the_listing() {
    let _watchdog = watchdog();
    let Program { pools, client, .. } = &Program::start(None);
    assert_eq!(client.get("/").body, format!("{pools}\n"));
    assert_eq!(client.get("/metrics").body, pools.prometheus());
    assert_eq!(client.get("/explain").body, format!("{}\n", pools.explain()));
    assert_eq!(client.get("/api/pools").json(), json!(pools));
}

#[test]
fn it_shows_a_stuck_pools_tasks_and_cancels_one() {
    let _watchdog = watchdog();
    let program = Program::start(Some(TOKEN));
    program.fill_db();
    program.db().with_label("vacuum").schedule_at_fixed_rate(|| (), HOUR, HOUR).unwrap();
    let entry = program.client.get("/api/pools/db").json();
    assert_eq!(entry["active"].as_array().unwrap().len(), 4);
    assert_eq!(entry["active"][0]["label"], "console::Report");
    assert_eq!(entry["periodic"][0]["label"], "vacuum");
    assert_eq!(entry["origins"]["keys"][1]["key"], "max");

    let cancel = format!("POST /api/pools/db/active/{}/cancel", entry["active"][0]["id"]);
    assert_eq!(program.client.send(&cancel, "").status, 200);
    eventually_eq("the reports that have ended", 1, || program.db().stats().completed);
    eventually("the next report starts", || program.db().stats().queued == 3);
    program.client.send(&cancel, "").assert_refuses(404, "no task");
}

#[test]
fn the_overview_says_what_is_wrong_and_who_holds_the_threads() {
    let _watchdog = watchdog();
    let program = Program::start(None);
    program.fill_db();
    let mut db = Value::Null;
    eventually("rejections are noticed", || {
        program.pools.execute(lookup()).unwrap_err();
        std::thread::sleep(std::time::Duration::from_millis(50));
        db = program.client.get("/api/overview").json()["pools"][0].take();
        db["findings"][0]["severity"] == "critical"
    });
    assert!(db["findings"][0]["text"].as_str().unwrap().starts_with("Rejecting"), "{db}");
    assert_eq!(db["holders"], json!([{ "label": "console::Report", "running": 4 }]));
    let history = program.client.get("/api/pools/db").json()["history"].take();
    assert_eq!(history.as_array().unwrap().last().unwrap()["queued"], 4);
}

#[test]
fn the_overview_names_a_paused_type_that_has_tasks_and_invents_no_past() {
    let _watchdog = watchdog();
    let pools = Pools::builder().toml("pools.db.tasks.lookup.paused = true").build().unwrap();
    pools.execute(lookup()).unwrap();
    let program = Program::serving(pools, None);
    let db = program.client.get("/api/overview").json()["pools"][0].take();
    assert_eq!(db["findings"], json!([{ "severity": "notice", "text": "Paused: lookup" }]));
    let trend = db["trend"].as_array().unwrap();
    assert_eq!((&trend[0], trend.last().unwrap()), (&Value::Null, &json!(1)));
}

#[test]
fn a_change_is_logged_and_its_origin_says_when_and_from_where() {
    static LINES: Mutex<Vec<String>> = Mutex::new(Vec::new());
    struct Logger;
    impl log::Log for Logger {
        fn enabled(&self, _: &log::Metadata<'_>) -> bool {
            true
        }
        fn log(&self, record: &log::Record<'_>) {
            LINES.lock().unwrap().push(record.args().to_string());
        }
        fn flush(&self) {}
    }

    let _watchdog = watchdog();
    log::set_logger(&Logger).unwrap();
    log::set_max_level(log::LevelFilter::Info);
    let program = Program::start(Some(TOKEN));
    let body = r#"{"max": 37, "paused": true, "tasks.report.rate": "5/s", "tasks": {"lookup": {"max": 2}}}"#;
    let changes = program.client.send("PATCH /api/pools/db", body).json();
    assert_eq!((program.db().spec().max(), program.db().spec().paused()), (37, true));
    let changed = changes["changed"].as_array().unwrap();
    for (task, key, new) in [("report", "rate", "5/s"), ("lookup", "max", "2")] {
        assert!(
            changed.iter().any(|it| it["task"] == task && it["key"] == key && it["new"] == new)
        );
    }
    let origin = changed[0]["origin"].as_str().unwrap();
    assert!(origin.starts_with("console at 2") && origin.ends_with("Z from 127.0.0.1"), "{origin}");
    assert!(LINES.lock().unwrap().iter().any(|it| it.contains(&format!("max 4 -> 37 ({origin})"))));

    program.client.send("DELETE /api/pools/db/overrides", "").json();
    assert_eq!((program.db().spec().max(), program.db().spec().paused()), (4, false));
}

#[test]
fn a_reload_applies_the_file_or_gives_its_mistake() {
    let _watchdog = watchdog();
    let directory = tempfile::TempDir::new().unwrap();
    let file = directory.path().join("pools.toml");
    let program =
        Program::serving(Pools::builder().default_file(&file).build().unwrap(), Some(TOKEN));
    fs::write(&file, "pools.db.max = 6").unwrap();
    assert_eq!(program.client.send("POST /api/reload", "").json()["changed"][0]["new"], "6");
    fs::write(&file, "pools.db.mxa = 7").unwrap();
    program.client.send("POST /api/reload", "").assert_refuses(400, "pools.toml:1: unknown key");
    assert_eq!(program.db().spec().max(), 6);
}

#[test]
fn an_instance_is_reached_by_its_percent_encoded_name() {
    let _watchdog = watchdog();
    let program = Program::start(Some(TOKEN));
    let instance = program.pools.instance::<Store>("a/b #?%é\n").build().unwrap();
    let path = "/api/pools/store%2Fa%2Fb%20%23%3F%25%C3%A9%0A";
    assert_eq!(program.client.get(path).json()["name"], instance.name());
    program.client.send(&format!("PATCH {path}"), r#"{"max": 3}"#).json();
    assert_eq!(instance.spec().max(), 3);
    drop(instance);
    program.client.get(path).assert_refuses(404, "no pool is named");
}

#[test]
fn a_bad_request_is_refused_with_its_reason_and_changes_nothing() {
    let _watchdog = watchdog();
    let program = Program::start(Some(TOKEN));
    let before = program.pools.explain().to_string();
    let too_deep = r#"{"a":"#.repeat(10_000);
    for (body, reason) in [
        ("", "invalid JSON"),
        (r#"{"max": 9"#, "line 1 column 9"),
        ("[9]", "send an object"),
        (&too_deep, "invalid JSON"),
        (r#"{"max": 9, "core": null}"#, r#""core" needs a string"#),
        (r#"{"max": 9, "croe": 1}"#, "did you mean `core`"),
        (r#"{"max": 9, "rate": "fast"}"#, "invalid `rate` value `fast`"),
        (r#"{"max": 9, "tasks.reprot.max": 1}"#, "did you mean `report`"),
    ] {
        program.client.send("PATCH /api/pools/db", body).assert_refuses(400, reason);
    }
    program
        .client
        .send("PATCH /api/pools/nope", "{}")
        .assert_refuses(404, r#"no pool is named "nope""#);
    program.client.get("/api/pools/store/a").assert_refuses(404, "%2F");
    program.client.get("/api/reload").assert_refuses(405, "takes POST");
    program.client.send("PUT /api/pools/db", "{}").assert_refuses(405, "takes GET, PATCH");
    assert_eq!(program.pools.explain().to_string(), before);
}

#[test]
fn a_port_in_use_is_an_error_that_names_it() {
    let program = Program::start(None);
    let error = Console::new(&program.pools).serve(program.client.address).unwrap_err();
    assert!(error.to_string().contains(&program.client.address.to_string()), "{error}");
}
