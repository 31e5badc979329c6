//! Declarations survive the linker. `.ci/run` also runs this in release and with LTO.

// The program uses nothing from the library, which gives the linker every reason to drop its pools.
use fixture_library as _;
use pooltask::Pools;

#[test]
fn pools_declared_in_a_dependency_are_listed_and_configurable() {
    let builder = Pools::builder().toml("pools.archive.max = 7\npools.spare.core = 3");
    let pools = builder.env_from([("POOL_LIBRARY_INTERNAL_CORE", "5")]).build().unwrap();

    let table = pools.to_string();
    let names = Vec::from_iter(table.lines().filter_map(|line| line.split(' ').next()));
    assert_eq!(
        names,
        ["pool", "archive", "identity", "library_internal", "library_offload", "spare", "tape"]
    );
    for (name, sizes) in [("archive", (2, 7)), ("spare", (3, 3)), ("library_internal", (5, 5))] {
        let pool = pools.get(name).unwrap();
        assert_eq!((pool.spec().core(), pool.spec().max()), sizes, "{name}");
        assert_eq!(pool.submit(|| 6 * 7).unwrap().join().unwrap(), 42);
    }
}
