use pooltask::{PoolTask, task};

#[task(struct = "Job")] // mistake
fn work() {}

fn main() {
    let _ = work().submit();
}
