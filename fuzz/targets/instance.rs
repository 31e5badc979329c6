//! Instances and fixed keys. An input is `KEY=VALUE`, a line break, and then an instance's name.

#![no_main]

use pooltask_config::{Calls, Declared, Key};
use pooltask_fuzz::{assert_printable, assert_readable, pool, sources};

libfuzzer_sys::fuzz_target!(|input: &str| {
    let Some((setting, name)) = input.split_once('\n') else { return };
    let Some((key, text)) = setting.split_once('=') else { return };
    let fixed = [Key::Max, Key::Core, Key::Grow, Key::Nice][input.len() % 4];
    let attributes = vec![("core", "2"), ("queue", "bounded(9)")];
    let declared = [Declared { attributes, fixed: vec![fixed.name()], ..pool("app", "store") }];
    let (table, calls) = (format!("store/{name}"), Calls::default());
    let plain = sources().load(&declared).unwrap().instance(0, name, &calls).unwrap();
    assert_eq!(plain.name(), table);

    for target in [&*table, "store", "*"] {
        let loaded = sources().set(target, key, text).load(&declared);
        let (loaded, made) = match loaded.and_then(|it| Ok((it.instance(0, name, &calls)?, it))) {
            Ok((made, loaded)) => (loaded, made),
            Err(error) => {
                assert_readable(&error);
                continue;
            }
        };
        assert_eq!(made.spec().get(fixed.name()), plain.spec().get(fixed.name()));
        if let Ok((reloaded, changes)) = loaded.rebase(&plain) {
            assert_eq!(reloaded.spec(), made.spec());
            assert_printable(changes);
        }
        if target == table {
            let other = loaded.instance(0, &format!("{name} "), &calls).unwrap();
            assert_eq!(other.spec().origin(key), plain.spec().origin(key));
        }

        let all = || loaded.pools().iter().chain([&made]);
        let template = loaded.template(all());
        let again = sources().toml(&template).load(&declared).unwrap();
        assert_eq!(again.instance(0, name, &calls).unwrap().spec(), made.spec(), "{template}");
        assert_printable(template);
        assert_printable(loaded.explain(all()));
    }
});
