#[derive(pooltask::Pool)]
#[pool(rate = "10/M")] // mistake
struct Resize;

fn uses<T: pooltask::Pool>() {}

fn main() {
    uses::<Resize>();
}
