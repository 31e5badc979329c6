use pooltask::{PoolTask, task};

#[task]
fn _1() {} // mistake

fn main() {
    let _ = _1().submit();
}
