#[derive(pooltask::Pool)]
#[pool(core = 1.5)] // mistake
struct Resize;

fn uses<T: pooltask::Pool>() {}

fn main() {
    uses::<Resize>();
}
