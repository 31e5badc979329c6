//! `Pools::load()`, with `config` and without it.

use pooltask::{Pool, PoolTask, Pools};

#[pooltask::task(core = 3)]
fn double(n: u32) -> u32 {
    n * 2
}

#[test]
fn loaded_pools_are_sized_by_their_attributes_and_in_use() {
    let _pools = Pools::load().unwrap();
    assert_eq!(double(21).submit().unwrap().join().unwrap(), 42);
    assert_eq!(Double::pool().unwrap().spec().core(), 3);
}
