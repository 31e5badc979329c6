//! A shutdown's report, on its way from the thread that waits to the future that is awaited.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Poll, Waker};

use super::report::ShutdownReport;
use crate::notice::warn;
use crate::sync::{Mutex, WaitList};
use crate::task::Panic;

#[derive(Default)]
pub(super) struct PendingReport {
    report: Mutex<Option<ShutdownReport>>,
    waiters: Arc<WaitList<()>>,
}

impl PendingReport {
    pub(super) fn send(&self, report: ShutdownReport) {
        *self.report.lock() = Some(report);
        // A waker is user code.
        drop(Panic::catch(|| self.waiters.take_all().into_iter().for_each(Waker::wake)));
    }

    pub(super) fn receive(self: Arc<Self>) -> impl Future<Output = ShutdownReport> {
        let mut subscription = self.waiters.subscription(());
        poll_fn(move |cx| {
            subscription.renew(cx.waker());
            self.report.lock().take().map_or(Poll::Pending, Poll::Ready)
        })
    }
}

/// A report that is still here was never awaited, so nobody has seen which tasks were cut short.
impl Drop for PendingReport {
    fn drop(&mut self) {
        let unread = self.report.lock().take();
        if let Some(report) = unread.filter(|report| !report.is_clean()) {
            warn(&format!("nobody awaited the report of a shutdown: {report}"));
        }
    }
}
