#[derive(pooltask::Pool)]
#[pool(name = resize)] // mistake
struct Resize;

fn uses<T: pooltask::Pool>() {}

fn main() {
    uses::<Resize>();
}
