//! What `#[task]` makes of a function. Any warning from the generated code fails the build.

#![deny(warnings)]

use std::collections::HashMap;
use std::marker::PhantomData;
use std::num::ParseIntError;
use std::str::FromStr;
use std::sync::{Arc, Mutex};

use pooltask::{Context, OrderKey, Pool, PoolTask, Task, task};
use test_support::watchdog;

use crate::{output, pools_from, thread_name};

#[derive(Pool)]
#[pool(core = 2)]
struct Functions;

fn run<T: Task>(task: T) -> T::Output {
    task.run(&Context::detached())
}

#[test]
fn a_call_makes_a_struct_of_the_arguments_and_runs_nothing() {
    #[task(on = Functions, derive(Clone, Debug, PartialEq))]
    fn join_words(first: &'static str, r#type: String) -> String {
        format!("{first} {type} on {}", thread_name())
    }

    let (_watchdog, pools) = (watchdog(), pools_from(""));
    let task = join_words("one", "two".into());
    assert_eq!(task.clone(), JoinWords { first: "one", r#type: "two".into() });
    assert_eq!(pools.submit(task).unwrap().join().unwrap(), "one two on functions-1");
    assert!(JoinWords::type_label().ends_with("::JoinWords"));
    assert!(Functions::DECLARATION.task_types().contains(&"JoinWords"));
}

#[test]
fn without_on_it_declares_a_pool_as_the_derive_does() {
    let line = line!();
    /// Shrinks images.
    #[task(core = 1, max = 3, queue = "bounded(7)", fixed(max))]
    #[pool(reject = "block")]
    fn shrink_image() {}

    let declared = ShrinkImage::DECLARATION;
    assert_eq!((declared.name(), declared.doc()), ("shrink_image", "Shrinks images."));
    assert_eq!((declared.file(), declared.line()), (file!(), line + 2));
    let settings = [("core", "1"), ("max", "3"), ("queue", "bounded(7)"), ("reject", "block")];
    assert_eq!((declared.settings(), declared.fixed()), (&settings[..], &["max"][..]));
    run(shrink_image());
}

#[test]
fn struct_names_the_struct_and_so_its_pool() {
    #[derive(Debug, PartialEq)]
    struct Thumbnail;

    #[task(struct = MakeThumbnail)]
    fn thumbnail() -> Thumbnail {
        Thumbnail
    }

    let task: MakeThumbnail = thumbnail();
    assert_eq!((run(task), MakeThumbnail::DECLARATION.name()), (Thumbnail, "make_thumbnail"));
}

#[test]
fn the_struct_and_its_fields_are_as_visible_as_the_function() {
    mod inner {
        #[pooltask::task(on = super::Functions)]
        pub(super) fn visible(number: u8) -> u8 {
            number
        }
    }

    let inner::Visible { number } = inner::visible(3);
    assert_eq!(number, 3);
}

#[test]
fn the_pool_passes_the_context_and_a_task_may_submit_its_own_kind() {
    #[task(on = Functions)]
    fn factorial(cx: &pooltask::Context, n: u64) -> u64 {
        if n == 0 {
            return 1;
        }
        n * cx.submit(factorial(n - 1)).unwrap().join().unwrap()
    }

    let (_watchdog, pools) = (watchdog(), pools_from(""));
    assert_eq!(pools.submit(factorial(5)).unwrap().join().unwrap(), 120);
    assert_eq!(pools.pool::<Functions>().stats().completed, 6);
}

#[test]
fn parameters_may_be_patterns() {
    struct Point {
        x: u32,
        y: u32,
    }
    struct Unit;

    #[task(on = Functions, order_key = (a, across), weight = b + y)]
    fn patterns(
        (a, mut b): (u32, u32),
        self::Wrapper(wrapped): Wrapper,
        Point { x: across, y }: Point,
        _: bool,
        Unit: Unit,
        mut total: u32,
    ) -> u32 {
        b *= 10;
        total += a + b + wrapped + across + y;
        total
    }

    let task = patterns((1, 2), Wrapper(300), Point { x: 4_000, y: 50_000 }, true, Unit, 600_000);
    assert_eq!((task.order_key(), task.weight()), (Some(OrderKey::of((1_u32, 4_000_u32))), 50_002));
    assert_eq!(run(task), 654_321);
}

struct Wrapper(u32);

#[test]
fn arguments_are_dropped_as_any_functions_are() {
    struct Noisy(&'static str, Arc<Mutex<Vec<&'static str>>>);

    impl Drop for Noisy {
        fn drop(&mut self) {
            self.1.lock().unwrap().push(self.0);
        }
    }

    #[task(on = Functions)]
    fn drops(_: Noisy, second: Noisy) {
        second.1.lock().unwrap().push("body");
    }

    let log = Arc::default();
    run(drops(Noisy("first", Arc::clone(&log)), Noisy("second", Arc::clone(&log))));
    assert_eq!(*log.lock().unwrap(), ["body", "second", "first"]);
}

#[test]
fn a_function_may_be_generic_even_in_its_output_alone() {
    #[task(on = Functions)]
    fn parse<T: FromStr>(text: &'static str) -> Option<T> {
        text.parse().ok()
    }

    #[task(on = Functions, weight = N)]
    fn first<I, const N: usize>(items: [I::Item; N], _: PhantomData<I>) -> Option<I::Item>
    where
        I: Iterator,
    {
        items.into_iter().next()
    }

    #[task(on = Functions)]
    fn name_of<T: ?Sized>() -> &'static str {
        std::any::type_name::<T>()
    }

    let (_watchdog, pools) = (watchdog(), pools_from(""));
    let _entered = pools.enter();
    assert_eq!((output(parse::<u8>("7")), output(parse("true"))), (Some(7), Some(true)));
    assert_eq!(output(name_of::<str>()), "str");
    let task = first([4, 5], PhantomData::<std::ops::Range<u8>>);
    assert_eq!((task.weight(), output(task)), (2, Some(4)));
}

#[test]
fn the_borrows_of_a_callback_are_not_the_tasks() {
    type Check = dyn for<'a> Fn(&'a str) -> bool + Send;

    #[task(on = Functions)]
    fn apply(
        trim: fn(&str) -> &str,
        count: Box<dyn Fn(&str) -> usize + Send>,
        ok: Box<Check>,
    ) -> usize {
        count(trim(" abc ")) + usize::from(ok(""))
    }

    assert_eq!(run(apply(str::trim, Box::new(str::len), Box::new(str::is_empty))), 4);
}

#[test]
fn an_err_is_a_failure_under_any_alias_and_nothing_else_is() {
    type Parsed = Result<u8, ParseIntError>;

    #[task(on = Functions)]
    fn increment(text: &'static str) -> Parsed {
        Ok(text.parse::<u8>()? + 1)
    }

    #[task(on = Functions)]
    fn echo<T>(value: T) -> T {
        value
    }

    let (_watchdog, pools) = (watchdog(), pools_from(""));
    let _entered = pools.enter();
    assert_eq!(output(increment("1")), Ok(2));
    assert!(output(echo(Err::<(), _>("not declared as a `Result`"))).is_err());
    assert_eq!(output(echo(None::<u8>)), None);
    assert_eq!(pools.pool::<Functions>().stats().failed, 0);
    assert!(output(increment("one")).is_err());
    assert_eq!(pools.pool::<Functions>().stats().failed, 1);
}

#[test]
fn an_expression_sees_what_is_copy_by_value_and_moves_nothing() {
    #[task(
        on = Functions,
        order_key = (tenant, account),
        weight = body.len() + size_of::<HashMap<u8, u8>>() * usize::from(account == 0),
        priority = if urgent && account < 10 { 1 << 2 } else { -1 },
    )]
    fn post(tenant: String, account: u64, urgent: bool, body: Vec<u8>) -> (String, Vec<u8>) {
        (tenant, body)
    }

    #[task(on = Functions, order_key = format!("user/{id}"), priority = if let u8::MAX = rank { 0 } else { 1 })]
    fn formatted(id: u8, rank: u8) {}

    let task = post("acme".into(), 7, true, vec![0; 3]);
    assert_eq!(task.order_key(), Some(OrderKey::of(("acme", 7_u64))));
    assert_eq!((task.weight(), task.priority()), (3, 4));
    assert_eq!(run(task), ("acme".into(), vec![0; 3]));
    assert_eq!(post(String::new(), 7, false, Vec::new()).priority(), -1);
    let task = formatted(9, 1);
    assert_eq!((task.order_key(), task.priority()), (Some(OrderKey::of("user/9")), 1));
}

#[test]
fn any_integer_is_a_weight_or_a_priority_and_none_wraps_around() {
    #[task(on = Functions, weight = n, priority = n)]
    fn signed(n: i64) {}

    #[task(on = Functions, weight = n, priority = n)]
    fn wide(n: u128) {}

    let terms = |task: Signed| (task.weight(), task.priority());
    assert_eq!([5, -5, i64::MIN].map(signed).map(terms), [(5, 5), (0, -5), (0, i32::MIN)]);
    assert_eq!((wide(u128::MAX).weight(), wide(u128::MAX).priority()), (u64::MAX, i32::MAX));
}

#[test]
fn cfg_removes_a_task_or_a_parameter() {
    #[task(name = "never_compiled")]
    #[cfg(any())]
    fn conditional() -> Missing {}

    #[task(on = Functions)]
    #[cfg(test)]
    fn conditional(#[cfg(any())] absent: Missing, #[cfg(test)] present: u8) -> u8 {
        present
    }

    assert_eq!(run(conditional(1)), 1);
    assert!(pooltask::declarations().iter().all(|pool| pool.name() != "never_compiled"));
}

#[test]
fn other_attributes_reach_the_body_under_the_functions_name() {
    #[task(on = Functions)]
    #[tracing::instrument]
    #[inline(never)]
    #[expect(non_snake_case)]
    #[derive(Debug)]
    fn Traced_call(Id: u8, depth: u8) -> Option<&'static str> {
        tracing::Span::current().metadata().map(|span| span.name())
    }

    let _subscriber = tracing::subscriber::set_default(tracing_subscriber::registry());
    assert!(format!("{:?}", Traced_call(1, 2)).contains("depth: 2"));
    assert_eq!(run(Traced_call(1, 2)), Some("Traced_call"));
}

#[test]
fn a_function_that_never_returns_is_a_task() {
    #[task(on = Functions)]
    fn give_up() -> ! {
        panic!("on purpose")
    }

    let (_watchdog, pools) = (watchdog(), pools_from(""));
    assert!(pools.submit(give_up()).unwrap().join().is_err());
}

#[test]
fn a_macro_can_write_a_task() {
    macro_rules! define {
        ($vis:vis $name:ident($cx:ident: $context:ty, $pattern:pat, $ty:ty) $key:expr, $body:block) => {
            #[task(on = Functions, order_key = $key)]
            $vis fn $name($cx: $context, $pattern: $ty) -> $ty $body
        };
    }
    define!(pub(crate) generated(cx: &Context, n, u8) n + 1, { n + u8::from(cx.is_cancelled()) });

    assert_eq!((generated(1).order_key(), run(generated(1))), (Some(OrderKey::of(2_u8)), 1));
}

#[test]
fn a_function_or_a_parameter_may_have_a_name_that_the_generated_code_uses() {
    #[task(on = Functions, weight = weight, priority = priority, order_key = order_key)]
    fn submit(weight: u8, priority: u8, order_key: u8, run: u8) -> u8 {
        run
    }

    let (_watchdog, pools) = (watchdog(), pools_from(""));
    let _entered = pools.enter();
    assert_eq!(submit(1, 2, 3, 4).submit().unwrap().join().unwrap(), 4);
}
