#[derive(pooltask::Pool)]
#[pool(name = "images/small")] // mistake
struct Resize;

fn uses<T: pooltask::Pool>() {}

fn main() {
    uses::<Resize>();
}
