use pooltask::{PoolTask, task};

struct Thumbnail;

#[task]
fn thumbnail() -> Thumbnail { // mistake
    Thumbnail
}

fn main() {
    let _ = thumbnail().submit();
}
