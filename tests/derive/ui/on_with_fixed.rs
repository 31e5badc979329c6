#[derive(pooltask::Pool)]
struct Io;

#[derive(pooltask::PoolTask)]
#[pool(on = Io, fixed(max))] // mistake
struct Journal;

impl pooltask::Task for Journal {
    type Output = ();

    fn run(self, _: &pooltask::Context) {}
}

fn uses<T: pooltask::Pool>() {}

fn main() {
    uses::<Journal>();
}
