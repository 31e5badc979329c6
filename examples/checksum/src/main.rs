//! Prints what `find PATH -type f -exec sha256sum {} +` prints, in parallel and in any order.
//!
//! The pool `walk` lists directories and feeds the pool `hash`. Try `POOL_HASH_MAX=1`, or write a
//! `pools.toml` with `--pools template`.

mod hash;
mod report;
mod walk;

use std::error::Error;
use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use pooltask::{Context, PoolTask, Pools, PoolsBuilder};

use crate::hash::HashFiles;
use crate::report::Report;
use crate::walk::Walk;

const USAGE: &str = "usage: checksum [PATH]...
       checksum --pools list|explain|template|schema|check";

fn main() -> ExitCode {
    run(&Vec::from_iter(std::env::args_os().skip(1))).unwrap_or_else(|error| {
        let _ = writeln!(io::stderr(), "checksum: {error}");
        ExitCode::from(2)
    })
}

fn run(arguments: &[OsString]) -> Result<ExitCode, Box<dyn Error>> {
    let builder = PoolsBuilder::standard();
    let is_option = |argument: &OsString| argument.as_encoded_bytes().starts_with(b"-");
    let text = match arguments {
        [] => return checksum(&builder.build()?, &[".".into()]),
        paths if !paths.iter().any(is_option) => return checksum(&builder.build()?, paths),
        [flag, query] if flag == "--pools" => builder.answer(query.to_string_lossy().parse()?)?,
        [flag] if flag == "--help" || flag == "-h" => USAGE.to_owned(),
        _ => return Err(format!("unknown arguments\n{USAGE}").into()),
    };
    writeln!(io::stdout(), "{text}")?;
    Ok(ExitCode::SUCCESS)
}

fn checksum(pools: &Pools, roots: &[OsString]) -> Result<ExitCode, Box<dyn Error>> {
    let report = Arc::new(Report::new()?);
    let walk = |root| Walk::Root(PathBuf::from(root), Arc::clone(&report));
    for outcome in pools.executor::<Walk>().map_unordered(roots.iter().map(walk)) {
        outcome.unwrap_or_else(|error| report.fail(format_args!("a path was skipped: {error}")));
    }
    // In this order, because walking feeds hashing and not the reverse.
    pools.pool::<Walk>().wait_idle();
    pools.pool::<HashFiles>().wait_idle();

    for pool in pools {
        // A `discard` policy or a `queue_timeout` must not pass for a complete list.
        let stats = pool.stats();
        let lost = stats.discarded + stats.expired + stats.panicked;
        if lost > 0 {
            report.fail(format_args!("files are missing: `{}` lost {lost} tasks", pool.name()));
        }
    }
    let status = report.finish();
    let _ = writeln!(io::stderr(), "{pools}");
    Ok(status)
}

/// Hands a task to its pool, or runs it here if the pool is configured to refuse it.
fn delegate(task: impl PoolTask<Output = ()>, cx: &Context) {
    if let Err(rejected) = cx.execute(task) {
        rejected.into_task().run(cx);
    }
}
