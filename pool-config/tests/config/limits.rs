//! Input that is too large, too deep or not a file.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use pooltask_config::{Key, MAX_FILE_BYTES, MAX_VALUE_BYTES, Sources};

use crate::fixtures::{assert_refused, file, load, program, sources};

/// Loads on a small stack, and fails instead of hanging.
fn error_of(sources: Sources) -> String {
    let (sender, receiver) = mpsc::channel();
    let load = move || sender.send(sources.load(&program()).unwrap_err().to_string());
    thread::Builder::new().stack_size(256 << 10).spawn(load).unwrap();
    receiver.recv_timeout(Duration::from_secs(120)).unwrap()
}

#[test]
fn a_file_may_be_exactly_as_large_as_the_limit() {
    let (_directory, path) = file("#".repeat(MAX_FILE_BYTES));
    assert_eq!(load(sources().file(&path)).files(), [path]);

    let (_directory, path) = file("#".repeat(MAX_FILE_BYTES + 1));
    assert_refused(sources().file(path), &["1 MiB"]);
    assert_refused(sources().toml("#".repeat(MAX_FILE_BYTES + 1)), &["1 MiB"]);
}

#[test]
fn a_directory_is_not_a_file() {
    let (directory, _) = file("");
    assert_refused(sources().file(directory.path()), &["a directory"]);
}

#[cfg(unix)]
#[test]
fn an_endless_device_is_refused_unread() {
    assert!(error_of(sources().file("/dev/zero")).contains("regular file"));
}

#[test]
fn deep_nesting_is_refused_before_it_is_parsed() {
    let dotted = ["a"; 70].join(".");
    for text in [
        format!("a = {}", "[".repeat(100_000)),
        format!("a = {}", "{a=".repeat(100_000)),
        format!("a = {}", "{a=[}".repeat(100_000)),
        format!("a = {}1{}", format!("{{{dotted}=").repeat(70), "}".repeat(70)),
        format!("[{}]", ["a"; 100_000].join(".")),
    ] {
        assert!(error_of(sources().toml(text)).contains("<toml>:1: nested"));
    }
}

#[test]
fn the_deepest_input_that_is_parsed_fits_a_small_stack() {
    let dotted = ["a"; 9].join(".");
    let nested = format!("{{{dotted}=").repeat(8);
    let text = format!("[{dotted}]\n{dotted} = {nested}1{}", "}".repeat(8));
    assert!(error_of(sources().toml(text)).contains("unexpected `a`"));

    assert!(error_of(sources().set("io", "max", "(".repeat(MAX_VALUE_BYTES))).contains("nested"));
    Key::Max.check(&format!("{}1{}", "(".repeat(8), ")".repeat(8))).unwrap();
}

#[test]
fn huge_names_and_values_give_short_messages() {
    let huge = "x_".repeat(200_000);
    for sources in [
        sources().toml(format!("[pools.{huge}]")),
        sources().toml(format!("pools.io.{huge} = 1")),
        sources().toml(format!("pools.io.max = {huge}")),
        sources().toml("=\n".repeat(50_000)),
        sources().env_from([("POOL_IO_MAX", "[".repeat(1 << 20))]),
        sources().env_from([("POOL_PROFILE", &huge)]),
        sources().env_from([("POOL_CONFIG", &huge)]),
    ] {
        let message = error_of(sources);
        assert!(message.len() < 4_000, "{}", &message[..200]);
    }
    let stranger = sources().env_from([(format!("POOL_{huge}MAX"), "1")]);
    assert_eq!(load(stranger).ignored_variables().len(), 1);
}

#[test]
fn a_flood_of_mistakes_is_counted_whole_and_printed_in_part() {
    let text: String = (0..1_000).map(|number| format!("[pools.other{number}]\n")).collect();
    let error = sources().toml(text).load(&program()).unwrap_err();
    assert_eq!((error.iter().len(), error.to_string().lines().count()), (1_000, 202));
    assert!(error.to_string().ends_with("and 800 more"));
    assert_eq!(error.iter().filter(|problem| problem.message().contains("`io`")).count(), 200);

    let bad_lines = |count| sources().toml("=\n".repeat(count)).load(&program()).unwrap_err();
    assert_eq!([3, 32_768, 32_769].map(|count| bad_lines(count).iter().len()), [3, 20, 1]);
}

#[test]
fn control_characters_never_reach_the_terminal() {
    let text = r#"pools."\u001b[2J\u202e".max = "\u0007""#;
    let message = error_of(sources().toml(text).env_from([("POOL_CONFIG", "\u{1b}[2J")]));
    let loaded = load(sources().env_from([("POOL_\u{1b}[2J", "1"), ("POOL_IO_MAX", "2\n*\tcpus")]));
    for shown in [message, loaded.explain(loaded.pools()).to_string()] {
        assert!(shown.contains(r"\u{1b}[2J"), "{shown}");
        assert!(!shown.contains(|c: char| c.is_control() && c != '\n' || c == '\u{202e}'));
    }
}

#[test]
fn a_long_list_is_kept_whole_and_printed_in_part() {
    let text: String = (0..1_000).map(|number| format!("[profile.p{number}]\n")).collect();
    let checked = sources().toml(text).check(&program()).unwrap();
    assert_eq!(checked.profiles.len(), 1_000);
    assert!(checked.to_string().ends_with(" and 950 more)"), "{checked}");
}
