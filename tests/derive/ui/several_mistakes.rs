#[derive(pooltask::Pool)]
#[pool(
    cor = 2, // mistake
    max: 4, // mistake
    keep_alive = 60s, // mistake
    reject = "drop it", // mistake
)]
struct Resize;

fn uses<T: pooltask::Pool>() {}

fn main() {
    uses::<Resize>();
}
