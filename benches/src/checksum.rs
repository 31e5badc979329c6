//! The `checksum` example against the same walk and hashing on rayon, as whole programs.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, mem};

use anyhow::{Result, ensure};
use sha2::{Digest, Sha256};

use crate::method::{Quartiles, time};
use crate::report::{figure, table};
use crate::rounds::output_of;

/// Both as in the example.
const BATCH: usize = 64;
const BUFFER_BYTES: usize = 64 << 10;

/// The trees must be readable, and their names plain UTF-8.
pub(crate) fn report(trees: &[PathBuf], rounds: u16) -> Result<()> {
    let build = ["build", "--release", "-p", "checksum"];
    output_of(Command::new(env!("CARGO")).args(build))?;
    let rows = trees.iter().map(|tree| compare(tree, rounds)).collect::<Result<Vec<_>>>()?;
    println!("{}", table(&["Files", "pooltask", "rayon", "Ratio"], rows));
    Ok(())
}

fn compare(tree: &Path, rounds: u16) -> Result<Vec<String>> {
    let this = env::current_exe()?;
    let mut programs = [Command::new(this.with_file_name("checksum")), Command::new(this)];
    programs[0].arg(tree);
    programs[1].arg("checksum-on-rayon").arg(tree);

    // This also brings the files into memory.
    let [ours, theirs] = programs.each_mut().map(|program| {
        let mut lines = Vec::from_iter(output_of(program)?.lines().map(str::to_owned));
        lines.sort_unstable();
        anyhow::Ok(lines)
    });
    let lines = ours?;
    ensure!(lines == theirs?, "the two programs disagree about {}", tree.display());

    let mut samples = [Vec::new(), Vec::new()];
    for _ in 0..rounds {
        for (program, samples) in programs.iter_mut().zip(&mut samples) {
            let mut output = Ok(String::new());
            samples.push(time(|| output = output_of(program)).as_secs_f64() * 1e3);
            output?;
        }
    }
    let [ours, theirs] = samples.map(Quartiles::of);
    let ratio = format!("{:.2}", theirs.median / ours.median);
    Ok(vec![lines.len().to_string(), figure(ours, " ms"), figure(theirs, " ms"), ratio])
}

pub(crate) fn on_rayon(tree: &Path) {
    rayon::scope(|scope| walk(tree, scope).expect("the tree is readable"));
}

fn walk(directory: &Path, scope: &rayon::Scope<'_>) -> io::Result<()> {
    let spawn_hash = |files| scope.spawn(|_| hash(files).expect("the files are readable"));
    let mut files = Vec::new();
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        let (path, kind) = (entry.path(), entry.file_type()?);
        if kind.is_dir() {
            scope.spawn(move |scope| walk(&path, scope).expect("the tree is readable"));
        } else if kind.is_file() {
            files.push(path);
            if files.len() == BATCH {
                spawn_hash(mem::take(&mut files));
            }
        }
    }
    if !files.is_empty() {
        spawn_hash(files);
    }
    Ok(())
}

fn hash(files: Vec<PathBuf>) -> io::Result<()> {
    let (mut buffer, mut lines) = (vec![0; BUFFER_BYTES], Vec::new());
    for path in files {
        let (mut file, mut hasher) = (File::open(&path)?, Sha256::new());
        while let count @ 1.. = file.read(&mut buffer)? {
            hasher.update(&buffer[..count]);
        }
        let digest = hasher.finalize();
        lines.extend(base16ct::lower::encode(&digest, &mut [0; 64]).expect("two digits a byte"));
        writeln!(lines, "  {}", path.display())?;
    }
    io::stdout().write_all(&lines)
}
