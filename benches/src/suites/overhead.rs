//! What pooltask's conveniences cost, against plain closures on pooltask.

use std::hint::black_box;
use std::io::{self, Write};
use std::net::{SocketAddr, TcpStream};
use std::thread;
use std::time::Duration;

use pooltask::{Console, Hooks, ThreadPoolBuilder};

use super::throughput::BURST;
use crate::case::{Case, Contender, Side, Target};
use crate::pools::ours::{self, Ambient, Closures, Derived, Functions};
use crate::pools::{Shape, contender, timekeepers};
use crate::workload::Workload;

const SHAPE: Shape = Shape::TWO_WORKERS;

/// Two cases, `execute` and `submit`, of the contenders that `enter` gives.
fn both_ways(
    name: &str,
    title: &str,
    target: Target,
    enter: impl Fn(Workload) -> Vec<Contender>,
) -> Vec<Case> {
    let workloads = [
        ("execute", "`execute`", BURST),
        ("join", "submit 1,000 and join", Workload::Batch(1_000)),
    ];
    let cases = workloads.map(|(suffix, activity, workload)| {
        Case::new(
            format!("{name}-{suffix}"),
            format!("{title}: {activity}"),
            target,
            enter(workload),
        )
    });
    cases.into()
}

/// [`both_ways`], against plain closures.
fn against_closures(
    name: &str,
    title: &str,
    target: Target,
    enter: impl Fn(Workload) -> Vec<Contender>,
) -> Vec<Case> {
    both_ways(name, title, target, |workload| {
        let mut contenders = enter(workload);
        contenders.push(contender(Side::Rival, "plain", (SHAPE, workload), Closures::start));
        contenders
    })
}

pub(super) fn interfaces() -> Vec<Case> {
    let mut cases = against_closures("derived", "executor", Target::Ratio(0.95), |workload| {
        vec![contender(Side::Ours, "derived", (SHAPE, workload), Derived::start)]
    });
    cases.extend(both_ways("function", "function task", Target::Ratio(0.95), |workload| {
        vec![
            contender(Side::Ours, "function", (SHAPE, workload), Functions::start),
            contender(Side::Rival, "derived", (SHAPE, workload), Derived::start),
        ]
    }));
    cases.extend(against_closures(
        "ambient",
        "task's own method",
        Target::Within(15.0),
        |workload| {
            vec![
                Side::Ours.enter("installed", move |method| {
                    let _installed = ours::declared(SHAPE)?.install();
                    workload.run(&Ambient, SHAPE, method)
                }),
                Side::Ours.enter("entered", move |method| {
                    let pools = ours::declared(SHAPE)?;
                    let _entered = pools.enter();
                    workload.run(&Ambient, SHAPE, method)
                }),
            ]
        },
    ));
    cases
}

pub(super) fn observers() -> Vec<Case> {
    let configured =
        |name, title, target, configure: fn(ThreadPoolBuilder) -> ThreadPoolBuilder| {
            against_closures(name, title, target, |workload| {
                let start = move |shape| Closures::build(configure(ours::builder(shape)));
                vec![contender(Side::Ours, "on", (SHAPE, workload), start)]
            })
        };
    let cases = [
        both_ways("console", "a console with a page open", Target::Ratio(0.98), |workload| {
            let open = Side::Ours.enter("open", move |method| {
                let pool = Derived::start(SHAPE)?;
                let console = Console::new(pool.pools()).serve("127.0.0.1:0")?;
                let address = console.address();
                thread::spawn(move || refresh_until_closed(address));
                workload.run(&pool, SHAPE, method)
            });
            vec![open, contender(Side::Rival, "none", (SHAPE, workload), Derived::start)]
        }),
        configured("hooks", "hooks before and after", Target::Stated, |builder| {
            let hooks = Hooks::new()
                .before_task(|task| _ = black_box(task))
                .after_task(|task, report| _ = black_box((task, report)));
            builder.hooks(hooks)
        }),
        configured("timing", "`timing`", Target::Stated, |builder| builder.timing(true)),
        configured("run-timeout", "`run_timeout`", Target::Within(40.0), |builder| {
            builder.run_timeout(Duration::from_secs(30))
        }),
        #[cfg(feature = "tracing")]
        against_closures("tracing", "inside a `tracing` span", Target::Stated, |workload| {
            vec![Side::Ours.enter("on", move |method| {
                tracing::subscriber::set_global_default(tracing_subscriber::registry())?;
                let _span = tracing::info_span!("request").entered();
                workload.run(&Closures::start(SHAPE)?, SHAPE, method)
            })]
        }),
    ];
    let by_hand = Case::new(
        "timing-by-hand",
        "`execute` with `timing`, against a channel that times by hand",
        Target::Ratio(1.25),
        timekeepers((SHAPE, BURST)),
    );
    cases.into_iter().flatten().chain([by_hand]).collect()
}

/// Asks for what the page's view of a pool does. It asks ten times as often, so that a short sample pays too.
fn refresh_until_closed(console: SocketAddr) -> io::Result<()> {
    loop {
        let mut stream = TcpStream::connect(console)?;
        stream.write_all(b"GET /api/pools/bench HTTP/1.1\r\nHost: localhost\r\n\r\n")?;
        io::copy(&mut stream, &mut io::sink())?;
        thread::sleep(Duration::from_millis(100));
    }
}
