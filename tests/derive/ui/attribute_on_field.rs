#[derive(pooltask::PoolTask)]
struct Resize {
    #[pool(core = 2)] // mistake
    width: u32,
}

impl pooltask::Task for Resize {
    type Output = ();

    fn run(self, _: &pooltask::Context) {}
}

fn uses<T: pooltask::PoolTask>() {}

fn main() {
    uses::<Resize>();
}
