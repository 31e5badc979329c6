use pooltask::{PoolTask, task};

struct Account(u64);

impl Account {
    #[task]
    fn withdraw(&self, cents: u64) -> u64 { // mistake
        self.0 - cents
    }
}

fn main() {
    let _ = Account(9).withdraw(1).submit();
}
