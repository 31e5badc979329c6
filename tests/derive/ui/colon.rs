#[derive(pooltask::Pool)]
#[pool(core: 4)] // mistake
struct Resize;

fn uses<T: pooltask::Pool>() {}

fn main() {
    uses::<Resize>();
}
