#[derive(pooltask::Pool)]
#[pool(max = 100_000)] // mistake
struct Resize;

fn uses<T: pooltask::Pool>() {}

fn main() {
    uses::<Resize>();
}
