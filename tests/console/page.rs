//! The real page in a real browser: `cargo test --test console -- --ignored`.

use pooltask::{Console, Pools};
use test_support::{HOUR, eventually_eq};

use crate::browser::Browser;
use crate::mounted::mount;
use crate::{Program, Store, TOKEN, lookup};

/// WebDriver's codes for keys.
const ENTER: &str = "\u{e007}";
const SELECT_ALL: &str = "\u{e009}a\u{e000}";

fn open_with_token() -> (Browser, Program) {
    let (browser, program) = (Browser::start(), Program::start(Some(TOKEN)));
    browser.open(&format!("http://{}/#token=open%20sesame", program.client.address));
    (browser, program)
}

#[test]
#[ignore = "needs Chromium"]
fn two_clicks_lead_from_a_troubled_pool_to_a_limit_on_the_tasks_that_hold_it() {
    let (browser, program) = open_with_token();
    browser.await_text("h1", "No trouble in 2 pools");
    assert_eq!(browser.evaluate("location.hash"), "#/", "the token leaves the address");
    program.fill_db();
    browser.await_text("h1", "1 of 2 pools needs attention");
    browser.await_text("a.trouble", "No room for another task");
    browser.await_text("a.trouble .legend", "Report");

    browser.click("a.trouble");
    browser.click(".remedy button");
    browser.await_text(".changes pre", "[pools.db.tasks.report]\nmax = 1");
    browser.await_text(".remedy", "report is limited to 1 thread.");
    browser.await_text(".events", "tasks.report.max 4 -> 1 (console from 127.0.0.1)");
    assert_eq!(browser.evaluate("document.querySelectorAll('.plot:has(.mark)').length"), 4);

    browser.click(".active tbody button");
    eventually_eq("the reports that have ended", 1, || program.db().stats().completed);
    browser.press(".changes button.change", ENTER);
    browser.wait("the reset", || browser.texts(".changes").is_empty());
    assert!(!program.db().explain().to_string().contains("console at"));
}

#[test]
#[ignore = "needs Chromium"]
fn a_limit_is_offered_though_the_pool_could_grow_but_never_after_another_limit() {
    let (browser, program) = open_with_token();
    program.db().reconfigure([("max", "32"), ("queue", "bounded(100)")]).unwrap();
    program.fill_db();
    browser.open(&format!("http://{}/#/db", program.client.address));
    // Rejected lookups keep the pool in trouble, though its queue is too short to make it grow.
    program.db().reconfigure([("tasks.lookup.queue", "bounded(1)")]).unwrap();
    let await_advice = |selector, text: &str| {
        browser.wait(text, || {
            _ = program.pools.execute(lookup());
            browser.texts(selector) == [text]
        });
    };
    await_advice(".remedy button", "Limit report to 1 thread");

    program.client.send("PATCH /api/pools/db", r#"{"tasks.lookup.max": 2}"#).json();
    await_advice(".remedy :is(b, button)", "lookup is limited to 2 threads.");
}

#[test]
#[ignore = "needs Chromium"]
fn typing_outlives_refreshes_and_a_refusal_appears_beside_its_field() {
    let (browser, program) = open_with_token();
    browser.press(".pools tbody a", ENTER);
    browser.press("#set-rate", &format!("{SELECT_ALL}5/s"));
    browser.press("#set-max", &format!("{SELECT_ALL}lo"));
    program.db().reconfigure([("max", "6"), ("keep_alive", "7s")]).unwrap();
    browser.await_text("#set-keep_alive", "7s");
    assert_eq!(browser.evaluate("document.activeElement.value"), "lo");

    browser.press("#set-max", &format!("ts{ENTER}"));
    browser.await_text("#set-max-error", "invalid max value lots: write a count");
    assert_eq!(browser.texts("#set-rate, #set-rate-error"), ["5/s", ""]);
    assert_eq!(program.db().spec().rate(), None);

    browser.press("#set-max", &format!("{SELECT_ALL}12{ENTER}"));
    browser.await_text(".changes pre", "[pools.db]\nmax = 12\nrate = \"5/s\"");
    browser.click(".row > button.change");
    browser.await_text(".title .status", "Paused");
    assert_eq!((program.db().spec().max(), program.db().spec().paused()), (12, true));
}

#[test]
#[ignore = "needs Chromium"]
fn names_and_labels_that_are_html_stay_text() {
    const HTML: &str = r#"</script><img src=x onerror="window.ran=1"><u>'&amp;"#;
    let (browser, program) = open_with_token();
    let instance = program.pools.instance::<Store>(HTML).set("queue", "handoff").build().unwrap();
    let _task =
        instance.with_label(HTML).submit_with(|cx| cx.sleep(HOUR)).unwrap().cancel_on_drop();
    instance.with_label(HTML).schedule_at_fixed_rate(|| (), HOUR, HOUR).unwrap();
    let is_inert = || browser.evaluate("!window.ran && !document.querySelector('img, u')") == true;

    for place in ["a.trouble h2", "a.trouble .legend", ".pools tbody a"] {
        browser.await_text(place, HTML);
    }
    assert!(is_inert());
    browser.click("a.trouble");
    browser.await_text(".title h1", HTML);
    browser.wait("both tasks", || browser.texts("tbody th") == [HTML; 2]);
    browser.click(".active tbody button");
    browser.await_text("#toast", HTML);
    browser.await_text(".events", HTML);
    browser.press("#set-max", &format!("{SELECT_ALL}<u>{ENTER}"));
    browser.await_text("#set-max-error", "<u>");
    assert!(is_inert());

    browser.press("#set-max", &format!("{SELECT_ALL}3{ENTER}"));
    browser.await_text(".changes pre", "max = 3");
    let copy = Pools::builder().toml(&browser.texts(".changes pre")[0]).build().unwrap();
    assert_eq!(copy.instance::<Store>(HTML).build().unwrap().spec().max(), 3);
}

#[test]
#[ignore = "needs Chromium"]
fn a_wrong_token_is_asked_for_again_and_a_wrong_pool_leads_back() {
    let (browser, program) = (Browser::start(), Program::start(Some(TOKEN)));
    browser.open(&format!("http://{}/#/db", program.client.address));
    browser.press("#token", &format!("wrong ключ{ENTER}"));
    browser.await_text("#token-error", "refused that token");
    assert_eq!(browser.evaluate("document.querySelector('main').textContent"), "");
    browser.press("#token", &format!("{TOKEN}{ENTER}"));
    browser.await_text("h1", "db");

    browser.open(&format!("http://{}/#/gone", program.client.address));
    browser.await_text("#outage", r#"no pool is named "gone""#);
    browser.press("main a", ENTER);
    browser.await_text("h1", "No trouble");
}

#[test]
#[ignore = "needs Chromium"]
fn it_says_when_the_program_has_gone_and_goes_on_when_it_is_back() {
    let (browser, mut program) = open_with_token();
    browser.click(".pools tbody a");
    browser.press("#set-max", &format!("{SELECT_ALL}12"));
    drop(program.server.take());
    browser.await_text("#outage", "The program has stopped answering. These figures are from");
    browser.await_text("#connection", "No answer");

    program.server =
        Some(Console::new(&program.pools).token(TOKEN).serve(program.client.address).unwrap());
    browser.await_text("#connection", "Live");
    assert_eq!(browser.texts("#outage, #set-max"), ["12"]);
}

#[test]
#[ignore = "needs Chromium"]
fn mounted_and_read_only_it_finds_one_of_a_thousand_instances_on_a_narrow_screen() {
    let (browser, pools) = (Browser::start(), Pools::builder().build().unwrap());
    let instances =
        Vec::from_iter((0..1_000).map(|name| pools.instance::<Store>(name).build().unwrap()));
    instances[999].pause().unwrap();
    let (_runtime, client) = mount(Console::new(&pools), None);
    let fits = || browser.evaluate("document.documentElement.scrollWidth <= innerWidth") == true;
    browser.resize(390);
    browser.open(&format!("http://{}/admin/pools", client.address));
    browser.await_text(".foot", "Showing 100 of 1,002 pools");
    assert_eq!(browser.texts("tbody a")[0], "store/999");
    assert!(browser.evaluate("innerWidth") == 390 && fits());

    browser.press("input[type=search]", "e/777");
    browser.wait("one match", || browser.texts("tbody a") == ["store/777"]);
    browser.click("tbody a");
    browser.await_text("h1", "store/777");
    browser.await_text("#read-only", "Read-only");
    assert_eq!(browser.texts("button"), ["1 min", "5 min", "15 min"]);
    assert!(fits());
}
