use pooltask::{PoolTask, task};

#[task]
fn show(value: impl ToString) -> String { // mistake
    value.to_string()
}

fn main() {
    let _ = show(7).submit();
}
