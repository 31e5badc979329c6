use pooltask::{Context, PoolTask, task};

#[task]
async fn fetch(cx: &Context, id: u64) -> bool { // mistake
    async { id > 0 && cx.is_cancelled() }.await
}

fn main() {
    let task: Fetch = fetch(7);
    let _ = task.submit();
    let _ = async { fetch(7).await.unwrap() };
}
