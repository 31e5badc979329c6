#[derive(pooltask::Pool)]
#[pool(name = "")] // mistake
struct Resize;

fn uses<T: pooltask::Pool>() {}

fn main() {
    uses::<Resize>();
}
