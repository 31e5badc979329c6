//! The pools that `pools.toml` names.

#![allow(dead_code, reason = "the pools are only listed")]

use pooltask::{Context, Pool, PoolTask, Task};

macro_rules! with_defaults {
    ($($name:ident)*) => {$(
        #[derive(Pool)]
        struct $name;
    )*};
}

with_defaults! {
    Untouched Bare Canonical Kebab Camel Shouted Spaced Quoted Requoted Inline InlineLines Dotted Root
    Hex Octal Binary Fractions Arithmetic Functions Nested Limits Capped NoCore HTTPFetch Qualified
    Present Split Größe Small Clock Calendar Terms Bytes Kilo Mega Giga Tera Peta Exa Exponent
}

#[derive(Pool)]
#[pool(core = 4, max = 16, queue = "bounded(100)", reject = "caller_runs", keep_alive = "5s")]
struct Declared;

#[derive(Pool)]
#[pool(core = 6, queue = "bounded(10)", queue_timeout = "1s", stack_size = "1MiB")]
struct Cleared;

#[derive(Pool)]
#[pool(name = "given-name")]
struct Renamed;

#[derive(PoolTask)]
#[pool(core = 2)]
struct SendMail;

impl Task for SendMail {
    type Output = ();

    fn run(self, _: &Context) {}
}

mod mail {
    #[derive(pooltask::Pool)]
    struct Io;
}

mod disk {
    #[derive(pooltask::Pool)]
    struct Io;
}

fn first() {
    #[derive(Pool)]
    struct Local;
}

fn second() {
    #[derive(Pool)]
    struct Local;
}
