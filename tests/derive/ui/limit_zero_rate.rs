#[derive(pooltask::Pool)]
struct Io;

#[derive(pooltask::PoolTask)]
#[pool(on = Io, rate = "0/s")] // mistake
struct Resize;

impl pooltask::Task for Resize {
    type Output = ();

    fn run(self, _: &pooltask::Context) {}
}

fn uses<T: pooltask::PoolTask>() {}

fn main() {
    uses::<Resize>();
}
