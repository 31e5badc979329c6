#![deny(unused)]

use pooltask::task;

#[task]
fn work(id: u64) -> u64 { // mistake
    id
}

fn main() {}
