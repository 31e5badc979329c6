#[derive(pooltask::Pool)]
#[pool(reject = "caller_run")] // mistake
struct Resize;

fn uses<T: pooltask::Pool>() {}

fn main() {
    uses::<Resize>();
}
