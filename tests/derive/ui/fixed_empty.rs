#[derive(pooltask::Pool)]
#[pool(fixed())] // mistake
struct Journal;

fn uses<T: pooltask::Pool>() {}

fn main() {
    uses::<Journal>();
}
