//! The ways to write `#[pool(...)]`.

use pooltask::Pool;

use crate::listed;

#[test]
fn no_attribute_and_an_empty_one_set_nothing() {
    #[derive(Pool)]
    struct Absent;
    #[derive(Pool)]
    #[pool]
    struct Bare;
    #[derive(Pool)]
    #[pool()]
    struct Empty;

    for name in ["absent", "bare", "empty"] {
        assert_eq!(listed(name).settings(), []);
    }
}

#[test]
fn every_setting_is_kept_as_text_in_the_order_written() {
    #[derive(Pool)]
    #[pool(max = "4 * cpus", core = 4, queue = "bounded(100)", reject = "block(2s)")]
    #[pool(grow = "eager", keep_alive = "90s", core_timeout = true, prestart = false)]
    #[cfg_attr(test, pool(queue_timeout = "none", timing = true))]
    #[pool(stack_size = "512KiB", thread_name = "Full")]
    #[pool(run_timeout = "5s", max_weight = "64MiB", nice = -5, affinity = "0-3,8")]
    struct Full;

    let expected = [
        ("max", "4 * cpus"),
        ("core", "4"),
        ("queue", "bounded(100)"),
        ("reject", "block(2s)"),
        ("grow", "eager"),
        ("keep_alive", "90s"),
        ("core_timeout", "true"),
        ("prestart", "false"),
        ("queue_timeout", "none"),
        ("timing", "true"),
        ("stack_size", "512KiB"),
        ("thread_name", "Full"),
        ("run_timeout", "5s"),
        ("max_weight", "64MiB"),
        ("nice", "-5"),
        ("affinity", "0-3,8"),
    ];
    assert_eq!(listed("full").settings(), expected);
}

#[test]
fn keys_and_names_have_one_spelling_however_they_are_typed() {
    #[derive(Pool)]
    #[pool(Name = "Typed-Freely", CORE = 1, keep-alive = "1s", coreTimeout = true)]
    struct Spelled;

    let expected = [("core", "1"), ("keep_alive", "1s"), ("core_timeout", "true")];
    assert_eq!(listed("typed_freely").settings(), expected);
}

#[test]
fn integers_may_be_written_as_in_rust() {
    #[derive(Pool)]
    #[pool(core = 0x10, max = 1_000_usize)]
    struct Integers;

    assert_eq!(listed("integers").settings(), [("core", "16"), ("max", "1000")]);
}

#[test]
fn core_may_pass_max_when_either_depends_on_the_machine() {
    #[derive(Pool)]
    #[pool(core = "64 * cpus", max = 2)]
    struct Capped;
    #[derive(Pool)]
    #[pool(core = 4096, max = "cpus")]
    struct Floored;

    assert_eq!(listed("capped").settings(), [("core", "64 * cpus"), ("max", "2")]);
    assert_eq!(listed("floored").settings(), [("core", "4096"), ("max", "cpus")]);
}

#[test]
fn a_macro_may_supply_any_part() {
    macro_rules! declare {
        ($doc:expr, $name:literal, $key:ident, $value:expr, $entry:meta, $library:path) => {
            #[doc = $doc]
            #[derive(Pool)]
            #[pool(name = $name, $key = $value, $entry, crate = $library)]
            struct Generated;
        };
    }
    declare!(" Made by a macro.", "from_macro", core, 3, max = 5, pooltask);

    assert_eq!(listed("from_macro").settings(), [("core", "3"), ("max", "5")]);
    assert_eq!(listed("from_macro").doc(), "Made by a macro.");
}

#[test]
fn crate_names_a_reexport_with_or_without_quotes() {
    mod facade {
        pub use pooltask as workers;
    }
    #[derive(Pool)]
    #[pool(crate = facade::workers)]
    struct Reexported;
    #[derive(Pool)]
    #[pool(crate = "facade::workers")]
    struct QuotedPath;

    assert_eq!(listed("reexported").settings(), []);
    assert_eq!(listed("quoted_path").settings(), []);
}

#[test]
fn fixed_lists_keys_under_any_spelling_and_is_no_setting() {
    #[derive(Pool)]
    #[pool(fixed(max, Queue-Timeout,), core = 1)]
    struct Depended;

    assert_eq!(listed("depended").fixed(), ["max", "queue_timeout"]);
    assert_eq!(listed("depended").settings(), [("core", "1")]);
}
