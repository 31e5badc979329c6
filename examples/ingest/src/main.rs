//! Stores events from JSON lines in a SQLite database for each tenant. The README has the rules.

mod backlog;
mod database;
mod dead_letters;
mod generate;
mod line;
mod options;
mod output;
mod parse;
mod pipeline;
mod progress;
mod reader;
mod service;
mod stop;
mod store;
mod tenants;

use std::error::Error;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Instant;

use pooltask::{Console, ConsoleServer, Hooks, Pools, PoolsBuilder};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::options::{Input, Options, USAGE};
use crate::service::{Notice, Service};
use crate::store::Store;

type Result<T, E = Box<dyn Error + Send + Sync>> = std::result::Result<T, E>;

fn main() -> ExitCode {
    let (error, status) = match Options::parse(std::env::args_os().skip(1)) {
        Ok(Some(options)) => match run(&options) {
            Ok(()) => return ExitCode::SUCCESS,
            Err(error) => (error.to_string(), 1),
        },
        Ok(None) => {
            output::print(USAGE);
            return ExitCode::SUCCESS;
        }
        Err(error) => (format!("{error}\n\n{USAGE}"), 2),
    };
    output::log(format_args!("ingest: {error}"));
    ExitCode::from(status)
}

fn run(options: &Options) -> Result<()> {
    let (notify, notices) = mpsc::channel();
    let service = Arc::new(Service::open(&options.data, notify.clone())?);

    let witness = Arc::clone(&service);
    let hooks = Hooks::new().on_panic(move |_, _| witness.abandon("a task panicked"));
    let pools = PoolsBuilder::standard().hooks_for::<Store>(hooks).build()?;
    let _watch = pools.watch(|outcome| match outcome {
        Ok(changes) => output::log(format_args!("reloaded: {changes}")),
        Err(error) => output::log(format_args!("keeping the old settings: {error}")),
    })?;
    let _console = options.console.as_ref().map(|it| serve_console(&pools, it)).transpose()?;

    match &options.input {
        Some(Input::File(path)) => service.backlog.add_file(path)?,
        None if service.backlog.is_empty() => {
            service.backlog.add_file(&generate::write(&service.directory, options.generate)?)?;
        }
        Some(Input::Stdin) | None => {}
    }
    // After a crash, the next run starts from here.
    service.backlog.save()?;

    let mut signals = Signals::new([SIGTERM, SIGINT])?;
    let on_signal = notify.clone();
    thread::spawn(move || signals.forever().try_for_each(|_| on_signal.send(Notice::Stop).ok()));

    let reads_stdin = matches!(options.input, Some(Input::Stdin));
    let (registry, shared) = (pools.registry(), Arc::clone(&service));
    thread::spawn(move || {
        _ = notify.send(Notice::Finished(pipeline::run(&registry, &shared, reads_stdin)));
    });

    loop {
        match notices.recv_timeout(options.progress) {
            Ok(Notice::Finished(tenants)) => {
                output::print(&pools);
                drop(tenants);
                break;
            }
            Ok(Notice::Stop) => break stop(&pools, &service, &notices, options),
            Err(_) => output::log(format_args!("{}\n{pools}\n", service.progress)),
        }
    }
    service.close()
}

fn serve_console(pools: &Pools, address: &str) -> Result<ConsoleServer> {
    let console = match std::env::var_os("CONSOLE_TOKEN") {
        Some(token) => Console::new(pools).token(token.to_string_lossy()),
        None => Console::new(pools),
    };
    let server = console.serve(address).map_err(|error| format!("--console: {error}"))?;
    output::log(format_args!("the console is at http://{}", server.address()));
    Ok(server)
}

/// Half of the deadline is for finishing accepted work, a quarter is for the tasks that are then
/// cancelled to put their lines in the backlog, and the rest is for saving that.
fn stop(pools: &Pools, service: &Service, notices: &Receiver<Notice>, options: &Options) {
    let (start, quarter) = (Instant::now(), options.deadline / 4);
    service.stop.request(start + 2 * quarter);
    output::log("stopping");

    let mut report = pools.shutdown(2 * quarter);
    output::log(&report);
    report.take::<Store>().into_iter().for_each(|task| service.backlog.keep(task.line));

    loop {
        match notices.recv_timeout((3 * quarter).saturating_sub(start.elapsed())) {
            Ok(Notice::Finished(_tenants)) => return output::print(pools),
            Ok(Notice::Stop) => {}
            Err(_) => return service.abandon("some work did not stop in time"),
        }
    }
}
