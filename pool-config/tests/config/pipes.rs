//! Configuration that arrives through a pipe.

use std::io::{self, PipeReader, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::symlink;
use std::{fs, thread};

use pooltask_config::{MAX_FILE_BYTES, TomlFile};

use crate::fixtures::{assert_problems, assert_refused, file, load, program, sources, spec};

/// What a shell makes of `<(echo text)`: an open pipe, and its path.
fn piped(text: impl Into<String>) -> (PipeReader, String) {
    let (text, (reader, mut writer)) = (text.into(), io::pipe().unwrap());
    thread::spawn(move || writer.write_all(text.as_bytes()));
    let path = format!("/dev/fd/{}", reader.as_raw_fd());
    (reader, path)
}

#[test]
fn a_pipe_loads_and_a_reload_keeps_what_it_gave() {
    let ((pipe, path), (_directory, other)) = (piped("pools.io.max = 64"), file("# none"));
    let sources = sources().env_from([("POOL_CONFIG", path)]).file(&other);
    sources.check(&program()).unwrap();
    let loaded = load(sources.clone());
    assert_eq!(spec(&loaded, "io").max(), 64);

    drop(pipe);
    assert_eq!(&loaded.snapshot().reread(), loaded.snapshot());
    fs::write(other, "pools.io.core = 3").unwrap();
    let reloaded = sources.reload(&loaded).unwrap();
    assert_eq!((spec(&reloaded, "io").core(), spec(&reloaded, "io").max()), (3, 64));
}

#[test]
fn our_provider_reads_a_pipe() {
    let (_pipe, path) = piped("pools.io.max = 64");
    assert_eq!(spec(&load(sources().merge(TomlFile::read(path))), "io").max(), 64);
}

#[test]
fn a_pipe_past_the_limit_is_refused_every_time() {
    let (_pipe, path) = piped("#".repeat(MAX_FILE_BYTES + 100));
    let sources = sources().file(path);
    assert_refused(sources.clone(), &["/dev/fd/", "1 MiB"]);
    assert_refused(sources, &["/dev/fd/", "1 MiB"]);
}

#[test]
fn a_pipe_that_gives_nothing_is_an_error_and_not_the_defaults() {
    let (_pipe, path) = piped("pools.io.max = 64");
    load(sources().file(&path));
    assert_refused(sources().file(path), &["/dev/fd/", "gave nothing"]);
}

#[test]
fn a_reload_opens_no_pipe_that_has_replaced_a_file() {
    let ((_pipe, pipe), (_directory, path)) = (piped("pools.io.max = 9"), file("# none"));
    let sources = sources().file(&path);
    let loaded = load(sources.clone());
    fs::remove_file(&path).unwrap();
    symlink(pipe, path).unwrap();
    assert_problems(sources.reload(&loaded), &[&["pools.toml", "from the start"]]);
}
