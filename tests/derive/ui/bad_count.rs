#[derive(pooltask::Pool)]
#[pool(core = "2 * cpu")] // mistake
struct Resize;

fn uses<T: pooltask::Pool>() {}

fn main() {
    uses::<Resize>();
}
