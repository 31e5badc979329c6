//! figment's `Env`. These tests set variables, so they have a process to themselves.

#![expect(clippy::result_large_err, reason = "`Jail` chooses the error type")]

use figment::providers::Env;
use figment::{Figment, Jail};
use pooltask_config::{Declared, Sources, TomlFile};

#[test]
fn env_split_on_double_underscores_overrides_a_file() {
    Jail::expect_with(|jail| {
        jail.create_file("app.toml", "[pools.image_resize]\ncore = 2\nmax = 3")?;
        jail.set_env("APP_PORT", 80);
        jail.set_env("APP_POOLS__IMAGE_RESIZE__MAX", "2 * cpus");
        jail.set_env("APP_POOLS__IMAGE_RESIZE__KEEP_ALIVE", "5s");
        jail.set_env("APP_POOLS__IMAGE_RESIZE__TIMING", true);
        let env = Env::prefixed("APP_").split("__");
        let figment = Figment::from(TomlFile::read("app.toml")).merge(env);

        let declared = Declared { name: "image_resize", ..Declared::default() };
        let loaded = Sources::new().cpus(8).merge(figment).load(&[declared]).unwrap();
        let spec = loaded.pools()[0].spec();
        assert_eq!((spec.core(), spec.max()), (2, 16));
        assert_eq!((spec.keep_alive().as_secs(), spec.timing()), (5, true));
        assert_eq!(
            ["core", "max"].map(|key| spec.origin(key).unwrap().to_string()),
            ["app.toml:2", "pools.image_resize.max in `APP_` environment variable(s)"]
        );
        Ok(())
    });
}

#[test]
fn a_count_with_a_point_is_refused_though_env_has_made_a_number_of_it() {
    Jail::expect_with(|jail| {
        jail.set_env("APP_POOLS__IO__MAX", "1.000");
        let sources = Sources::new().merge(Figment::from(Env::prefixed("APP_").split("__")));
        let error = sources.load(&[Declared { name: "io", ..Declared::default() }]).unwrap_err();
        let message = error.to_string();
        assert!(message.starts_with("pools.io.max in `APP_`"), "{message}");
        assert!(message.contains("ambiguous"), "{message}");
        Ok(())
    });
}
