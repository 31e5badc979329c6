use pooltask::{PoolTask, task};

#[task(max = 0)] // mistake
fn work() {}

fn main() {
    let _ = work().submit();
}
