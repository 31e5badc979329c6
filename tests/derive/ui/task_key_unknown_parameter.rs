use pooltask::{PoolTask, task};

#[task(order_key = acount)] // mistake
fn work(account: u64) -> u64 {
    account
}

fn main() {
    let _ = work(1).submit();
}
