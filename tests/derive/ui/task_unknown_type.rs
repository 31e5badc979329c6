use pooltask::task;

#[task]
fn work(_id: Missing) {} // mistake

fn main() {}
