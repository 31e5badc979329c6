#[derive(pooltask::Pool)]
#[pool(crate = workers)] // mistake
struct Resize;

fn uses<T: pooltask::Pool>() {}

fn main() {
    uses::<Resize>();
}
