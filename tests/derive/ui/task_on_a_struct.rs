use pooltask::task;

#[task]
struct Work; // mistake

fn main() {
    let _ = Work;
}
