#[derive(pooltask::Pool)]
#[pool(keep_alvie = "60s")] // mistake
struct Resize;

fn uses<T: pooltask::Pool>() {}

fn main() {
    uses::<Resize>();
}
