use pooltask::{PoolTask, task};

#[task(order_key = id weight = id)] // mistake
fn work(id: u64) {}

fn main() {
    let _ = work(1).submit();
}
