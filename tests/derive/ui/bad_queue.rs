#[derive(pooltask::Pool)]
#[pool(queue = "bounded")] // mistake
struct Resize;

fn uses<T: pooltask::Pool>() {}

fn main() {
    uses::<Resize>();
}
