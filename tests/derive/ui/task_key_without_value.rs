use pooltask::{PoolTask, task};

#[task(weight)] // mistake
fn work() {}

fn main() {
    let _ = work().submit();
}
