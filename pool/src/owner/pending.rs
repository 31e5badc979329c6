//! A shutdown's report, on its way from the thread that waits to the future that is awaited.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use super::report::ShutdownReport;
use crate::notice::warn;
use crate::sync::Mutex;
use crate::task::Panic;

/// Wakers are user code, so they are cloned, woken and dropped outside its lock.
#[derive(Default)]
struct Slot {
    report: Option<ShutdownReport>,
    waker: Option<Waker>,
}

/// A report that is still here was never awaited, so nobody has seen which tasks were cut short.
impl Drop for Slot {
    fn drop(&mut self) {
        if let Some(report) = self.report.take().filter(|report| !report.is_clean()) {
            warn(&format!("nobody awaited the report of a shutdown: {report}"));
        }
    }
}

pub(crate) struct PendingReport(Arc<Mutex<Slot>>);

pub(super) struct Promise(Arc<Mutex<Slot>>);

impl PendingReport {
    pub(super) fn new() -> (Self, Promise) {
        let slot = Arc::default();
        (Self(Arc::clone(&slot)), Promise(slot))
    }
}

impl Future for PendingReport {
    type Output = ShutdownReport;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<ShutdownReport> {
        let waker = cx.waker().clone();
        let mut slot = self.0.lock();
        let (report, earlier) = (slot.report.take(), slot.waker.replace(waker));
        drop(slot);
        drop(earlier);
        report.map_or(Poll::Pending, Poll::Ready)
    }
}

impl Promise {
    pub(super) fn fulfil(self, report: ShutdownReport) {
        let mut slot = self.0.lock();
        slot.report = Some(report);
        let waker = slot.waker.take();
        drop(slot);
        drop(Panic::catch(|| waker.map(Waker::wake)));
    }
}
