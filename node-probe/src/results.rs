//! Remembers how each device fared, and decides which are due for the test kernel.

use crate::kernel::TestResult;
use cudafit_cluster::crd::State;
use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

pub(crate) struct Results {
    kernel_interval: Duration,
    /// By UUID.
    by_device: HashMap<String, Record>,
}

struct Record {
    result: TestResult,
    /// `None` if it is to be tested as soon as it is free.
    rests_until: Option<Instant>,
    stands_under_job: bool,
}

impl Results {
    pub(crate) fn new(kernel_interval: Duration) -> Self {
        Self {
            kernel_interval,
            by_device: HashMap::new(),
        }
    }

    pub(crate) fn clear(&mut self) {
        self.by_device.clear();
    }

    pub(crate) fn make_all_due(&mut self) {
        for record in self.by_device.values_mut() {
            record.rests_until = None;
        }
    }

    /// The last result, unless the device is due.
    pub(crate) fn current(&self, device: &str, now: Instant) -> Option<TestResult> {
        let record = self.by_device.get(device)?;
        (now < record.rests_until?).then(|| record.result.clone())
    }

    /// It returns what now stands for the device. One that works, or has no room, is left alone for a long while.
    pub(crate) fn record(
        &mut self,
        device: &str,
        mut result: TestResult,
        now: Instant,
    ) -> TestResult {
        let earlier = self.by_device.remove(device).map(|record| record.result);
        let is_repeated = earlier.as_ref().is_some_and(|it| it.state == result.state);
        if let Some(earlier) = earlier
            && (earlier.state, result.state) == (State::Healthy, State::Busy)
        {
            result = earlier;
        }
        // A job that holds the device has got CUDA to start. It may hang or get wrong numbers like the test kernel, though.
        let is_proven_fault = is_repeated && result.state.is_fault() && result.refusal.is_none();
        let may_rest = matches!(result.state, State::Healthy | State::Busy);
        let record = Record {
            result: result.clone(),
            rests_until: may_rest.then(|| now + self.kernel_interval),
            stands_under_job: result.state == State::Healthy || is_proven_fault,
        };
        self.by_device.insert(device.to_owned(), record);
        result
    }

    /// An earlier container found this state. The device is due, and the state counts only while it is in use.
    ///
    /// A reboot may have cured a fault, and a job may never let the device go. So that is no longer a fault, nor a pass.
    pub(crate) fn inherit(&mut self, device: &str, state: State) {
        let result = match state {
            State::Healthy => TestResult::new(state, "passed"),
            _ if state.is_fault() => TestResult::new(
                State::NotProbed,
                "failed earlier, and a job is using the device now",
            ),
            _ => return,
        };
        let record = Record {
            result,
            rests_until: None,
            stands_under_job: true,
        };
        self.by_device.insert(device.to_owned(), record);
    }

    pub(crate) fn while_in_use(&mut self, device: &str) -> TestResult {
        if let Some(record) = self.by_device.get(device)
            && record.stands_under_job
        {
            return record.result.clone();
        }
        self.by_device.remove(device);
        TestResult::new(
            State::Busy,
            "was not run, because a job is using the device",
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use State::{Busy, FabricNotReady, Failed, Healthy, Hung, NotProbed, WrongResult};

    const HOUR: Duration = Duration::from_secs(3600);

    fn after(states: &[State], now: Instant) -> Results {
        let mut results = Results::new(HOUR);
        for &state in states {
            let mut result = TestResult::new(state, "");
            result.refusal = (state == FabricNotReady).then_some(802);
            results.record("gpu", result, now);
        }
        results
    }

    #[test]
    fn a_device_that_passed_or_had_no_room_rests_and_any_other_is_due_at_once() {
        let now = Instant::now();
        for (states, expected) in [
            (&[][..], None),
            (&[Healthy], Some(Healthy)),
            (&[Busy], Some(Busy)),
            (&[Healthy, Busy], Some(Healthy)),
            (&[Healthy, WrongResult], None),
        ] {
            let mut results = after(states, now);
            assert_eq!(
                results.current("gpu", now).map(|it| it.state),
                expected,
                "{states:?}"
            );
            assert!(results.current("gpu", now + HOUR).is_none());
            results.make_all_due();
            assert!(results.current("gpu", now).is_none());
        }
    }

    #[test]
    fn under_a_job_only_a_pass_and_a_repeated_fault_after_the_start_of_cuda_stand() {
        let now = Instant::now();
        for (states, expected) in [
            (&[][..], Busy),
            (&[Healthy], Healthy),
            (&[Busy], Busy),
            (&[FabricNotReady, FabricNotReady], Busy),
            (&[Healthy, WrongResult], Busy),
            (&[WrongResult, WrongResult], WrongResult),
            (&[Failed, Failed], Failed),
            (&[Hung, Hung], Hung),
        ] {
            let mut results = after(states, now);
            assert_eq!(results.while_in_use("gpu").state, expected, "{states:?}");
            let is_due_once_free = results.current("gpu", now).is_none();
            assert_eq!(is_due_once_free, expected != Healthy, "{states:?}");
        }
    }

    #[test]
    fn an_earlier_containers_pass_stands_under_a_job_and_its_fault_leaves_the_device_unknown() {
        for (state, expected) in [
            (Healthy, Healthy),
            (WrongResult, NotProbed),
            (NotProbed, Busy),
        ] {
            let mut results = Results::new(HOUR);
            results.inherit("gpu", state);
            assert!(results.current("gpu", Instant::now()).is_none());
            assert_eq!(results.while_in_use("gpu").state, expected, "{state}");
        }
    }
}
