use pooltask::{Context, Task, ThreadPool};

struct Resize;

impl Task for Resize {
    type Output = ();

    fn run(self, _: &Context) {}
}

fn main() {
    let pool = ThreadPool::builder("resize").build().unwrap();
    let _ = pool.submit(Resize); // mistake
}
