#[derive(pooltask::Pool)]
#[pool(queue = bounded(100))] // mistake
struct Resize;

fn uses<T: pooltask::Pool>() {}

fn main() {
    uses::<Resize>();
}
