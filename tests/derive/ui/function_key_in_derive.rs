use pooltask::Pool;

#[derive(Pool)]
#[pool(order_key = id)] // mistake
struct Io;

fn main() {}
