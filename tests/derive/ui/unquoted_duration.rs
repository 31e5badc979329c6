#[derive(pooltask::Pool)]
#[pool(keep_alive = 60s)] // mistake
struct Resize;

fn uses<T: pooltask::Pool>() {}

fn main() {
    uses::<Resize>();
}
