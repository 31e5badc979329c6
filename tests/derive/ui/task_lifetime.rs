use pooltask::{Context, PoolTask, task};

#[task]
fn wait<'a>(_: &'a Context) {} // mistake

fn main() {
    let _ = wait().submit();
}
