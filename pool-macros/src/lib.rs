//! The macros of `pooltask`. Depend on that crate, which re-exports them.

#![forbid(unsafe_code)]

// A derive passes through four stages: `attr` cuts `#[pool(...)]` into entries, `ast` reads the
// type around it, `valid` decides what the entries mean, and `expand` writes the code. No stage
// stops at a mistake. It records the error and leaves out what was wrong, so the impls are always
// written and the type's uses add no errors of their own. `function` makes a struct for `#[task]`,
// and sends it through the same stages.

mod ast;
mod attr;
mod doc;
mod errors;
mod expand;
mod function;
mod keyword;
mod task_type;
mod valid;
mod value;

use proc_macro::TokenStream;
use syn::{DeriveInput, parse_macro_input};

use crate::ast::{Derive, Input};
use crate::errors::Errors;

/// Gives a task type a pool: one of its own, or with `on`, another type's.
///
/// The type is a struct or an enum that implements `Task`. A generic type has one pool for all its
/// instantiations. The derive also implements `IntoFuture`, so `task.await` runs the task.
///
/// ```
/// use pooltask::{Context, PoolTask, Task};
///
/// /// Counts the words of uploaded documents.
/// #[derive(PoolTask)]
/// #[pool(core = 4, max = "4 * cpus", queue = "bounded(100)", reject = "caller_runs")]
/// struct WordCount(String); // declares the pool "word_count"
///
/// impl Task for WordCount {
///     type Output = usize;
///
///     fn run(self, _: &Context) -> usize {
///         self.0.split_whitespace().count()
///     }
/// }
/// ```
///
/// # The `pool` attribute
///
/// The attribute is optional, and several on one type add up. It takes every setting that
/// `pools.toml` takes, and checks them at compile time. Numbers, `true` and `false` are written as
/// they are, and every other value goes in quotes. `cpus` is counted when the program runs.
///
/// Beside `on`, the keys `max`, `queue`, `rate`, `paused` and `run_timeout` are limits of the task
/// type's own, inside that pool: `#[pool(on = Db, max = 2, rate = "5/s")]`.
///
/// These keys belong to the attribute alone:
///
/// | Key | Meaning | Default |
/// |---|---|---|
/// | `name = "io"` | The pool's name in configuration and listings. | the type's name in snake case |
/// | `on = Io` | Run on the pool of `Io`, which derives `Pool` or `PoolTask` and holds the name and settings. | a pool of its own |
/// | `fixed(max, queue)` | Keys that the code depends on, which no file, variable or call can change. | none |
/// | `standalone = true` | For libraries: where no pools are in use, tasks go to one pool for the whole process, which nothing drains. | `false` |
/// | `crate = path` | Where `pooltask` is, if it is renamed or re-exported. | `::pooltask` |
#[proc_macro_derive(PoolTask, attributes(pool))]
pub fn derive_pool_task(input: TokenStream) -> TokenStream {
    run(Derive::PoolTask, &parse_macro_input!(input))
}

/// Declares a pool for several task types to share.
///
/// The `pool` attribute is that of [`PoolTask`], without `on`.
///
/// ```
/// use pooltask::{Context, Pool, PoolTask, Task};
///
/// /// Talks to disks and networks.
/// #[derive(Pool)]
/// #[pool(core = "2 * cpus")]
/// struct Io;
///
/// #[derive(PoolTask)]
/// #[pool(on = Io)]
/// struct Remove(std::path::PathBuf);
///
/// impl Task for Remove {
///     type Output = std::io::Result<()>;
///
///     fn run(self, _: &Context) -> Self::Output {
///         std::fs::remove_file(self.0)
///     }
/// }
/// ```
#[proc_macro_derive(Pool, attributes(pool))]
pub fn derive_pool(input: TokenStream) -> TokenStream {
    run(Derive::Pool, &parse_macro_input!(input))
}

/// Makes a task of a function. Calling the function then gives the task, to submit or to await.
///
/// ```
/// use pooltask::{Pool, PoolTask, Pools};
///
/// #[derive(Pool)]
/// #[pool(core = 4)]
/// struct Db;
///
/// #[pooltask::task(on = Db, order_key = account)]
/// fn withdraw(account: u64, cents: u64) -> Result<u64, String> {
///     500_u64.checked_sub(cents).ok_or(format!("account {account} is short"))
/// }
///
/// let _pools = Pools::load()?;
/// assert_eq!(withdraw(7, 100).submit()?.join()??, 400); // or `withdraw(7, 100).await??`
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// The task is a struct, here `Withdraw`, that derives [`PoolTask`]. Its fields are the parameters,
/// and it has the function's visibility and doc comment. A first parameter of type `&Context` is
/// passed by the pool. If the return type is a `Result`, an `Err` counts as a failure.
///
/// The attribute takes all that [`#[pool(..)]`](PoolTask#the-pool-attribute) takes, and these:
///
/// | Key | Meaning |
/// |---|---|
/// | `order_key = account` | Tasks whose values are equal run one at a time, in order. Any `Hash` will do. |
/// | `weight = body.len()` | What the task counts for against `max_weight`. Any integer will do. |
/// | `priority = if urgent { 1 } else { 0 }` | In a `priority` queue, higher runs first. Any integer will do. |
/// | `struct = MakeThumbnail` | The struct's name, in place of the function's in camel case. |
/// | `derive(Clone, Debug)` | Derives for the struct. A periodic task needs `Clone`. |
///
/// The first three are expressions. They see each parameter that is `Copy` by value, and any other
/// by reference.
///
/// The function may be generic. It cannot be `async` or stand in an `impl`, and its parameters and
/// output can neither borrow nor be `impl Trait`.
#[proc_macro_attribute]
pub fn task(arguments: TokenStream, item: TokenStream) -> TokenStream {
    function::run(arguments.into(), item.into()).into()
}

fn run(derive: Derive, item: &DeriveInput) -> TokenStream {
    let mut errors = Errors::default();
    let input = Input::read(derive, item, &mut errors);
    let plan = valid::plan(&input, &mut errors);
    let mut output = errors.into_compile_errors();
    output.extend(expand::expand(&input, &plan, &proc_macro2::TokenStream::new()));
    output.into()
}
