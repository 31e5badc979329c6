//! figment's `Env`. This test sets variables, so it has a process to itself.

use figment::providers::Env;
use figment::{Figment, Jail};
use pooltask_config::{Declared, Sources, TomlFile};

#[test]
#[expect(clippy::result_large_err, reason = "`Jail` chooses the error type")]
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
