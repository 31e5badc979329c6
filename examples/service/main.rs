//! An HTTP service whose blocking work runs on declared pools.
//!
//! ```text
//! cargo run --release --example service
//! curl localhost:3000/primes/10000000
//! curl localhost:3000/lines/Cargo.toml
//! curl localhost:3000/pools
//! ```
//!
//! In a browser, `/pools` is the console. It is read-only unless `CONSOLE_TOKEN` is set.
//!
//! Write or edit `pools.toml` while it runs, and the pools follow. On SIGTERM or Ctrl-C it stops
//! accepting connections, and finishes the requests that it has. A second signal gives up on them.

mod routes;
mod tasks;

use std::error::Error;
use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use pooltask::{Console, Monitor, Pools, PoolsBuilder};
use tokio::net::TcpListener;
use tokio::sync::oneshot;

const USAGE: &str = "usage: service [ADDRESS]    (default 127.0.0.1:3000)
       service --pools list|explain|template|schema|check";

/// How long requests may take to finish after a signal.
const GRACE: Duration = Duration::from_secs(25);
/// How long cancelled tasks may then take. Together they stay within Kubernetes' 30 seconds.
const LAST_GRACE: Duration = Duration::from_secs(3);
const SUMMARY_PERIOD: Duration = Duration::from_secs(1);

fn main() -> ExitCode {
    run().unwrap_or_else(|error| {
        log(error);
        ExitCode::from(2)
    })
}

fn run() -> Result<ExitCode, Box<dyn Error>> {
    let arguments = std::env::args_os().skip(1).map(|text| text.to_string_lossy().into_owned());
    let arguments = Vec::from_iter(arguments);
    let builder = PoolsBuilder::standard();
    let text = match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        [] => return operate(&builder.build()?, "127.0.0.1:3000"),
        [address] if !address.starts_with('-') => return operate(&builder.build()?, address),
        ["--pools", query] => builder.answer(query.parse()?)?,
        ["--help" | "-h"] => USAGE.to_owned(),
        _ => return Err(format!("unknown arguments\n{USAGE}").into()),
    };
    writeln!(io::stdout(), "{text}")?;
    Ok(ExitCode::SUCCESS)
}

fn operate(pools: &Pools, address: &str) -> Result<ExitCode, Box<dyn Error>> {
    let _watch = pools.watch(|outcome| match outcome {
        Ok(changes) => log(format_args!("reloaded: {changes}")),
        Err(error) => log(format_args!("keeping the old settings: {error}")),
    })?;
    let _monitor = Monitor::new().start(pools, log)?;
    let summary = tasks::summary(Arc::default());
    let _summaries =
        pools.executor().schedule_at_fixed_rate(summary, SUMMARY_PERIOD, SUMMARY_PERIOD)?;

    let mut console = Console::new(pools);
    if let Some(token) = std::env::var_os("CONSOLE_TOKEN") {
        console = console.token(token.to_string_lossy());
    }

    // One thread serves every connection, since no handler blocks. Dropping the runtime drops the
    // requests that outlasted the grace, which cancels their tasks.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let served = runtime.block_on(serve(console, address));
    drop(runtime);

    let report = pools.shutdown(LAST_GRACE);
    let is_clean = served? == Requests::Finished && report.is_clean();
    log(format_args!("{report}\n{pools}"));
    Ok(if is_clean { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// What became of the requests that were open at the signal.
#[derive(PartialEq)]
enum Requests {
    Finished,
    Abandoned,
}

async fn serve(console: Console, address: &str) -> Result<Requests, Box<dyn Error>> {
    let mut next_signal = stop_signals()?;
    let bound = TcpListener::bind(address).await;
    let listener = bound.map_err(|error| format!("cannot listen on {address:?}: {error}"))?;
    log(format_args!("listening on http://{}", listener.local_addr()?));

    let (stop, stopped) = oneshot::channel::<()>();
    let server = axum::serve(listener, routes::router(console));
    let server =
        tokio::spawn(server.with_graceful_shutdown(async { _ = stopped.await }).into_future());
    next_signal().await;
    log("stopping: finishing the accepted requests");
    drop(stop);
    let when = tokio::select! {
        finished = server => return Ok(finished?.map(|()| Requests::Finished)?),
        () = tokio::time::sleep(GRACE) => format!("after {GRACE:?}"),
        () = next_signal() => "at a second signal".to_owned(),
    };
    log(format_args!("gave up on the open requests {when}"));
    Ok(Requests::Abandoned)
}

/// Listens from this call on, so that a signal just after "listening" is not missed.
#[cfg(unix)]
fn stop_signals() -> io::Result<impl AsyncFnMut()> {
    use tokio::signal::unix::{SignalKind, signal};

    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move || {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(windows)]
fn stop_signals() -> io::Result<impl AsyncFnMut()> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move || _ = interrupt.recv().await)
}

/// Unlike `eprintln!`, it does not panic once the log's reader has gone.
fn log(message: impl Display) {
    let _ = writeln!(io::stderr(), "{message}");
}
