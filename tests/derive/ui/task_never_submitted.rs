#![deny(unused_must_use)]

use pooltask::task;

#[task]
fn work() {}

fn main() {
    work(); // mistake
}
