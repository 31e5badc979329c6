use pooltask::{PoolTask, task};

#[task]
fn count(text: &str) -> usize { // mistake
    text.len()
}

fn main() {
    let _ = count(&String::new()).submit();
}
