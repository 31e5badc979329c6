fn main() {
    let pool = pooltask::ThreadPool::builder("scope").build().unwrap();
    let (numbers, mut escaped) = (vec![1], None);
    let _ = pool.scope(|scope| escaped = Some(scope.map(&numbers, |n| n + 1))); // mistake
}
