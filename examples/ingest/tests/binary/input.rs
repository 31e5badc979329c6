//! Lines and names that are unusual or wrong.

use std::fs;

use crate::site::{Site, event};

#[test]
fn each_bad_line_is_a_dead_letter_with_its_number_and_cause() {
    let site = Site::new();
    let good = |id| event("acme", "a", id);
    let padded = |id, length: usize| " ".repeat(length - good(id).len()) + &good(id);
    let lines: [(Vec<u8>, Option<&str>); 16] = [
        (format!("\u{feff}{}", good("mark")).into(), None),
        (good("crlf").replace('\n', "\r\n").into(), None),
        (b"\n".into(), None),
        (b" \t\r\n".into(), None),
        (b"{\"tenant\": \"\xff\"}\n".into(), Some("invalid utf-8")),
        (b"{\"tenant\": }\r\n".into(), Some("expected value at column 12")),
        (b"[\"acme\", \"a\", \"x\", 1, null]\n".into(), Some("not an array")),
        (b"7\n".into(), Some("expected an event")),
        (good("x").replace("cents", "euros").into(), Some("missing field `cents`")),
        (("x".repeat(5_000_000) + "\n").into(), Some("the line has 5000001 bytes")),
        (padded("longest", 65_536).into(), None),
        (padded("x", 65_537).into(), Some("the limit is 65536")),
        (event("", "a", "x").into(), Some("1 to 64 bytes")),
        (event(&"n".repeat(65), "a", "x").into(), Some("1 to 64 bytes")),
        (b"\0\0\0\n".into(), Some("expected value")),
        (good("unended").trim_end().into(), None),
    ];
    site.write("events.jsonl", Vec::from_iter(lines.iter().flat_map(|(line, _)| line.clone())));
    site.start(&["events.jsonl"]).end();

    assert_eq!(site.ids("acme", "a"), ["mark", "crlf", "longest", "unended"]);
    let bad = (1..).zip(&lines).filter_map(|(number, (_, cause))| Some((number, (*cause)?)));
    let (bad, letters) = (Vec::from_iter(bad), site.dead_letters());
    assert_eq!(letters.len(), bad.len(), "{letters:#?}");
    for (letter, (number, cause)) in letters.iter().zip(bad) {
        assert!(letter.line == number && letter.cause.contains(cause), "{letter:?}");
        assert!(letter.source.ends_with("events.jsonl") && letter.text.len() <= 256, "{letter:?}");
    }
}

#[test]
fn every_tenant_has_a_file_of_its_own_inside_the_directory() {
    let site = Site::new();
    let (longest, longest_file) = ("é".repeat(32), "%C3%A9".repeat(32));
    let tenants = [
        ("acme", "acme"),
        ("Acme", "%41cme"),
        ("%41cme", "%2541cme"),
        ("..", "%2E%2E"),
        ("../up", "%2E%2E%2Fup"),
        ("a/b", "a%2Fb"),
        (":memory:", "%3Amemory%3A"),
        ("two\nlines\0", "two%0Alines%00"),
        ("*", "%2A"),
        (&longest, &longest_file),
    ];
    site.write("events.jsonl", tenants.map(|(tenant, file)| event(tenant, "a", file)).concat());
    site.start(&["events.jsonl"]).end();

    assert_eq!(fs::read_dir(site.path("data/tenants")).unwrap().count(), tenants.len());
    for (_, file) in tenants {
        assert_eq!(site.ids(file, "a"), [file]);
    }
}
