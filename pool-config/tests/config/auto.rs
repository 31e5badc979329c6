//! The settings of a pool that sizes itself.

use pooltask_config::{Declared, Grow, Origin, Settings};

use crate::fixtures::{assert_problems, assert_refused, load, pool, sizes, sources, spec, specs};
use crate::generated::uncommented;

#[test]
fn an_unset_core_is_one() {
    let loaded = load(sources().toml("pools.io = { grow = 'auto', max = 256 }"));
    assert_eq!((spec(&loaded, "io").grow(), sizes(spec(&loaded, "io"))), (Grow::Auto, (1, 256)));
    assert_eq!(loaded.pools()[1].explain().keys[0].note.as_deref(), Some("from grow = auto"));
    let template = uncommented(&loaded.template(loaded.pools()));
    assert_eq!(specs(&load(sources().toml(template))), specs(&loaded));

    let declared = load(sources().set("image_resize", "grow", "auto"));
    assert_eq!(sizes(spec(&declared, "image_resize")), (4, 16));
}

#[test]
fn no_max_in_any_layer_is_an_error_at_grow() {
    assert_refused(
        sources().toml("[pools.io]\ncore = 4\ngrow = 'auto'"),
        &["<toml>:3", "no `max`"],
    );
    let built = Settings::from_builder("io", [("grow".into(), "auto".into(), Origin::caller())]);
    assert_problems(built, &[&["auto.rs:", "no `max`"]]);
    let live = load(sources()).pools()[1].reconfigured([("grow", "auto")], Origin::named("admin"));
    assert_problems(live, &[&["admin: ", "no `max`"]]);
    let fixed = Declared { fixed: vec!["max"], ..pool("io", &[("grow", "auto")]) };
    assert_problems(sources().load(&[fixed]), &[&["no `max`"]]);
}

#[test]
fn max_may_come_from_any_layer() {
    let declared = [Declared { fixed: vec!["reject"], ..pool("io", &[("grow", "auto")]) }];
    for sources in [sources().toml("pools.'*'.max = 9"), sources().env_from([("POOL_IO_MAX", "9")])]
    {
        assert_eq!(sizes(spec(&sources.load(&declared).unwrap(), "io")), (1, 9));
    }
}

#[test]
fn a_refused_max_is_not_also_a_missing_one() {
    assert_refused(sources().toml("pools.io = { grow = 'auto', max = 'lots' }"), &["`lots`"]);
}

#[test]
fn grow_changes_live_in_either_direction() {
    let loaded = load(sources().set("io", "max", 64));
    let (auto, changes) =
        loaded.pools()[1].reconfigured([("grow", "auto")], Origin::named("admin")).unwrap();
    assert_eq!(changes.to_string(), "io: core 8 -> 1 (default)\nio: grow eager -> auto (admin)");
    assert_eq!(auto.reset().unwrap().0.spec(), spec(&loaded, "io"));
}
