use pooltask::{PoolTask, task};

#[task]
fn work() -> u64 {
    "seven" // mistake
}

fn main() {
    let _ = work().submit();
}
