use pooltask::{Context, task};

#[task]
fn wait(_id: u64, _: &Context) {} // mistake

fn main() {}
