use pooltask::{PoolTask, task};

#[derive(pooltask::Pool)]
struct Mail;

#[task(on = Mail)]
fn mail() {} // mistake

fn main() {
    let _ = mail().submit();
}
