#[derive(pooltask::Pool)]
#[pool(max = 0)] // mistake
struct Resize;

fn uses<T: pooltask::Pool>() {}

fn main() {
    uses::<Resize>();
}
