#[derive(pooltask::Pool)]
#[pool(fixed("max"))] // mistake
struct Journal;

fn uses<T: pooltask::Pool>() {}

fn main() {
    uses::<Journal>();
}
