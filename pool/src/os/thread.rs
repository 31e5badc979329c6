//! A new thread's name, and the size of its stack.

use std::fmt::Display;
use std::sync::LazyLock;
use std::{env, fs};

use pooltask_config::Spec;

use super::stack::{self, PANIC_STACK};
use crate::sync::thread::{self, Builder};

/// Linux cuts a thread's name to this many bytes.
const KERNEL_NAME_BYTES: usize = 15;
/// Smaller stacks are raised to this, or a task's panic would abort the process.
const LEAST_STACK: usize = 2 * PANIC_STACK;

/// What the standard library documents as its default.
static DEFAULT_STACK: LazyLock<usize> = LazyLock::new(|| {
    env::var("RUST_MIN_STACK").ok().and_then(|bytes| bytes.parse().ok()).unwrap_or(2 << 20)
});

/// The name and the stack size for one of a pool's threads.
pub(crate) struct ThreadPlan {
    name: String,
    /// The length of the name's suffix, such as `-12` or `-timer`.
    suffix_bytes: usize,
    stack_size: usize,
}

impl ThreadPlan {
    pub(crate) fn worker(spec: &Spec, index: usize) -> Self {
        Self::new(spec, index, spec.stack_size())
    }

    pub(crate) fn timer(spec: &Spec) -> Self {
        Self::new(spec, "timer", None)
    }

    pub(crate) fn sampler(spec: &Spec) -> Self {
        Self::new(spec, "sizer", None)
    }

    fn new(spec: &Spec, suffix: impl Display, stack_size: Option<usize>) -> Self {
        let name = format!("{}-{suffix}", spec.thread_name());
        let stack_size = stack_size.unwrap_or(*DEFAULT_STACK).max(LEAST_STACK);
        let suffix_bytes = name.len() - spec.thread_name().len();
        Self { name, suffix_bytes, stack_size }
    }

    pub(crate) fn builder(&self) -> Builder {
        let builder = Builder::new().name(self.name.clone());
        // A model's threads are coroutines, whose stacks loom sizes.
        if cfg!(pooltask_loom) { builder } else { builder.stack_size(self.stack_size) }
    }

    /// Called first on the new thread.
    pub(crate) fn apply(self) {
        stack::assume_size(self.stack_size);
        // Linux has cut the suffix off a long name, so all the pool's threads look alike in `top`.
        // This shortens the prefix instead.
        let is_cut = cfg!(target_os = "linux") && self.name.len() > KERNEL_NAME_BYTES;
        if is_cut && thread::current().name() == Some(&self.name) {
            let (prefix, suffix) = self.name.split_at(self.name.len() - self.suffix_bytes);
            let fits = |&end: &usize| prefix.is_char_boundary(end);
            let end = (0..=KERNEL_NAME_BYTES - suffix.len()).rfind(fits).unwrap_or(0);
            let _ = fs::write("/proc/thread-self/comm", format!("{}{suffix}", &prefix[..end]));
        }
    }
}
