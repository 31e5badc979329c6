use pooltask::task;

trait Job {
    #[task]
    fn work(id: u64); // mistake
}

fn main() {}
