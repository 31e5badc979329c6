#[derive(pooltask::Pool)]
#[pool(keep_alive = Duration::from_secs(60))] // mistake
struct Resize;

fn uses<T: pooltask::Pool>() {}

fn main() {
    uses::<Resize>();
}
