#[derive(pooltask::Pool)]
#[pool(fixed(keep_alive, keep-alive))] // mistake
struct Journal;

fn uses<T: pooltask::Pool>() {}

fn main() {
    uses::<Journal>();
}
