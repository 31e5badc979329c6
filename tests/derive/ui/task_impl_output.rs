use pooltask::{PoolTask, task};

#[task]
fn digits() -> Option<impl Iterator<Item = u8>> { // mistake
    Some(0..10)
}

fn main() {
    let _ = digits().submit();
}
