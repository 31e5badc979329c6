//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use crate::Result;

pub(crate) const USAGE: &str = "\
usage: ingest [OPTIONS] [FILE | -]

Finishes what a stopped run left, then reads FILE, or stdin for `-`.
With nothing to read, it generates events.

  --console ADDRESS    serve the console; with CONSOLE_TOKEN set, it allows changes
  --data DIRECTORY     for the databases and dead letters [ingest-data]
  --deadline DURATION  how long a stop may take [10s]
  --progress DURATION  how often to show progress [1s]
  --generate COUNT     how many lines to generate [5000]";

pub(crate) enum Input {
    File(PathBuf),
    Stdin,
}

pub(crate) struct Options {
    pub(crate) input: Option<Input>,
    pub(crate) console: Option<String>,
    pub(crate) data: PathBuf,
    pub(crate) deadline: Duration,
    pub(crate) progress: Duration,
    pub(crate) generate: u64,
}

impl Options {
    /// `None` if the arguments ask for help.
    pub(crate) fn parse(mut arguments: impl Iterator<Item = OsString>) -> Result<Option<Self>> {
        let mut options = Self {
            input: None,
            console: None,
            data: "ingest-data".into(),
            deadline: Duration::from_secs(10),
            progress: Duration::from_secs(1),
            generate: 5000,
        };
        while let Some(argument) = arguments.next() {
            let name = argument.to_string_lossy();
            let mut value = || arguments.next().ok_or_else(|| format!("{name} needs a value"));
            match &*name {
                "-h" | "--help" => return Ok(None),
                "--console" => options.console = Some(value()?.to_string_lossy().into()),
                "--data" => options.data = value()?.into(),
                "--deadline" => options.deadline = duration(&name, &value()?)?,
                "--progress" => options.progress = duration(&name, &value()?)?,
                "--generate" => {
                    let count = value()?.to_string_lossy().parse();
                    options.generate = count.map_err(|error| format!("{name}: {error}"))?;
                }
                _ if name.starts_with("--") => return Err(format!("unknown option {name}").into()),
                _ if options.input.is_some() => return Err("give one input at most".into()),
                "-" => options.input = Some(Input::Stdin),
                _ => options.input = Some(Input::File(argument.into())),
            }
        }
        Ok(Some(options))
    }
}

fn duration(option: &str, text: &OsString) -> Result<Duration> {
    let sensible = Duration::from_millis(1)..=Duration::from_secs(86_400);
    let duration = humantime::parse_duration(&text.to_string_lossy()).ok();
    let advice = || format!("{option} takes a duration from `1ms` to `1d`").into();
    duration.filter(|duration| sensible.contains(duration)).ok_or_else(advice)
}
