//! The file of lines that will not be stored, each with its place and the cause.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Mutex;

use serde_json::json;

use crate::Result;
use crate::line::Line;

pub(crate) struct DeadLetters(Mutex<File>);

impl DeadLetters {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let file = File::options().create(true).append(true).open(path);
        Ok(Self(Mutex::new(file.map_err(|error| format!("{}: {error}", path.display()))?)))
    }

    pub(crate) fn write(&self, line: &Line, cause: &str) -> io::Result<()> {
        let letter =
            json!({"source": line.source, "line": line.number, "cause": cause, "text": line.text});
        self.0.lock().unwrap().write_all(format!("{letter}\n").as_bytes())
    }

    pub(crate) fn sync(&self) -> io::Result<()> {
        self.0.lock().unwrap().sync_all()
    }
}
