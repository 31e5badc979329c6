#[derive(pooltask::Pool)]
#[pool(prestart = "maybe")] // mistake
struct Resize;

fn uses<T: pooltask::Pool>() {}

fn main() {
    uses::<Resize>();
}
