#[derive(pooltask::Pool)]
struct Io;

#[derive(pooltask::PoolTask)]
#[pool(on = P)] // mistake
struct Resize<P>(P);

impl pooltask::Task for Resize<Io> {
    type Output = ();

    fn run(self, _: &pooltask::Context) {}
}

fn uses<T: pooltask::PoolTask>() {}

fn main() {
    uses::<Resize<Io>>();
}
