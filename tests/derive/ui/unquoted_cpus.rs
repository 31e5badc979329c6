#[derive(pooltask::Pool)]
#[pool(core = cpus)] // mistake
struct Resize;

fn uses<T: pooltask::Pool>() {}

fn main() {
    uses::<Resize>();
}
