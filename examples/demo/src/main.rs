//! A shop under shifting load, to try the console on.
//!
//! ```text
//! cargo run -p demo [ADDRESS]
//! ```
//!
//! Open the address that it prints. `fetch` finds its own size, and follows its upstream as that changes. After ten
//! seconds, slow reports take every thread of `db`, and lookups are rejected until somebody limits the reports.

use std::error::Error;
use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use std::{env, thread};

use pooltask::{Console, Context, Pool, PoolTask, Pools, task};

static START: LazyLock<Instant> = LazyLock::new(Instant::now);

#[derive(Pool)]
#[pool(core = 8, max = 8, queue = "bounded(64)", timing = true)]
struct Db;

#[task(on = Db)]
fn lookup() {
    thread::sleep(about(15));
}

#[task(on = Db)]
fn checkout() {
    thread::sleep(about(40));
}

#[task(on = Db)]
fn report(cx: &Context) {
    cx.sleep(about(4_000));
}

/// Calls an upstream that serves 8 calls at once in one minute and 24 in the next. More than that only take longer.
#[task(grow = "auto", max = 64, queue = "bounded(256)", timing = true)]
fn fetch() {
    static CALLS: AtomicU32 = AtomicU32::new(0);
    let capacity = if START.elapsed().as_secs() % 120 < 60 { 8 } else { 24 };
    let calls = CALLS.fetch_add(1, Relaxed) + 1;
    thread::sleep(about(40) * calls.max(capacity) / capacity);
    CALLS.fetch_sub(1, Relaxed);
}

#[task(core = 2, rate = "20/s", queue_timeout = "30s")]
fn mail() -> Result<(), &'static str> {
    thread::sleep(about(50));
    if fastrand::u8(..50) == 0 { Err("bounced") } else { Ok(()) }
}

#[derive(Pool)]
#[pool(core = 2, queue = "bounded(32)")]
struct Tenant;

fn main() -> Result<(), Box<dyn Error>> {
    let pools = Pools::load()?;
    let token = format!("{:016x}", RandomState::new().hash_one(()));
    let address = env::args().nth(1).unwrap_or("127.0.0.1:0".to_owned());
    let console = Console::new(&pools).token(&token).serve(address)?;
    println!("The console is at http://{}/#token={token}", console.address());
    println!("In ten seconds, slow reports take every thread of `db`. Ctrl-C ends this.");

    let (db, minute) = (pools.pool::<Db>().with_label("vacuum"), Duration::from_secs(60));
    db.schedule_at_fixed_rate(|| thread::sleep(about(300)), Duration::ZERO, minute)?;
    clients(100, Duration::ZERO, || fetch().submit().is_ok_and(|call| call.join().is_ok()));
    clients(24, Duration::from_secs(10), || report().submit().is_ok_and(|it| it.join().is_ok()));

    let tenants = ["acme", "globex", "initech"].map(|name| Tenant::instance(name).build());
    let tenants = tenants.into_iter().collect::<Result<Vec<_>, _>>()?;
    loop {
        // Shoppers come in waves, and do not wait for each other. One who is refused goes away.
        let busy = 0.7 + 0.25 * (START.elapsed().as_secs_f64() / 8.0).sin();
        let happens = |share: f64| fastrand::f64() < share * busy;
        happens(1.0).then(|| lookup().submit());
        happens(0.15).then(|| checkout().submit());
        happens(0.08).then(|| mail().submit());
        let tenant = tenants[fastrand::usize(..3).min(fastrand::usize(..3))].with_label("import");
        happens(0.15).then(|| tenant.execute(|| thread::sleep(about(80))));
        thread::sleep(Duration::from_millis(5));
    }
}

/// Starts clients that each make one request after another, and back off when `request` fails.
fn clients(count: usize, delay: Duration, request: fn() -> bool) {
    for _ in 0..count {
        thread::spawn(move || {
            thread::sleep(delay);
            loop {
                if !request() {
                    thread::sleep(about(20));
                }
            }
        });
    }
}

fn about(millis: u64) -> Duration {
    Duration::from_millis(millis).mul_f64(0.5 + fastrand::f64())
}
