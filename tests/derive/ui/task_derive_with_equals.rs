use pooltask::{PoolTask, task};

#[task(derive = Clone)] // mistake
fn work() {}

fn main() {
    let _ = work().submit();
}
