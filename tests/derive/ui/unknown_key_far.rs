#[derive(pooltask::Pool)]
#[pool(colour = "red")] // mistake
struct Resize;

fn uses<T: pooltask::Pool>() {}

fn main() {
    uses::<Resize>();
}
