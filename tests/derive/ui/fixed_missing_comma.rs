#[derive(pooltask::Pool)]
#[pool(fixed(max) core = 1)] // mistake
struct Journal;

fn uses<T: pooltask::Pool>() {}

fn main() {
    uses::<Journal>();
}
