#[derive(pooltask::PoolTask)]
struct Resize; // mistake

fn uses<T: pooltask::PoolTask>() {}

fn main() {
    uses::<Resize>();
}
