use pooltask::Pool;

#[derive(Pool)]
#[pool(standalone)] // mistake
struct Io;

fn main() {}
