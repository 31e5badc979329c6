//! What only a whole program shows: its build time, and loading and listing its pools.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;
use std::{collections::HashSet, env, fs};

use anyhow::{Result, ensure};

use crate::machine;
use crate::method::Quartiles;
use crate::report::{figure, table};
use crate::rounds::output_of;

const MAIN: &str = include_str!("../apps/main.rs");

pub(crate) fn report(rounds: u16) -> Result<()> {
    let app = App::create()?;
    println!("{}\n\n## Building a small program\n", machine::description()?);
    println!("It depends on {} crates, pooltask's own included.\n", app.crates()?);
    let header =
        ["Profile", "Clean build", "Its own crate", "With 100 more derives", "As functions"];
    println!("{}", table(&header, [app.build_times("dev")?, app.build_times("release")?]));

    println!("\n## Loading and listing\n\nThe first call in a process; the file sets each pool.\n");
    let header = ["Pools", "`Pools::load()`", "With a file", "The listing"];
    let rows = [10, 100, 1_000].map(|pools| app.load_times(pools, rounds));
    println!("{}", table(&header, rows.into_iter().collect::<Result<Vec<_>>>()?));
    Ok(())
}

/// Writes task number `index`, given the keys of its pool.
type Form = fn(index: usize, keys: &str) -> String;

fn derived_task(index: usize, keys: &str) -> String {
    format!(
        "#[derive(PoolTask)]
        #[pool({keys})]
        pub struct Task{index}(u64);
        impl Task for Task{index} {{
            type Output = u64;
            fn run(self, _: &Context) -> u64 {{ self.0 }}
        }}\n"
    )
}

fn function_task(index: usize, keys: &str) -> String {
    format!("#[pooltask::task({keys})] pub fn task{index}(n: u64) -> u64 {{ n }}\n")
}

/// A generated package, beside this program.
struct App(PathBuf);

impl App {
    fn create() -> Result<Self> {
        let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
        let app = Self(env::current_exe()?.with_file_name("generated-app"));
        fs::create_dir_all(app.0.join("src"))?;
        let manifest = format!(
            "[workspace]\n[package]\nname = 'app'\nedition = '2024'\n\
             [dependencies]\npooltask = {{ path = {:?} }}\n",
            workspace.join("pool"),
        );
        fs::write(app.0.join("Cargo.toml"), manifest)?;
        fs::copy(workspace.join("Cargo.lock"), app.0.join("Cargo.lock"))?;
        app.declare(1, derived_task)?;
        // Downloads are no part of a build's time.
        app.cargo(&["fetch"])?;
        app.cargo(&["clean"])?;
        Ok(app)
    }

    fn declare(&self, pools: usize, form: Form) -> Result<()> {
        const SIZES: &str = r#"core = 2, max = "4 * cpus", queue = "bounded(100)""#;
        let declarations = (0..pools).map(|index| {
            // The program's `main` submits the first, as a derived task.
            let form = if index == 0 { derived_task } else { form };
            form(index, &format!("name = \"p{index}\", {SIZES}"))
        });
        Ok(fs::write(
            self.0.join("src/main.rs"),
            MAIN.to_owned() + &String::from_iter(declarations),
        )?)
    }

    fn cargo(&self, arguments: &[&str]) -> Result<String> {
        let mut cargo = Command::new(env!("CARGO"));
        // Without these a cache, or a target directory shared with this program, would be timed.
        cargo
            .env("CARGO_TARGET_DIR", "target")
            .env("CARGO_INCREMENTAL", "0")
            .env("RUSTC_WRAPPER", "");
        output_of(cargo.current_dir(&self.0).args(arguments))
    }

    fn crates(&self) -> Result<usize> {
        let tree = self.cargo(&["tree", "--prefix=none", "--no-dedupe"])?;
        Ok(tree.lines().skip(1).collect::<HashSet<_>>().len())
    }

    fn build_times(&self, profile: &str) -> Result<Vec<String>> {
        let mut row = vec![profile.to_owned()];
        // Only the first build has dependencies to compile.
        let (derived, function): (Form, Form) = (derived_task, function_task);
        for (pools, form) in [(1, derived), (1, derived), (101, derived), (101, function)] {
            self.declare(pools, form)?;
            let start = Instant::now();
            self.cargo(&["build", "--profile", profile])?;
            row.push(format!("{:.2} s", start.elapsed().as_secs_f64()));
        }
        Ok(row)
    }

    fn load_times(&self, pools: usize, rounds: u16) -> Result<Vec<String>> {
        self.declare(pools, derived_task)?;
        self.cargo(&["build", "--release"])?;
        let settings = (0..pools).map(|index| format!("[pools.p{index}]\nmax = 8\n"));
        fs::write(self.0.join("sizes.toml"), String::from_iter(settings))?;

        let run = |environment: &[(&str, &str)]| -> Result<[f64; 2]> {
            let mut app = Command::new(self.0.join("target/release/app"));
            app.current_dir(&self.0).env_clear().envs(environment.iter().copied());
            let output = output_of(&mut app)?;
            let numbers =
                output.split_whitespace().map(str::parse).collect::<Result<Vec<_>, _>>()?;
            ensure!(numbers[0] == pools as f64, "{} of {pools} pools were loaded", numbers[0]);
            Ok([numbers[1], numbers[2]])
        };
        let mut columns = [const { Vec::new() }; 3];
        for _ in 0..rounds {
            let [load, listing] = run(&[])?;
            let [with_file, _] = run(&[("POOL_CONFIG", "sizes.toml")])?;
            columns.iter_mut().zip([load, with_file, listing]).for_each(|(c, time)| c.push(time));
        }
        let times = columns.map(|samples| figure(Quartiles::of(samples), " µs"));
        Ok([pools.to_string()].into_iter().chain(times).collect())
    }
}
