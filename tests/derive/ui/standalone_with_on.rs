use pooltask::{PoolTask, task};

#[derive(pooltask::Pool)]
struct Io;

#[task(on = Io, standalone = true)] // mistake
fn work() {}

fn main() {
    let _ = work().submit();
}
