fn main() {
    let pool = pooltask::ThreadPool::builder("scope").build().unwrap();
    let _ = pool.scope(|scope| scope.submit(|| 1)); // mistake
}
