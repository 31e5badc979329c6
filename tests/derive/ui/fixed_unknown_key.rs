#[derive(pooltask::Pool)]
#[pool(fixed(core, mxa))] // mistake
struct Journal;

fn uses<T: pooltask::Pool>() {}

fn main() {
    uses::<Journal>();
}
