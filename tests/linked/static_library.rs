//! Pools in a static library, built in debug and linked by a C compiler.

#![cfg(target_os = "linux")]

use std::path::Path;
use std::process::Command;

const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// What the C program prints under some settings, when it is linked with these arguments.
fn printed(arguments: &[&str], settings: &str) -> String {
    let target = Path::new(SCRATCH).parent().unwrap();
    let build = ["build", "--package", "fixture-static-library", "--target-dir"];
    // Without it, modules share object files, and the linker leaves no pool out.
    output(Command::new(env!("CARGO")).env("CARGO_INCREMENTAL", "1").args(build).arg(target));

    let program = Path::new(SCRATCH).join("static-library");
    let main = concat!(env!("CARGO_MANIFEST_DIR"), "/../fixtures/static-library/main.c");
    let mut link = Command::new("cc");
    link.current_dir(target.join("debug")).arg(main).args(arguments);
    output(link.args(["-lm", "-o"]).arg(&program));
    output(Command::new(program).env("SETTINGS", settings))
}

#[test]
fn a_pool_that_the_linker_left_out_is_found_with_the_flag_that_the_error_and_the_manual_give() {
    const LIBRARY: &str = "libfixture_static_library.a";
    assert!(printed(&[LIBRARY], "").lines().any(|name| name == "io"));
    let error = printed(&[LIBRARY], "pools.archive.max = 7");
    assert!(error.contains("unknown pool") && error.contains("`--whole-archive`"), "{error}");

    let whole = |library| ["-Wl,--whole-archive", library, "-Wl,--no-whole-archive"];
    assert!(include_str!("../../docs/recipes.md").contains(&whole("libapp.a").join(" ")));
    let names = printed(&whole(LIBRARY), "pools.archive.max = 7\npools.mail.max = 7");
    assert_eq!(
        names,
        "archive\nidentity\nio\nlibrary_internal\nlibrary_offload\nmail\nspare\ntape\n"
    );
}
