//! Processor time, which other work on the machine hardly changes.

use rustix::time::{ClockId, clock_gettime};
use std::time::Duration;

pub(crate) fn processor_time(work: impl FnOnce()) -> Duration {
    let started = clock_gettime(ClockId::ThreadCPUTime);
    work();
    let taken = clock_gettime(ClockId::ThreadCPUTime) - started;
    taken.try_into().unwrap()
}
