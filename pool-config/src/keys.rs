//! The one table of keys.

/// Passes every key's row to the macro `$define`, which makes its own items from them.
///
/// | Part of a row | Gives |
/// |---|---|
/// | The first comment and the two names | The [`Key`](crate::Key), its spelling and its one sentence |
/// | `syntax` | The parser, the text, the schema and the type of the `Spec`'s field |
/// | `reaches` | Whether a live change reaches the `WholePool` or only `NewThreads` |
/// | `values` | What messages and the manual tell people to write |
/// | `default` | The default in words, and as code, which may use the keys above it by name |
/// | `get` | What the `Spec`'s accessor returns |
/// | `set` | What the `ThreadPoolBuilder`'s method takes, and the text that it sets |
#[doc(hidden)]
#[macro_export]
macro_rules! keys {
    ($define:ident) => {
        $define! {
            /// Threads that stay when the pool is idle.
            Core core {
                syntax: grammar::Threads<0>,
                reaches: WholePool,
                values: "a count such as `4` or `2 * cpus`",
                default: "`cpus`, or 1 where `grow` is `auto`"
                    => |pool| if pool.sizes_itself() { 1 } else { pool.cpus() },
                get: usize,
                set: |threads: usize| threads,
            }
            /// The most threads that the pool may have.
            Max max {
                syntax: grammar::Threads<1>,
                reaches: WholePool,
                values: "a count of at least 1, such as `16` or `4 * cpus`",
                default: "`core`, or `cpus` where `core` is 0"
                    => |pool| if core == 0 { pool.cpus() } else { core },
                get: usize,
                set: |threads: usize| threads,
            }
            /// Where tasks wait for a thread.
            Queue queue {
                syntax: $crate::Queue,
                reaches: WholePool,
                values: "`bounded(count)`, `unbounded`, `handoff`, `priority(count)` or \
`priority(unbounded)`",
                default: "`bounded(1024)`" => |_| $crate::Queue::Bounded(1024),
                get: $crate::Queue,
                set: |queue: $crate::Queue| queue,
            }
            /// What a submit does when the threads and the queue are full.
            Reject reject {
                syntax: $crate::Reject,
                reaches: WholePool,
                values: "`abort`, `caller_runs`, `discard`, `discard_oldest`, `block` or \
`block(duration)`",
                default: "`abort`" => |_| $crate::Reject::Abort,
                get: $crate::Reject,
                set: |policy: $crate::Reject| policy,
            }
            /// When threads beyond `core` start: once the queue is full, at once, or while they add throughput.
            Grow grow {
                syntax: $crate::Grow,
                reaches: WholePool,
                values: "`queue_first`, `eager` or `auto`",
                // Behind a queue that never fills, `queue_first` would never reach `max`.
                default: "`queue_first` if the declaration names a `queue` and the queue in force \
has a bound, else `eager`"
                    => |pool| match queue.bound() {
                        Some(_) if pool.declares($crate::Key::Queue) => $crate::Grow::QueueFirst,
                        _ => $crate::Grow::Eager,
                    },
                get: $crate::Grow,
                set: |order: $crate::Grow| order,
            }
            /// How long a thread beyond `core` stays idle before it exits.
            KeepAlive keep_alive {
                syntax: Duration,
                reaches: WholePool,
                values: "a duration such as `500ms`, `60s` or `5m`",
                default: "`60s`" => |_| Duration::from_secs(60),
                get: Duration,
                set: |idle: Duration| $crate::duration_text(idle),
            }
            /// Whether core threads also exit after `keep_alive`.
            CoreTimeout core_timeout {
                syntax: bool,
                reaches: WholePool,
                values: "`true` or `false`",
                default: "`false`" => |_| false,
                get: bool,
                set: |on: bool| on,
            }
            /// Whether core threads start at load, before any task.
            Prestart prestart {
                syntax: bool,
                reaches: WholePool,
                values: "`true` or `false`",
                default: "`false`" => |_| false,
                get: bool,
                set: |on: bool| on,
            }
            /// A task that waited longer than this expires and never runs.
            QueueTimeout queue_timeout {
                syntax: Option<grammar::QueueTimeout>,
                reaches: WholePool,
                values: "a duration such as `30s`, or `none`",
                default: "`none`" => |_| None,
                /// `None` is no limit.
                get: Option<Duration>,
                /// Zero is an error.
                set: |wait: Duration| $crate::duration_text(wait),
            }
            /// A task that has run for this long is asked to stop.
            RunTimeout run_timeout {
                syntax: Option<grammar::RunTimeout>,
                reaches: WholePool,
                values: "a duration such as `30s`, or `none`",
                default: "`none`" => |_| None,
                /// `None` is no limit.
                get: Option<Duration>,
                /// Zero is an error.
                set: |limit: Duration| $crate::duration_text(limit),
            }
            /// The most that the weights of unfinished tasks may add up to.
            MaxWeight max_weight {
                syntax: Option<grammar::Weight>,
                reaches: WholePool,
                values: "a size such as `1000` or `256MiB`, or `none`",
                default: "`none`" => |_| None,
                /// `None` is no limit.
                get: Option<u64>,
                /// Zero is an error.
                set: |weight: u64| weight,
            }
            /// The most unfinished tasks that one order key may have.
            MaxPerKey max_per_key {
                syntax: Option<grammar::TasksPerKey>,
                reaches: WholePool,
                values: "a count of at least 1, such as `100`, or `none`",
                default: "`none`" => |_| None,
                /// `None` is no limit.
                get: Option<usize>,
                /// Zero is an error.
                set: |tasks: usize| tasks,
            }
            /// The most tasks that start in some time.
            Rate rate {
                syntax: Option<$crate::Rate>,
                reaches: WholePool,
                values: "a rate such as `100/s`, `10/m`, `2/h` or `5/250ms`, or `none`",
                default: "`none`" => |_| None,
                /// `None` is no limit.
                get: Option<$crate::Rate>,
                /// It takes a rate such as `"100/s"`.
                set: |rate: impl std::fmt::Display| rate,
            }
            /// Whether tasks are kept from starting.
            Paused paused {
                syntax: bool,
                reaches: WholePool,
                values: "`true` or `false`",
                default: "`false`" => |_| false,
                get: bool,
                set: |on: bool| on,
            }
            /// Whether wait and run times are recorded.
            Timing timing {
                syntax: bool,
                reaches: WholePool,
                values: "`true` or `false`",
                default: "`false`" => |_| false,
                get: bool,
                set: |on: bool| on,
            }
            /// The stack size of new threads.
            StackSize stack_size {
                syntax: Option<grammar::StackSize>,
                reaches: NewThreads,
                values: "a size such as `512KiB` or `8MiB`, or `default`",
                default: "`default`, the standard library's" => |_| None,
                /// It is in bytes, and `None` is the standard library's.
                get: Option<usize>,
                set: |bytes: usize| bytes,
            }
            /// The prefix of new threads' names.
            ThreadName thread_name {
                syntax: grammar::Label,
                reaches: NewThreads,
                values: "some text without control characters",
                default: "the pool's name" => |pool| pool.name.to_owned(),
                /// It has no control characters.
                get: &str,
                set: |prefix: impl std::fmt::Display| prefix,
            }
            /// The niceness of new threads, on Linux.
            Nice nice {
                syntax: Option<grammar::Niceness>,
                reaches: NewThreads,
                values: "a whole number from `-20` to `19`, where higher yields more, or `none`",
                default: "`none`, that of the thread that built the pool" => |_| None,
                /// `None` is that of the thread that built the pool.
                get: Option<i32>,
                set: |niceness: i32| niceness,
            }
            /// The processors that new threads may run on, on Linux.
            Affinity affinity {
                syntax: Option<$crate::cpu_list::CpuList>,
                reaches: NewThreads,
                values: "a CPU list such as `0-3,8`, or `none`",
                default: "`none`, those of the thread that built the pool" => |_| None,
                /// They are in order, and `None` is those of the thread that built the pool.
                get: Option<&[usize]>,
                /// It takes a CPU list such as `"0-3,8"`.
                set: |cpus: impl std::fmt::Display| cpus,
            }
        }
    };
}
