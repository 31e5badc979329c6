#[derive(pooltask::Pool)]
#[pool(name = "a", name = "b")] // mistake
struct Resize;

fn uses<T: pooltask::Pool>() {}

fn main() {
    uses::<Resize>();
}
