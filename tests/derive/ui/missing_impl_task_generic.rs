#[derive(pooltask::PoolTask)]
struct Resize<T>(T); // mistake

fn uses<T: pooltask::PoolTask>() {}

fn main() {
    uses::<Resize<u8>>();
}
