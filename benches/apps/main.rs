//! The program that `pooltask-bench apps` builds, with as many more declarations as it appends.
//! It prints its number of pools, and the microseconds that loading and listing them took.

use std::hint::black_box;
use std::time::Instant;

use pooltask::{Context, PoolTask, Pools, Task};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let start = Instant::now();
    let pools = Pools::load()?;
    let loaded = Instant::now();
    black_box(pools.to_string());
    let listing = loaded.elapsed();
    assert_eq!(pools.submit(Task0(1))?.join()?, 1);
    let micros = [loaded - start, listing].map(|time| time.as_secs_f64() * 1e6);
    println!("{} {} {}", pools.iter().count(), micros[0], micros[1]);
    Ok(())
}
