#[derive(pooltask::Pool)]
struct Io;

#[derive(pooltask::Pool)]
#[pool(on = Io)] // mistake
struct Resize;

fn uses<T: pooltask::Pool>() {}

fn main() {
    uses::<Resize>();
}
