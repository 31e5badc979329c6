//! What a limit costs each task while it holds none back for long.

use std::num::NonZeroU32;

use governor::{Quota, RateLimiter};

use super::throughput::BURST;
use crate::case::{Case, Contender, Side, Target};
use crate::job::{Job, Payload};
use crate::pools::ours::{self, Bench, Derived};
use crate::pools::{Channel, Pool, Semaphore, Shape, Spawner, contender};

const SHAPE: Shape = Shape::TWO_WORKERS;
/// More tasks a second than any pool starts.
const RATE: NonZeroU32 = NonZeroU32::new(1_000_000_000).unwrap();
const TYPE_MAX: usize = 2;

pub(super) fn cases() -> Vec<Case> {
    let rate = contender(Side::Bystander, "governor", (SHAPE, BURST), |shape| {
        let limiter = RateLimiter::direct(Quota::per_second(RATE));
        let before_submit = move || while limiter.check().is_err() {};
        Ok(ByHand {
            channel: Channel::start(shape)?,
            before_submit,
            around_run: |run: &mut dyn FnMut()| run(),
        })
    });
    let max = contender(Side::Bystander, "semaphore", (SHAPE, BURST), |shape| {
        static SHARES: Semaphore = Semaphore::empty();
        (0..TYPE_MAX).for_each(|_| SHARES.release());
        let around_run = |run: &mut dyn FnMut()| {
            SHARES.acquire();
            run();
            SHARES.release();
        };
        Ok(ByHand { channel: Channel::start(shape)?, before_submit: || (), around_run })
    });
    vec![
        case("limit-rate", "`execute` under a high `rate`", ("rate", format!("{RATE}/s")), rate),
        case(
            "limit-max",
            "`execute` under a type's `max`",
            ("tasks.fire.max", TYPE_MAX.to_string()),
            max,
        ),
    ]
}

/// The pool with this setting, against the same pool without.
fn case(name: &str, title: &str, setting: (&'static str, String), by_hand: Contender) -> Case {
    let limited = contender(Side::Ours, "limited", (SHAPE, BURST), move |shape| {
        let pools = ours::declared(shape)?;
        pools.pool::<Bench>().reconfigure([setting.clone()])?;
        Ok(Derived::of(pools))
    });
    let plain = contender(Side::Rival, "plain", (SHAPE, BURST), Derived::start);
    Case::new(name, title, Target::Within(50.0), vec![limited, plain, by_hand])
}

/// A channel pool, with what a user adds to limit it.
struct ByHand<S, R> {
    channel: Channel,
    before_submit: S,
    around_run: R,
}

impl<S: Fn() + Sync, R: Fn(&mut dyn FnMut()) + Copy + Send + Sync + 'static> Pool for ByHand<S, R> {
    type Handle = ();

    fn executor<W: Payload>(&self) -> impl Fn(Job) + Sync {
        |job| {
            let (mut payload, around_run) = (Some(W::from(job)), self.around_run);
            (self.before_submit)();
            self.channel.spawn(move || around_run(&mut || _ = payload.take().map(W::run)));
        }
    }

    fn submit(&self, _: Job) {
        unreachable!("these workloads join no task");
    }

    fn join(&self, (): ()) -> u64 {
        unreachable!("these workloads join no task");
    }
}
