#[derive(pooltask::Pool)]
#[pool(nmae = "io")] // mistake
struct Resize;

fn uses<T: pooltask::Pool>() {}

fn main() {
    uses::<Resize>();
}
