fn main() {
    let pool = pooltask::ThreadPool::builder("scope").build().unwrap();
    let mut total = 0;
    let _ = pool.scope(|scope| {
        scope.execute(|| total += 1);
        scope.execute(|| total += 2); // mistake
    });
}
