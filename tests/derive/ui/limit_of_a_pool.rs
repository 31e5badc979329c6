#[derive(pooltask::Pool)]
struct Io;

#[derive(pooltask::PoolTask)]
#[pool(on = Io, max_per_key = 8)] // mistake
struct Resize;

impl pooltask::Task for Resize {
    type Output = ();

    fn run(self, _: &pooltask::Context) {}
}

fn uses<T: pooltask::PoolTask>() {}

fn main() {
    uses::<Resize>();
}
