#[derive(pooltask::Pool)]
#[pool(core = 2)]
#[pool(core = 4)] // mistake
struct Resize;

fn uses<T: pooltask::Pool>() {}

fn main() {
    uses::<Resize>();
}
