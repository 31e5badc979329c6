fn main() {
    let pool = pooltask::ThreadPool::builder("scope").build().unwrap();
    let _ = pool.scope(|scope| {
        std::thread::spawn(move || scope.execute(|| ())); // mistake
    });
}
