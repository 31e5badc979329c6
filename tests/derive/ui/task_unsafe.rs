use pooltask::{PoolTask, task};

#[task]
unsafe fn poke() {} // mistake

fn main() {
    let _ = poke().submit();
}
