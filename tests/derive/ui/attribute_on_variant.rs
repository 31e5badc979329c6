#[derive(pooltask::PoolTask)]
enum Resize {
    #[pool(core = 2)] // mistake
    Small,
}

impl pooltask::Task for Resize {
    type Output = ();

    fn run(self, _: &pooltask::Context) {}
}

fn uses<T: pooltask::PoolTask>() {}

fn main() {
    uses::<Resize>();
}
