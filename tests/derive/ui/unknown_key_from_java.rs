#[derive(pooltask::Pool)]
#[pool(core_pool_size = 4)] // mistake
struct Resize;

fn uses<T: pooltask::Pool>() {}

fn main() {
    uses::<Resize>();
}
