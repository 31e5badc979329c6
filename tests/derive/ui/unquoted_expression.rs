#[derive(pooltask::Pool)]
#[pool(max = 2 * cpus)] // mistake
struct Resize;

fn uses<T: pooltask::Pool>() {}

fn main() {
    uses::<Resize>();
}
