//! How many items a batch keeps in flight, and in what chunks.

use std::time::Duration;

use super::crew::Crew;
use crate::engine::{Engine, Sharing};
use crate::sync::nanos;

/// The least default window. Small tasks need this many in flight to keep the workers fed.
const LEAST_DEFAULT: usize = 64;
/// An item that takes less than this to make and run is *quick*. It cannot be large.
const QUICK: Duration = Duration::from_micros(5);
/// A chunk of quick items is this much work, within the two limits.
const CHUNK_TIME: Duration = Duration::from_micros(200);
const CHUNK_ITEMS: usize = 512;
const CHUNK_BYTES: usize = 32 << 10;
/// The default window for quick items, in chunks.
const CHUNKS: usize = 16;
/// A consumer may sleep through this much of each runner's work.
const DOZE: Duration = Duration::from_millis(2);

/// How many items may have been read and not yet yielded.
#[derive(Clone, Copy)]
pub(super) enum Limit {
    /// It follows the pool's settings, and grows while the items are quick.
    Adaptive,
    /// It follows the pool's settings.
    Narrow,
    Exactly(usize),
}

/// What a batch's user has measured.
#[derive(Clone, Copy)]
pub(super) struct Measures {
    pub(super) making: Duration,
    pub(super) yielded: u64,
    pub(super) bytes_each: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Window {
    pub(super) size: usize,
    /// While results are ready it is refilled only from here down. Working in runs keeps the consumer off
    /// the cache lines that the runners are on.
    pub(super) low_water: usize,
    pub(super) chunk: usize,
    pub(super) sharing: Sharing,
    /// The most runners that the batch may have.
    pub(super) threads: usize,
    /// How many results are worth sleeping for at once.
    pub(super) doze: usize,
}

impl Window {
    /// The size that follows from the pool's settings.
    #[inline]
    pub(super) fn narrow(engine: &Engine) -> usize {
        LEAST_DEFAULT.max(2 * engine.spec().limits().max())
    }

    pub(super) fn new(limit: Limit, crew: &Crew, measures: Measures) -> Self {
        let Measures { making, yielded, bytes_each } = measures;
        let (engine, running) = (crew.engine(), crew.batch().item_time());
        let threads = engine.spec().limits().max();
        let items_in = |time: Duration| (nanos(time) / nanos(running).max(1)) as usize;
        let fitting = (CHUNK_BYTES / bytes_each).max(1);
        let quick_chunk = items_in(CHUNK_TIME).min(CHUNK_ITEMS).min(fitting);
        let is_quick = making.saturating_add(running) < QUICK && !matches!(limit, Limit::Narrow);

        // Under a `queue_timeout`, all that a map has read ahead expires together when the pool is stuck.
        let narrow = match (limit, engine.spec().queue_timeout()) {
            (Limit::Adaptive, Some(_)) => 2 * threads,
            _ => Self::narrow(engine),
        };
        let size = match limit {
            Limit::Exactly(size) => size.max(1),
            Limit::Adaptive if is_quick => {
                let wide = (quick_chunk * CHUNKS.max(2 * threads)) as u64;
                narrow.max(wide.min(4 * yielded) as usize)
            }
            Limit::Adaptive | Limit::Narrow => narrow,
        };
        let (chunk, sharing) = match quick_chunk.min(size / (2 * threads)) {
            chunk @ 8.. if is_quick => (chunk, Sharing::Apart),
            _ => (LEAST_DEFAULT.min(fitting), Sharing::InOrder),
        };
        let (low_water, doze) = ((size / 2).max(2 * threads), items_in(DOZE) * threads);
        Self { size, low_water, chunk, sharing, threads, doze }
    }
}
