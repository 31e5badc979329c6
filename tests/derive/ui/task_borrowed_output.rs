use pooltask::{Context, PoolTask, task};

#[task]
fn greet(_: &Context) -> &str { // mistake
    "hello"
}

fn main() {
    let _ = greet().submit();
}
