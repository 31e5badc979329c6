//! `examples/checksum`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::process::{Command, Output};
use std::{fs, io};

use tempfile::TempDir;
use test_support::watchdog;

use crate::{example, make_fifo};

/// More files than a batch, more directories than a queue, a large file and every odd kind.
fn tree() -> TempDir {
    let directory = TempDir::new().unwrap();
    let root = directory.path();
    for n in 0..300 {
        fs::create_dir_all(root.join(format!("nested/{n}/empty"))).unwrap();
        fs::write(root.join(format!("nested/{n}/file")), n.to_string()).unwrap();
        fs::write(root.join(format!("flat{n}")), vec![b'x'; n]).unwrap();
    }
    for name in [&b"a b"[..], b"back\\slash", b"new\nline", b"\r", b"\t*-", b".hidden", b"\xff\xfe"]
    {
        fs::write(root.join(OsStr::from_bytes(name)), name).unwrap();
    }
    fs::write(root.join("large"), vec![7; 1_200_000]).unwrap();
    for (target, link) in [("large", "to_file"), (".", "loop"), ("absent", "dangling")] {
        symlink(target, root.join(link)).unwrap();
    }
    make_fifo(&root.join("fifo"));
    directory
}

fn sorted_lines(output: &Output) -> Vec<String> {
    let lines = output.stdout.split_inclusive(|&byte| byte == b'\n');
    let mut lines = Vec::from_iter(lines.map(|line| line.escape_ascii().to_string()));
    lines.sort();
    lines
}

fn stderr(output: &Output) -> &str {
    str::from_utf8(&output.stderr).unwrap()
}

#[cfg(target_os = "linux")]
#[test]
fn it_prints_what_find_and_sha256sum_print() {
    let tree = tree();
    for roots in [&["."][..], &["nested//"], &["loop", "loop/nested/7", "fifo", "a b", "absent"]] {
        let mut checksum = example("checksum", &tree);
        let _watchdog = watchdog();
        let mut find = Command::new("find");
        find.current_dir(&tree).args(roots).args(["-type", "f", "-exec", "sha256sum", "{}", "+"]);
        let (ours, theirs) = (checksum.args(roots).output().unwrap(), find.output().unwrap());
        assert!(!ours.stdout.is_empty());
        assert_eq!(sorted_lines(&ours), sorted_lines(&theirs), "{roots:?}");
        assert_eq!(ours.status.code(), theirs.status.code(), "{roots:?}");
    }
}

#[test]
fn no_policy_loses_a_file_in_silence() {
    let tree = tree();
    let all = sorted_lines(&example("checksum", &tree).output().unwrap());
    let _watchdog = watchdog();
    let settings = TempDir::new().unwrap();
    let file = settings.path().join("tight.toml");
    for policy in ["abort", "block", "caller_runs", "discard", "discard_oldest"] {
        let text = format!("[pools.'*']\nmax = 1\nqueue = 'handoff'\nreject = '{policy}'");
        fs::write(&file, text).unwrap();
        let output = example("checksum", &tree).env("POOL_CONFIG", &file).output().unwrap();
        if policy.starts_with("discard") {
            assert!(stderr(&output).contains("files are missing"), "{policy}");
            assert_eq!(output.status.code(), Some(1));
        } else {
            assert!(output.status.success(), "{policy}: {}", stderr(&output));
            assert_eq!(sorted_lines(&output), all, "{policy}");
        }
    }
}

#[test]
fn a_file_a_profile_and_a_variable_each_change_the_pools() {
    let directory = TempDir::new().unwrap();
    let text = "pools.hash.core = 3\nprofile.prod.pools.hash.core = 5";
    fs::write(directory.path().join("pools.toml"), text).unwrap();
    let variables = [("POOL_PROFILE", "prod"), ("POOL_HASH_CORE", "7")];
    for (count, core) in ["3", "5", "7"].into_iter().enumerate() {
        let mut checksum = example("checksum", &directory);
        let output = checksum.envs(variables[..count].iter().copied()).output().unwrap();
        let row = stderr(&output).lines().find(|line| line.starts_with("hash")).unwrap();
        assert_eq!(row.split_whitespace().nth(1), Some(core));
    }
}

#[test]
fn a_reader_that_has_left_ends_the_run_without_a_complaint() {
    let tree = tree();
    let mut checksum = example("checksum", &tree);
    let _watchdog = watchdog();
    let (reader, writer) = io::pipe().unwrap();
    // Until it runs its program, another test's child may hold the reader open too.
    drop(reader);
    test_support::eventually("the pipe breaks", || io::Write::write(&mut &writer, b".").is_err());
    let output = checksum.stdout(writer).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(stderr(&output).starts_with("pool "), "{}", stderr(&output));
}
