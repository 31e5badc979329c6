use pooltask::{PoolTask, task};

#[task(weight = body)] // mistake
fn work(body: String) {}

fn main() {
    let _ = work(String::new()).submit();
}
