use pooltask::{Context, PoolTask, task};

#[task]
fn wait(_: &mut Context) {} // mistake

fn main() {
    let _ = wait().submit();
}
