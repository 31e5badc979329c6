//! What each key accepts, and what it says otherwise.

use std::time::Duration;

use pooltask_config::{Key, Origin, Queue, Reject, Settings, check_core_and_max};

use crate::fixtures::{assert_problems, assert_refused, load, program, sources, spec};

#[track_caller]
fn assert_read_as(key: &str, texts: &[&str], value: &str) {
    for text in texts {
        let loaded = load(sources().set("io", key, text));
        assert_eq!(spec(&loaded, "io").get(key).unwrap(), value, "{key} = {text:?}");
    }
}

#[track_caller]
fn assert_advised(key: Key, texts: &[&str], advice: &str) {
    for text in texts {
        let message = key.check(text).expect_err(text).to_string();
        assert!(message.contains(key.name()) && message.contains(advice), "{message}");
    }
}

#[test]
fn values_are_read_as_people_type_them() {
    let cases: &[(&str, &[&str], &str)] = &[
        ("core", &["8", " 8 ", "\"8\"", "'8'", "+8", "08", "8.0", "2*4", "8\r"], "8"),
        ("core", &["cpus", "CPUS", "cpus / 3 * 3", "min(cpus, 9)", "MAX(2,cpus)"], "8"),
        ("core", &["2 * cpus + 1", "1 + 2 * cpus", "(cpus + .5) * 2", "2.2*cpus"], "17"),
        ("core", &["cpus - 2 - 1", "0.7 * cpus", "cpus / 2 / 2 + 3"], "5"),
        ("core", &["cpus / 100", "cpus - 99", "0 * cpus", "cpus / (1 - cpus)"], "1"),
        ("core", &["0"], "0"),
        ("core", &[&["(1)"; 9].join("+")], "9"),
        ("max", &["1_000", "1000"], "1000"),
        ("max", &["32768"], "32768"),
        ("queue", &["bounded(80)", "Bounded ( 80 )", "BOUNDED(10 * cpus)"], "bounded(80)"),
        ("queue", &["bounded(min(cpus, 2))"], "bounded(2)"),
        ("queue", &["bounded(4_294_967_295)"], "bounded(4294967295)"),
        ("queue", &["handoff", "hand-off", "bounded(0)"], "handoff"),
        ("queue", &["Priority( Unbounded )"], "priority(unbounded)"),
        ("reject", &["CallerRuns", "caller-runs", "CALLER_RUNS", "caller runs"], "caller_runs"),
        ("reject", &["Discard"], "discard"),
        ("reject", &["DiscardOldest"], "discard_oldest"),
        ("reject", &["BLOCK"], "block"),
        ("reject", &["block(1.5s)", "Block( 1_500 MS )"], "block(1500ms)"),
        ("grow", &["QueueFirst", "queue-first"], "queue_first"),
        ("keep_alive", &["90s", "90S", "1m 30s", "1m30s", "1.5 min", "90 seconds"], "90s"),
        ("keep_alive", &["0", "0s", "0ms"], "0s"),
        ("keep_alive", &["300s"], "5m"),
        ("keep_alive", &["120m"], "2h"),
        ("keep_alive", &["48h"], "2d"),
        ("prestart", &["true", "TRUE", "yes", "on", "1"], "true"),
        ("timing", &["False", "no", "off", "0"], "false"),
        ("queue_timeout", &["none", "None"], "none"),
        ("stack_size", &["512KiB", "512k", "512 kb", "0.5MiB", "524_288"], "512KiB"),
        ("stack_size", &["16384"], "16KiB"),
        ("stack_size", &["8MB", "8192k"], "8MiB"),
        ("stack_size", &["1g"], "1GiB"),
        ("thread_name", &[" größe ", "\"größe\"", "'größe'"], "größe"),
        ("thread_name", &[&"x".repeat(256)], &"x".repeat(256)),
    ];
    for &(key, texts, value) in cases {
        assert_read_as(key, texts, value);
    }
}

#[test]
fn a_bad_or_ambiguous_value_says_what_to_write() {
    let cases: &[(Key, &[&str], &str)] = &[
        (Key::Core, &["", "-1", "four", "2 cpus", "cpu", "(4", "min(4)", "1,000"], "`2 * cpus`"),
        (Key::Core, &["1.5", "7 / 2"], "whole number"),
        (Key::Core, &["1.000"], "ambiguous"),
        (Key::Core, &["cpus / 0", "4 / (2 - 2)"], "divides by zero"),
        (Key::Core, &["32769", "1 - 2", "99999999999999999999999"], "from 0 to 32768"),
        (Key::Core, &[&"9".repeat(40), &["99999"; 20].join("*")], "too many digits"),
        (Key::Max, &["0"], "from 1 to 32768"),
        (Key::Queue, &["100"], "write `bounded(100)`"),
        (Key::Queue, &["bounded", "priority", "unbounded(5)"], "`priority(unbounded)`"),
        (Key::Queue, &["bonded(5)"], "did you mean `bounded`"),
        (Key::Queue, &["bounded(4294967296)"], "to 4294967295"),
        (Key::Reject, &["caller_run"], "did you mean `caller_runs`"),
        (Key::Reject, &["block(5)"], "`5s` or `5ms`"),
        (Key::Grow, &["eagre"], "did you mean `eager`"),
        (Key::KeepAlive, &["60"], "`60s` or `60ms`"),
        (Key::KeepAlive, &["5M", "1h 5M"], "minutes or months"),
        (Key::KeepAlive, &["-5s", "soon", "1,5s", "1m 30"], "a duration such as"),
        (Key::KeepAlive, &["18446744073709551615s 1000ms", "99999999999999999999s"], "too long"),
        (Key::KeepAlive, &["1 30s", "1h 5 30s", "1_ 5s", "1. 5s", "1\u{a0}000ms"], "no unit"),
        (Key::QueueTimeout, &["0", "0s", "0m 0ms"], "`none`"),
        (Key::Grow, &["atuo"], "did you mean `auto`"),
        (Key::MaxPerKey, &["0"], "`none` for no limit"),
        (Key::Rate, &["100"], "write `100/s` or `100/m`"),
        (Key::Rate, &["0/s", "0"], "set `paused`"),
        (Key::Rate, &["0.5/s"], "`1/2s`"),
        (Key::Rate, &["1.000/s"], "ambiguous"),
        (Key::Rate, &["4294967296/s"], "from 1 to 4294967295"),
        (Key::Rate, &["5/0s"], "the period is zero"),
        (Key::Rate, &["5/2"], "it needs a unit"),
        (Key::Rate, &["5/M"], "minutes or months"),
        (Key::Rate, &["fast", "5/", "/s", "5/x", "5 per second", "-1/s"], "a rate such as"),
        (Key::Timing, &["maybe"], "`true` or `false`"),
        (Key::StackSize, &["512", "0"], "at least `16KiB`"),
        (Key::StackSize, &["1 512KiB"], "no unit"),
        (Key::StackSize, &["184467440737095516159", "1.84467440737095516159M"], "too many digits"),
        (Key::ThreadName, &["", "a\0b", "a\nb", "a\u{202e}b", "a\u{2066}b"], "control characters"),
        (Key::ThreadName, &["\"'a'\""], "without quotes"),
        (Key::KeepAlive, &["1\u{a0}000ms"], r"`1\u{a0}000ms`"),
        (Key::ThreadName, &[&"x".repeat(257)], "256 bytes"),
    ];
    for &(key, texts, advice) in cases {
        assert_advised(key, texts, advice);
    }
}

#[test]
fn a_fraction_of_any_unit_loads_exactly_or_is_refused_for_the_true_reason() {
    assert_read_as("keep_alive", &["0.333h", "19.98m", "0.013875d"], "1198800ms");
    assert_read_as("keep_alive", &["1.0ns", "0.00000000100000000000000000000s"], "1ns");
    assert_read_as("keep_alive", &["20000000000000000ms"], "20000000000000s");
    assert_read_as("queue_timeout", &["0.0001h"], "360ms");
    assert_read_as("reject", &["block(0.0001d)"], "block(8640ms)");
    assert_advised(Key::KeepAlive, &["0.5ns", "0.3333333333s"], ": it is finer than a nanosecond");
    assert_advised(Key::KeepAlive, &[&format!("{}.5h", "9".repeat(50))], ": it is too long");
}

#[test]
fn springs_durations_are_understood() {
    assert_read_as("keep_alive", &["PT1M", "pt1m", "PT60S", "P0DT0H1M0.0S"], "60s");
    assert_read_as("keep_alive", &["P1DT12H", "PT36H"], "36h");
    assert_read_as("queue_timeout", &["PT0.5S", "PT0,5S"], "500ms");
    assert_read_as("reject", &["block(P2D)"], "block(2d)");
    assert_advised(Key::QueueTimeout, &["PT0S"], "`none`");
    assert_advised(Key::KeepAlive, &["P1M", "P1MT1S"], "months; write `PT5M`");
    let malformed = ["P", "PT", "P1DT", "P1H", "PT1", "PT1S1M", "PT1MS", "PT-1S", "PT1D", "pm"];
    assert_advised(Key::KeepAlive, &malformed, "a duration such as");
}

#[test]
fn a_stack_past_the_limit_is_refused_before_any_thread_starts() {
    assert_read_as("stack_size", &["64GB"], "64GiB");
    let too_large = ["512GB", "68719476737", "15EiB", "99999999999TiB"];
    assert_advised(Key::StackSize, &too_large, "at most `64GiB`");
    let checked = sources().toml("profile.prod.pools.io.stack_size = '512GB'").check(&program());
    assert_problems(checked, &[&["<toml>:1", "at most `64GiB`"]]);
}

#[test]
fn a_count_that_fails_only_on_this_machine_fails_at_load() {
    for (text, reason) in [("5000 * cpus", "40000 here"), ("4 / (cpus - 8)", "divides by zero")] {
        Key::Max.check(text).unwrap();
        assert_refused(sources().set("*", "max", text), &[reason]);
        assert_eq!(
            spec(&load(sources().set("io", "max", text).set("io", "max", 9)), "io").max(),
            9
        );
    }
}

#[test]
fn literal_sizes_are_compared_without_knowing_cpus() {
    assert!(check_core_and_max("8", "4").unwrap_err().to_string().contains("above `max` = 4"));
    for (core, max) in [("4", "4"), ("8", "cpus"), ("9 * cpus", "2")] {
        check_core_and_max(core, max).unwrap();
    }
}

#[test]
fn unset_keys_have_their_defaults() {
    let loaded = load(sources());
    let io = spec(&loaded, "io");
    assert_eq!((io.core(), io.max(), io.queue()), (8, 8, Queue::Bounded(1024)));
    assert_eq!((io.reject(), io.keep_alive()), (Reject::Abort, Duration::from_secs(60)));
    assert_eq!((io.core_timeout(), io.prestart(), io.timing()), (false, false, false));
    assert_eq!((io.queue_timeout(), io.stack_size(), io.thread_name()), (None, None, "io"));
    assert!(io.origin("max").unwrap().is_default());
    assert_eq!((io.get("colour"), io.origin("colour")), (None, None));
}

#[test]
fn a_key_that_is_set_reaches_its_accessor_and_makes_the_spec_differ() {
    let text = "pools.io = { prestart = true, queue_timeout = '2s', stack_size = '1MiB' }";
    let loaded = load(sources().toml(text));
    let io = spec(&loaded, "io");
    let expected = (true, Some(Duration::from_secs(2)), Some(1 << 20));
    assert_eq!((io.prestart(), io.queue_timeout(), io.stack_size()), expected);
    assert!(!io.origin("prestart").unwrap().is_default());
    assert_ne!(io, spec(&load(sources()), "io"));
}

fn built(name: &str, pairs: &[(&str, &str)]) -> Result<Settings, pooltask_config::ConfigError> {
    let entry = |&(key, text): &(&str, &str)| (key.to_owned(), text.to_owned(), Origin::caller());
    Settings::from_builder(name, pairs.iter().map(entry))
}

#[test]
fn a_builder_takes_any_label_and_its_last_call_for_a_key() {
    let settings = built("GET /images", &[("core", "9"), ("core", "2")]).unwrap();
    assert_eq!((settings.spec().core(), settings.spec().thread_name()), (2, "GET /images"));
}

#[test]
fn a_builder_refuses_a_label_that_is_blank_or_has_a_control_character() {
    for name in ["", " ", "a\nb"] {
        assert_problems(built(name, &[]), &[&["invalid pool name"]]);
    }
}

#[test]
fn a_builder_reports_all_its_mistakes_at_once() {
    let outcome = built("a\0", &[("core", "9"), ("max", "2"), ("grow", "fast")]);
    assert_problems(
        outcome,
        &[&["pool name `a\\u{0}`"], &["`fast`", "values.rs:"], &["above `max`"]],
    );
}

#[test]
fn an_error_reads_the_same_when_main_returns_it() {
    let error = built("io", &[("mxa", "2"), ("timing", "?")]).unwrap_err();
    assert!(error.to_string().starts_with("2 problems"));
    assert_eq!(format!("{error:?}"), error.to_string());
    let _: Box<dyn std::error::Error + Send + Sync> = error.into();
}

#[test]
fn a_problem_gives_its_place_and_its_message_apart() {
    let error = sources().toml(r#"pools.io.timing = '''\'"?'''"#).load(&program()).unwrap_err();
    let problem = (&error).into_iter().next().unwrap();
    assert_eq!(format!("{:?}", problem.origin()), "Some(<toml>:1)");
    assert_eq!(problem.message(), r#"invalid `timing` value `\'"?`: write `true` or `false`"#);
}

#[test]
fn a_rate_is_a_count_and_a_period_and_prints_in_its_shortest_form() {
    for (text, count, millis, printed) in [
        ("100/s", 100, 1_000, "100/s"),
        ("10 / 60s", 10, 60_000, "10/m"),
        ("2/hour", 2, 3_600_000, "2/h"),
        ("5/250ms", 5, 250, "5/250ms"),
        ("1_000/PT10S", 1_000, 10_000, "1000/10s"),
        ("cpus / 2 / s", 4, 1_000, "4/s"),
    ] {
        let loaded = load(sources().set("io", "rate", text));
        let rate = spec(&loaded, "io").rate().unwrap();
        assert_eq!((rate.count(), rate.period().as_millis()), (count, millis), "{text}");
        assert_eq!(rate.to_string(), printed);
    }
}

#[test]
fn a_pool_has_no_limits_inside_it_until_they_are_set() {
    let loaded = load(sources().env_from([("POOL_IO_PAUSED", "on"), ("POOL_IO_MAX_PER_KEY", "3")]));
    let limits = |name| {
        let spec = spec(&loaded, name);
        (spec.paused(), spec.max_per_key(), spec.rate())
    };
    assert_eq!(["io", "image_resize"].map(limits), [(true, Some(3), None), (false, None, None)]);
}
