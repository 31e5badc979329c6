use pooltask::{PoolTask, task};

#[task]
fn count<'a>(texts: Vec<std::borrow::Cow<'a, str>>) -> usize { // mistake
    texts.len()
}

fn main() {
    let _ = count(Vec::new()).submit();
}
