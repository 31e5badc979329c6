#[derive(pooltask::Pool)]
#[pool(core = , max = 4)] // mistake
struct Resize;

fn uses<T: pooltask::Pool>() {}

fn main() {
    uses::<Resize>();
}
