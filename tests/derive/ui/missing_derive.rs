struct Resize; // mistake

impl pooltask::Task for Resize {
    type Output = ();

    fn run(self, _: &pooltask::Context) {}
}

fn uses<T: pooltask::PoolTask>() {}

fn main() {
    uses::<Resize>();
}
