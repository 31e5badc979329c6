use pooltask::task;

#[task]
fn work() -> std::rc::Rc<u8> { // mistake
    7.into()
}

fn main() {}
