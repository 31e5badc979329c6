//! Events to try the program on.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde_json::json;

use crate::Result;

const TENANTS: [&str; 3] = ["acme", "globex", "initech"];

/// Writes a file of `count` lines, of which every thousandth is bad, and returns its path.
pub(crate) fn write(directory: &Path, count: u64) -> Result<PathBuf> {
    let path = directory.join("generated.jsonl");
    let mut file = BufWriter::new(File::create(&path)?);
    let run = SystemTime::UNIX_EPOCH.elapsed()?.as_micros();
    for (number, tenant) in (1..=count).zip(TENANTS.iter().cycle()) {
        let event = json!({
            "tenant": tenant,
            "account": format!("account-{}", number % 50),
            "id": format!("{run}-{number}"),
            "cents": if number % 1000 == 0 { json!("plenty") } else { json!(number % 997) },
        });
        writeln!(file, "{event}")?;
    }
    file.flush()?;
    Ok(path)
}
