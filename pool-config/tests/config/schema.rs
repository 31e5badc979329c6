//! The schema, which must accept what loads and refuse what does not.

use pooltask_config::Declared;
use serde_json::Value;

use crate::fixtures::{load, pool, program, sources};

/// Whether the schema for some pools accepts some TOML.
pub(crate) fn validator(declared: &[Declared]) -> impl Fn(&str) -> bool + use<> {
    let (mut compiler, mut schemas) = (boon::Compiler::new(), boon::Schemas::new());
    let schema = serde_json::from_str(&sources().load(declared).unwrap().schema()).unwrap();
    compiler.add_resource("urn:pools", schema).unwrap();
    let index = compiler.compile("urn:pools", &mut schemas).unwrap();
    move |text| schemas.validate(&toml::from_str::<Value>(text).unwrap(), index).is_ok()
}

#[track_caller]
pub(crate) fn assert_agree(
    declared: &[Declared],
    good: &[impl AsRef<str>],
    bad: &[impl AsRef<str>],
) {
    let accepts = validator(declared);
    let good = good.iter().map(|text| (text.as_ref(), true));
    for (text, valid) in good.chain(bad.iter().map(|text| (text.as_ref(), false))) {
        let loads = sources().toml(text).load(declared).is_ok();
        assert_eq!((accepts(text), loads), (valid, valid), "{text}");
    }
}

#[test]
fn the_schema_and_the_loader_agree() {
    let good = [
        "",
        "pools.'*' = { timing = true, stack_size = '512KiB', queue_timeout = 'none' }",
        "pools.io = { core = 0, max = 'min(2 * cpus, 64)', queue = 'priority(cpus)' }",
        "profile.prod.pools.io = { reject = 'block(1m 30s)', keep_alive = '1.5s' }",
        "pools.other = { optional = true, max = 2 }",
    ];
    let bad = [
        "pool.io.max = 2",
        "pools.other.max = 2",
        "pools.other = { optional = false }",
        "pools.other = { optional = true, mxa = 2 }",
        "pools.io.mxa = 2",
        "pools.io.max = 0",
        "pools.io.max = 'lots'",
        "pools.io.core = 32769",
        "pools.io.queue = 100",
        "pools.io.reject = 'drop'",
        "pools.io.keep_alive = '60'",
        "pools.io.stack_size = 512",
        "profile.prod.io.max = 2",
        "profile.prod.pools.io.grow = 'fast'",
    ];
    assert_agree(&program(), &good, &bad);
}

#[test]
fn the_schema_takes_every_spelling_of_a_name_that_loads() {
    let declared = [
        pool("io", &[]),
        pool("größe", &[]),
        Declared { module_path: "app::a", ..pool("twin", &[]) },
        Declared { module_path: "app::b", ..pool("twin", &[]) },
    ];
    let good = [
        "pools.io.keep-alive = '1s'",
        "pools.io.KeepAlive = '1s'",
        "POOLS.IO.KEEPALIVE = '1s'",
        "Profile.prod.Pools.'app::io'.max = 9",
        "pools.'GRÖSSE'.max = 9",
        "pools.'App::A::Twin'.max = 9",
        "pools.other.Optional = 'yes'",
    ];
    let bad = [
        "pools.io.keep-alive = 60",
        "pools.'app::io'.mxa = 9",
        "pools.'web::io'.max = 9",
        "pools.twin.max = 9",
        "pools.other.Optional = 'no'",
    ];
    assert_agree(&declared, &good, &bad);
}

#[test]
fn the_schema_takes_the_manuals_values_and_refuses_its_mistakes() {
    // Each key, its good values and its bad ones.
    let cases = [
        ("core", "0; '0'; 1_000; '1_000'; '32768'; 'CPUS'; '(4)'", "-1; 1.5; '1.5'; '32769'"),
        ("max", "'2 * cpus + 1'; 'Min(0.75 * cpus, 32)'", "'0'; '1.000'; '2 cpus'; 'cpus *'"),
        ("queue", "'Bounded(4 * cpus)'; 'hand-off'; 'PRIORITY(Unbounded)'", "'bounded'; '100'"),
        ("queue", "'bounded(4_294_967_295)'", "'bounded(4294967296)'; 'bounded()'"),
        ("reject", "'CallerRuns'; 'discard-oldest'; 'Block(PT1S)'", "'block(5)'; 'block(5M)'"),
        ("grow", "'QueueFirst'; 'EAGER'", "'queue'"),
        ("keep_alive", "0; '0'; '250MS'; '1m 30s'; '2 hours'; '0.333h'", "60; '5M'; '1 30s'; '5x'"),
        ("keep_alive", "'PT1M30S'; 'p1d'; 'P1DT0,5S'", "'P1M'; 'PT'; 'PT1S1M'"),
        ("prestart", "'yes'; 'On'; 1; '1'; 0; 'FALSE'", "2; 'maybe'"),
        ("queue_timeout", "'None'; '0.5s'; '10s'", "0; '0'; '0s'; '0m 0ms'; 'PT0S'"),
        ("stack_size", "'16KiB'; '512k'; '8MB'; '0.5 mib'; 65536", "'1KiB'; '15.9k'; '0M'; '512'"),
        ("stack_size", "'Default'; '16384'; '64GB'; '65536m'", "'512GB'; '65537m'; '1T'"),
        ("run_timeout", "'None'; '0.5s'; 'PT1M'", "0; '0s'; 30"),
        ("max_weight", "'none'; 1; '1_000'; '256MiB'; '1.5 gb'", "0; '0'; '0MiB'; -1; 'heavy'"),
        ("max_per_key", "'none'; 1; '100'; '2 * cpus'", "0; '0'; -1; 4294967296; 'many'"),
        ("rate", "'none'; '100/s'; '10 / m'; '5/250ms'; 'cpus / 2/Hour'; '1/PT10S'", "100; '0/s'"),
        ("rate", "'1_000/1m 30s'; '10/0.5s'", "'5/0s'; '5/0'; '5/'; '/s'; '5/M'; '0.5/s'; '5/2'"),
        ("paused", "true; 'off'", "'later'"),
        ("nice", "'none'; -20; 19; '-20'; '+5'; '0'", "-21; 20; '20'; '-21'; '1_0'; 1.5; 'low'"),
        ("affinity", "'none'; 0; '1023'; '0-3,8'; '0 - 3, 8'", "1024; '0-1024'; ''; '0,'; [0, 1]"),
        ("thread_name", "'画像'; 7; 1.5; true", r#"''; ' '; "a\nb"; ['a']"#),
    ];
    let (mut good, mut bad) = (Vec::new(), Vec::new());
    for (key, good_values, bad_values) in cases {
        let line = |value| format!("pools.io.{key} = {value}");
        good.extend(good_values.split("; ").map(line));
        bad.extend(bad_values.split("; ").map(line));
    }
    assert_agree(&program(), &good, &bad);
}

#[test]
fn the_schema_puts_a_quoted_numbers_limits_where_the_loader_does() {
    let accepts = validator(&program());
    for (key, unit, limit) in
        [("max", "", 32_768), ("stack_size", "k", 16), ("stack_size", "M", 65_536)]
    {
        let steps = [0, 1, 9, 10, 100, 1_000, 10_000, 100_000];
        for number in steps.into_iter().flat_map(|step| [limit - step, limit + step]) {
            let text = format!("pools.io.{key} = '{number}{unit}'");
            assert_eq!(accepts(&text), sources().toml(&text).load(&program()).is_ok(), "{text}");
        }
    }
}

/// `boon` takes `1.000` for an integer under any draft, so this holds what Taplo goes by.
#[test]
fn the_schema_is_of_the_draft_in_which_a_decimal_is_no_integer() {
    let schema: Value = serde_json::from_str(&load(sources()).schema()).unwrap();
    assert_eq!(schema["$schema"], "http://json-schema.org/draft-04/schema#");
    assert!(!validator(&program())("pools.io.max = 2.5"));
}
