#[derive(pooltask::Pool)]
#[pool(keep_alive = "1s", keepAlive = "2s")] // mistake
struct Resize;

fn uses<T: pooltask::Pool>() {}

fn main() {
    uses::<Resize>();
}
