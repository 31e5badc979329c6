//! Promises that hold for any input, tried on seeded random ones.

use std::time::Duration;

use fastrand::Rng;
use pooltask_config::{Key, Origin, Queue, Reject, duration_text};

use crate::fixtures::{load, pool, program, sources, spec, specs};
use crate::generated::uncommented;
use crate::schema::validator;

fn seeds(count: u64) -> impl Iterator<Item = Rng> {
    (0..count).map(Rng::with_seed)
}

fn duration(rng: &mut Rng) -> Duration {
    match rng.u8(..5) {
        0 => rng.choice([Duration::ZERO, Duration::MAX]).unwrap(),
        1 => Duration::from_secs(rng.u64(..100) * rng.choice([1, 60, 3_600, 86_400]).unwrap()),
        2 => Duration::from_micros(rng.u64(..5_000) * rng.choice([1, 1_000]).unwrap()),
        _ => Duration::new(rng.u64(..) >> rng.u8(..64), rng.u32(..1_000_000_000)),
    }
}

fn queue(rng: &mut Rng) -> Queue {
    let bound = rng.u32(1..) as usize;
    let unsized_kinds = [Queue::Unbounded, Queue::Handoff, Queue::PriorityUnbounded];
    rng.choice([&unsized_kinds[..], &[Queue::Bounded(bound), Queue::Priority(bound)]].concat())
        .unwrap()
}

fn reject(rng: &mut Rng) -> Reject {
    use Reject::{Abort, Block, BlockFor, CallerRuns, Discard, DiscardOldest};
    let timed = BlockFor(duration(rng));
    rng.choice([Abort, CallerRuns, Discard, DiscardOldest, Block, timed]).unwrap()
}

fn text(key: Key, rng: &mut Rng) -> String {
    match key {
        Key::Core => rng.choice(["0", "1", "3", "cpus", "4 * cpus"]).unwrap().to_owned(),
        Key::Max => rng.choice(["3", "9", "cpus / 8", "64"]).unwrap().to_owned(),
        Key::Queue => queue(rng).to_string(),
        Key::Reject => reject(rng).to_string(),
        Key::Grow => rng.choice(["eager", "queue_first"]).unwrap().to_owned(),
        Key::KeepAlive => duration_text(duration(rng)),
        Key::QueueTimeout | Key::RunTimeout => {
            duration_text(duration(rng).max(Duration::from_nanos(1)))
        }
        Key::StackSize => (rng.usize(1 << 14..1 << 16) << rng.u8(..15)).to_string(),
        Key::MaxWeight => (rng.u64(..) >> rng.u8(..64) << rng.u8(..40)).max(1).to_string(),
        Key::MaxPerKey => rng.u32(1..).to_string(),
        Key::Rate => {
            let period = duration(rng).max(Duration::from_nanos(1));
            format!("{}/{}", (rng.u32(..) >> rng.u8(..32)).max(1), duration_text(period))
        }
        Key::Nice => rng.i32(-20..20).to_string(),
        Key::Affinity => format!("{},{}-{}", rng.u16(..1024), rng.u8(..9), rng.u8(8..)),
        Key::ThreadName => rng.choice(["w", "007", "true", "'é\"", "a\\b"]).unwrap().to_owned(),
        _ => rng.bool().to_string(),
    }
}

#[test]
fn typed_values_parse_back_from_what_they_print() {
    for mut rng in seeds(1_000) {
        let (queue, reject, idle) = (queue(&mut rng), reject(&mut rng), duration(&mut rng));
        let sources = sources().set("io", "queue", queue).set("io", "reject", reject);
        let loaded = load(sources.set("io", "keep_alive", duration_text(idle)));
        let io = spec(&loaded, "io");
        assert_eq!((io.queue(), io.reject(), io.keep_alive()), (queue, reject, idle));
    }
}

#[test]
fn any_configuration_survives_printing_and_the_template() {
    let schema_accepts = validator(&program());
    for mut rng in seeds(200) {
        let mut configured = sources();
        for _ in 0..rng.usize(..12) {
            let name = rng.choice(["io", "image_resize", "*"]).unwrap();
            let key = *rng.choice(Key::ALL).unwrap();
            configured = configured.set(name, key.name(), text(key, &mut rng));
        }
        let loaded = load(configured);
        for pool in loaded.pools() {
            let printed =
                Key::ALL.iter().map(|&key| (key.name(), pool.spec().get(key.name()).unwrap()));
            assert!(pool.reconfigured(printed, Origin::caller()).unwrap().1.is_empty());
        }
        let template = loaded.template(loaded.pools());
        for text in [uncommented(&template), template] {
            assert_eq!(specs(&load(sources().toml(&text))), specs(&loaded), "{text}");
            assert!(schema_accepts(&text), "{text}");
        }
    }
}

#[test]
fn the_strongest_layer_wins_and_the_rest_are_listed_in_order() {
    const TABLES: [&str; 4] =
        ["pools.'*'", "pools.io", "profile.p.pools.'*'", "profile.p.pools.io"];
    // Each layer sets `core` to its own rank. Eight of them are the tables of two files.
    for present in 1_u32..1 << 12 {
        let has = |rank: usize| present & (1 << rank) != 0;
        let mut sources =
            sources().toml("[profile.p]\n[profile.q.pools.io]\ncore = 99").profile("p");
        for first in [1, 5] {
            let tables = (first..).zip(TABLES).filter(|&(rank, _)| has(rank));
            let mut lines: Vec<_> =
                tables.map(|(rank, table)| format!("{table}.core = {rank}")).collect();
            Rng::with_seed(present.into()).shuffle(&mut lines);
            sources = sources.toml(lines.join("\n"));
        }
        sources = sources.env_from(has(9).then_some(("POOL_IO_CORE", "9")));
        if has(10) {
            sources = sources.set("io", "core", 10);
        }
        let declared = pool("io", if has(0) { &[("core", "0")] } else { &[] });
        let loaded = sources.load(&[declared]).unwrap();
        let live = has(11).then_some(("core", 11));
        let (settings, _) = loaded.pools()[0].reconfigured(live, Origin::caller()).unwrap();

        let core = settings.explain().keys.swap_remove(0);
        let lost = core.overrode.into_iter().map(|lost| lost.value);
        let expected = (0..12).rev().filter(|&rank| has(rank)).map(|rank| rank.to_string());
        assert_eq!(Vec::from_iter([core.value].into_iter().chain(lost)), Vec::from_iter(expected));
    }
}

#[test]
fn any_text_gives_a_valid_spec_or_an_error_with_a_place() {
    let tokens: Vec<_> = "pools . io [ ] { } = , ' \" \n \r \0 é 画 \u{feff} ( ) * / - _ 0 1 9 \
        18446744073709551615 cpus min max core bounded block s ms M KiB e profile #"
        .split(' ')
        .collect();
    for mut rng in seeds(3_000) {
        let key = rng.choice(Key::ALL).unwrap().name();
        let noise: String = (0..rng.usize(..9)).map(|_| *rng.choice(&tokens).unwrap()).collect();
        for sources in [
            sources().toml(format!("[pools.io]\n{noise}")),
            sources().toml(format!("pools.io.{key} = {noise}")),
            sources().env_from([(format!("POOL_IO_{key}"), &noise)]),
            sources().env_from([(format!("POOL_{noise}"), "1")]),
        ] {
            match sources.load(&program()) {
                Ok(loaded) => assert!(specs(&loaded).iter().all(|s| s.core().max(1) <= s.max())),
                Err(error) => assert!(error.iter().all(|p| p.origin().is_some()), "{error}"),
            }
        }
    }
}
