use pooltask::task;

#[task]
fn work(_id: u64, _shared: std::rc::Rc<u8>) {} // mistake

fn main() {}
