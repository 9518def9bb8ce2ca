//! Bounds a report's size. Each part that an image can multiply is paid for as it is made.

use crate::{Error, limits, memory::weight::Json};
use cudafit_facts::Report;
use serde::Serialize;

/// Roughly the memory that a report takes, in bytes. No scan gives one of over 48 MiB.
pub fn report_weight(report: &Report) -> usize {
    Json::of(report).weight()
}

#[derive(Default)]
pub(super) struct Room {
    json_bytes: usize,
    weight: usize,
}

impl Room {
    pub(super) fn take(&mut self, part: &impl Serialize) -> Result<(), Error> {
        let json = Json::of(part);
        self.json_bytes += json.bytes;
        self.weight += json.weight();
        if self.json_bytes > limits::REPORT_JSON_BYTES {
            return Err(Error::Limit {
                what: "bytes of JSON in a report",
                limit: limits::REPORT_JSON_BYTES as u64,
            });
        }
        if self.weight > limits::REPORT_WEIGHT {
            return Err(Error::Limit {
                what: "bytes of memory for a report",
                limit: limits::REPORT_WEIGHT as u64,
            });
        }
        Ok(())
    }
}
