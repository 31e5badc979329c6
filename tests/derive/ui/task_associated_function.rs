use pooltask::{PoolTask, task};

struct Account;

impl Account {
    #[task]
    fn open() -> Self { // mistake
        Self
    }
}

fn main() {
    let _ = Account::open().submit();
}
