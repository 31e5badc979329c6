use pooltask::{PoolTask, task};

#[task(order_ky = id)] // mistake
fn work(id: u64) -> u64 {
    id
}

fn main() {
    let _ = work(1).submit();
}
