#[derive(pooltask::Pool)]
#[pool = "images"] // mistake
struct Resize;

fn uses<T: pooltask::Pool>() {}

fn main() {
    uses::<Resize>();
}
