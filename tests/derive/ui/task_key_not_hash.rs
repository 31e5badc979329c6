use pooltask::{PoolTask, task};

#[task(order_key = price)] // mistake
fn work(price: f64) {}

fn main() {
    let _ = work(1.0).submit();
}
