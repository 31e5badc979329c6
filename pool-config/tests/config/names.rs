//! Spellings, and pools that share a name.

use pooltask_config::{Declared, Key, Loaded, Settings, check_pool_name, nearest, snake_case};

use crate::fixtures::{assert_problems, load, pool, sources, task_type};

fn declared_in(module_path: &'static str, line: u32) -> Declared {
    Declared { module_path, line, ..pool("io", &[]) }
}

fn listed(loaded: &Loaded) -> Vec<(&str, usize)> {
    let maxima = loaded.pools().iter().map(|pool| pool.spec().max());
    loaded.pools().iter().map(Settings::name).zip(maxima).collect()
}

#[test]
fn type_names_become_snake_case() {
    for (name, snake) in [
        ("Thumbnail", "thumbnail"),
        ("HTTPFetch", "http_fetch"),
        ("FetchHTTP", "fetch_http"),
        ("S3Upload", "s3_upload"),
        ("Sha256", "sha256"),
        ("EC2", "ec2"),
        ("KEEP_ALIVE", "keep_alive"),
        ("_Image--resize", "image_resize"),
        ("GrößeÄndern", "größe_ändern"),
    ] {
        assert_eq!(snake_case(name), snake);
    }
}

#[test]
fn keys_and_pools_are_found_under_any_spelling() {
    for text in ["keep_alive", "keep-alive", "KeepAlive", "keepAlive", "KEEPALIVE"] {
        assert_eq!(Key::parse(text), Ok(Key::KeepAlive));
    }
    let loaded = load(sources());
    for name in ["image_resize", "ImageResize", "IMAGERESIZE", "image-resize", "app::image_resize"]
    {
        assert_eq!(loaded.position(name), Some(0), "{name}");
    }
    assert_eq!(loaded.position("image"), None);
}

#[test]
fn an_unknown_key_suggests_the_one_that_was_meant() {
    for (text, advice) in [
        ("keep_alvie", "did you mean `keep_alive`?"),
        ("maximumPoolSize", "did you mean `max`?"),
        ("corePoolSize", "did you mean `core`?"),
        ("queue-capacity", "did you mean `queue`?"),
        ("rejectionPolicy", "did you mean `reject`?"),
        ("keep-alive-seconds", "did you mean `keep_alive`?"),
        ("allowCoreThreadTimeOut", "did you mean `core_timeout`?"),
        ("thread-name-prefix", "did you mean `thread_name`?"),
        ("colour", "write one of `core`, `max`"),
    ] {
        assert!(Key::parse(text).unwrap_err().to_string().contains(advice), "{text}");
    }
}

#[test]
fn a_longer_word_may_have_more_slips() {
    for (typed, name, is_near) in [
        ("a", "b", false),
        ("ab", "ax", true),
        ("abcde", "abcxx", false),
        ("abcdef", "abcdxx", true),
        ("abcdefghi", "abcdefxxx", true),
        ("abcdefghijkl", "abcdefghxxxx", false),
    ] {
        assert_eq!(nearest(typed, [name]).is_some(), is_near, "{typed}");
    }
}

#[test]
fn a_name_that_is_near_to_none_gets_the_first_sixteen_choices() {
    for (count, advice) in [
        (0, "none is defined"),
        (1, "there is only `p00`"),
        (2, "write one of `p00`, `p01`"),
        (16, "`p14`, `p15`"),
        (17, "`p14`, `p15`, ..."),
    ] {
        let text = String::from_iter((0..count).map(|n| format!("[profile.p{n:02}]\n")));
        let error = sources().toml(text).profile("other").load(&[]).unwrap_err();
        assert!(error.to_string().ends_with(advice), "{error}");
    }
    let outcome = sources().toml("[pools.other]").load(&[pool("io", &[])]);
    assert_problems(outcome, &[&["there is only `io`"]]);
}

#[test]
fn a_declared_name_must_fit_a_file_and_a_variable() {
    for name in ["io", "image-resize", "größe", "s3", &"x".repeat(128)] {
        check_pool_name(name).unwrap();
    }
    for name in ["", "_", "*", "a b", "a.b", "a::b", &"x".repeat(129)] {
        check_pool_name(name).unwrap_err();
    }
}

#[test]
fn namesakes_are_listed_and_configured_under_their_modules() {
    let declared = [declared_in("app::mail", 1), declared_in("store", 1)];
    let sources = sources().toml("pools.'app::mail::io'.max = 9");
    for variable in ["POOL_STORE__IO_MAX", "POOL_STORE_IO_MAX"] {
        let loaded = sources.clone().env_from([(variable, "10")]).load(&declared).unwrap();
        assert_eq!(listed(&loaded), [("app::mail::io", 9), ("store::io", 10)]);
        assert_eq!(loaded.position("io"), None);
    }
}

#[test]
fn the_bare_name_of_namesakes_is_an_error_that_shows_both_spellings() {
    let declared = [declared_in("app", 1), declared_in("store", 1)];
    let sources = sources().toml("[pools.io]\noptional = true").env_from([("POOL_IO_MAX", "2")]);
    assert_problems(
        sources.load(&declared),
        &[&["`app::io`", "`store::io`"], &["POOL_APP__IO_MAX or POOL_STORE__IO_MAX"]],
    );
}

#[test]
fn namesakes_in_one_module_are_numbered_in_source_order() {
    let declared = [declared_in("app", 90), declared_in("app", 20)];
    let loaded = sources().env_from([("POOL_APP__IO__2_MAX", "9")]).load(&declared).unwrap();
    assert_eq!(listed(&loaded), [("app::io::2", 9), ("app::io::1", 8)]);
}

#[test]
fn names_that_differ_only_in_where_words_end_stay_apart() {
    let declared = [pool("ab_c", &[]), pool("a_bc", &[])];
    let variables = sources().env_from([("POOL_A_BC_MAX", "9")]).set("AbC", "max", 10);
    assert_eq!(listed(&variables.load(&declared).unwrap()), [("ab_c", 10), ("a_bc", 9)]);
    assert_problems(sources().set("ABC", "max", 9).load(&declared), &[&["several pools"]]);
}

#[test]
fn one_explicit_name_twice_in_a_crate_points_to_on() {
    let named = |module, line| Declared { explicit_name: true, ..declared_in(module, line) };
    for second in [named("app::a", 9), Declared { file: "src/b.rs", ..named("app::b", 9) }] {
        let outcome = sources().load(&[named("app::a", 3), second]);
        assert_problems(outcome, &[&[".rs:9", "src/main.rs:3", "on ="]]);
    }
    let other_version = Declared { file: "app-2.0/src/lib.rs", ..named("app", 3) };
    let loaded = sources().load(&[named("app", 3), named("store", 3), other_version]).unwrap();
    assert_eq!(loaded.pools().len(), 3);
}

#[test]
fn each_pool_has_a_variable_of_its_own_however_its_letters_capitalize() {
    for names in [["größe", "grösse"], ["ı", "i"], ["ẞ", "io"], ["ß_a", "s_sa"], ["ªb", "ª_b"]]
    {
        let declared = names.map(|name| pool(name, &[]));
        let plain = sources().load(&declared).unwrap();
        let variables = plain.pools().iter().map(|pool| plain.variable(pool.name(), Key::Max));
        let loaded = sources().env_from(variables.zip(["9", "10"])).load(&declared).unwrap();
        let maxima = Vec::from_iter(listed(&loaded).into_iter().map(|(_, max)| max));
        assert_eq!(maxima, [9, 10], "{names:?}");
    }
}

#[test]
fn a_program_without_declarations_says_why_that_may_be() {
    assert_problems(sources().toml("[pools.io]").load(&[]), &[&["use dependency as _;"]]);
}

#[test]
fn a_table_named_for_a_task_type_is_pointed_to_its_pool() {
    let io = Declared { task_types: vec![task_type("app", "SendMail", &[])], ..pool("io", &[]) };
    let outcome = sources().toml("pools.send_mail.max = 2").load(&[io]);
    assert_problems(outcome, &[&["unknown pool `send_mail`", "runs on the pool `io`"]]);
}

#[test]
fn a_guess_at_the_table_for_every_pool_is_pointed_to_it() {
    for text in ["[pools.*]", "[profile.dev.pools.*]", "[pools.default]", "[pools.all]"] {
        assert_problems(sources().toml(text).load(&[pool("io", &[])]), &[&["<toml>:1", r#""*""#]]);
    }
}
