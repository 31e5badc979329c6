//! The matcher of variables' names. An input is `VARIABLE=POOL,POOL,...`: one variable's name, and
//! the program's pools as `name` or `module::name`.

#![no_main]

use pooltask_config::{ConfigError, Declared, Key, Loaded, check_pool_name};
use pooltask_fuzz::{assert_printable, assert_readable, assert_round_trips, limits, pool, sources};

const MAX_POOLS: usize = 4;

libfuzzer_sys::fuzz_target!(|input: &str| {
    let Some((variable, names)) = input.split_once('=') else { return };
    let Some(declared) = names.split(',').take(MAX_POOLS).map(declare).collect::<Option<Vec<_>>>()
    else {
        return;
    };
    let load = |name: &str, value: &str| sources().env_from([(name, value)]).load(&declared);

    // The variable that the listing shows for a key reaches that key of that pool, and no other.
    let plain = sources().load(&declared).unwrap();
    let (key, value) = [(Key::Max, "3"), (Key::CoreTimeout, "on")][input.len() % 2];
    for (position, pool) in plain.pools().iter().enumerate() {
        assert_eq!(plain.position(pool.name()), Some(position), "{}", pool.name());
        let loaded = load(&plain.variable(pool.name(), key), value).unwrap();
        assert_eq!(configured(&loaded), [(position, key)]);
    }

    match load(variable, "1") {
        Ok(loaded) => {
            let limits_a_type = limits(&loaded).iter().any(|task| task.has_own_keys());
            let sets = !configured(&loaded).is_empty() || limits_a_type || loaded.cpus().value == 1;
            let ignored = !loaded.ignored_variables().is_empty();
            // A mark or an indent before the prefix is skipped.
            let marks = ['\u{ad}', '\u{200b}', '\u{2060}', '\u{feff}'];
            let variable =
                variable.trim_start_matches(|c: char| c.is_whitespace() || marks.contains(&c));
            let has_prefix = ["POOL_", "POOL-"].iter().any(|prefix| {
                variable.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix))
            });
            assert_eq!(u8::from(sets) + u8::from(ignored), u8::from(has_prefix));
            assert_printable(loaded.explain(loaded.pools()));
            if sets {
                assert_round_trips(&loaded, &declared);
            }
        }
        Err(error) => {
            assert_readable(&error);
            if let Some(meant) = suggestion(&error) {
                match load(meant, "1") {
                    Ok(loaded) => assert!(loaded.ignored_variables().is_empty(), "{error}"),
                    Err(again) => assert_eq!(suggestion(&again), None, "{error}"),
                }
            }
        }
    }
});

/// A pool that a derive could declare. Its text leaks, because a declaration's is `'static`.
fn declare(path: &str) -> Option<Declared> {
    let (module, name) = path.rsplit_once("::").unwrap_or(("app", path));
    let is_identifier = |word: &str| {
        word.starts_with(|c: char| c.is_alphabetic() || c == '_')
            && !word.contains('-')
            && check_pool_name(word).is_ok()
    };
    (module.split("::").all(is_identifier) && check_pool_name(name).is_ok())
        .then(|| pool(module.to_owned().leak(), name.to_owned().leak()))
}

/// The pools and keys that something has set.
fn configured(loaded: &Loaded) -> Vec<(usize, Key)> {
    let all =
        (0..loaded.pools().len()).flat_map(|pool| Key::ALL.iter().map(move |&key| (pool, key)));
    all.filter(|&(pool, key)| !loaded.pools()[pool].spec().origin(key.name()).unwrap().is_default())
        .collect()
}

/// The variable that an error suggests, unless it is cut short or escaped.
fn suggestion(error: &ConfigError) -> Option<&str> {
    let message = error.iter().next()?.message();
    let name = message.strip_prefix("unknown variable; did you mean `")?.strip_suffix("`?")?;
    (!name.contains(['.', '\\'])).then_some(name)
}
