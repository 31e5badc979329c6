#[derive(pooltask::Pool)]
#[pool(core = WORKERS)] // mistake
struct Resize;

fn uses<T: pooltask::Pool>() {}

fn main() {
    uses::<Resize>();
}
