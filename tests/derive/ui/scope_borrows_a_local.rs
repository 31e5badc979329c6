fn main() {
    let pool = pooltask::ThreadPool::builder("scope").build().unwrap();
    let _ = pool.scope(|scope| {
        let local = 1;
        scope.execute(|| println!("{local}")); // mistake
    });
}
