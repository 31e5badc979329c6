#[derive(pooltask::Pool)]
#[pool(prestart)] // mistake
struct Resize;

fn uses<T: pooltask::Pool>() {}

fn main() {
    uses::<Resize>();
}
