fn main() {
    let pool = pooltask::ThreadPool::builder("scope").build().unwrap();
    let _ = pool.scope(|scope| {
        let local = vec![1];
        std::mem::forget(scope.map(&local, |n| n + 1)); // mistake
    });
}
