//! What the documents point to exists: files, headings and tests.

use std::fs;
use std::path::{Path, PathBuf};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// The repository's files of one kind. A link is left out, as its target is there too.
fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let (path, kind) = (entry.path(), entry.file_type().unwrap());
        if kind.is_dir() && !path.ends_with("target") && !path.ends_with(".git") {
            found.extend(files(&path, extension));
        } else if kind.is_file() && path.extension().is_some_and(|it| it == extension) {
            found.push(path);
        }
    }
    found
}

fn has_heading(page: &Path, anchor: &str) -> bool {
    let to_anchor = |heading: &str| {
        let words = heading.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-");
        words.replace(|it: char| !it.is_alphanumeric() && !"-_".contains(it), "")
    };
    let text = fs::read_to_string(page).unwrap();
    text.lines().any(|line| line.starts_with('#') && to_anchor(line) == anchor)
}

#[test]
fn every_link_leads_to_a_file_and_its_heading() {
    let (mut links, mut broken) = (0, Vec::new());
    for page in files(Path::new(ROOT), "md") {
        let text = fs::read_to_string(&page).unwrap();
        let targets = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for target in targets.filter(|target| !target.contains("://")) {
            let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
            let file = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            if !file.exists() || !anchor.is_empty() && !has_heading(&file, anchor) {
                broken.push(format!("{}: {target}", page.display()));
            }
            links += 1;
        }
    }
    assert!(links > 0 && broken.is_empty(), "{broken:#?}");
}

#[test]
fn every_test_that_is_named_for_a_promise_exists() {
    let sources = files(&Path::new(ROOT).join("tests"), "rs");
    let code = String::from_iter(sources.iter().map(|file| fs::read_to_string(file).unwrap()));
    let (_, table) = include_str!("../README.md").split_once("| Promise |").unwrap();
    let names = table.split('`').skip(1).step_by(2);
    let missing = Vec::from_iter(names.filter(|name| !code.contains(&format!("fn {name}("))));
    assert!(missing.is_empty(), "{missing:#?}");
}
