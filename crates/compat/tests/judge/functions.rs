//! What a node has measured of its driver's exports outranks the table.

use crate::reports::*;
use cudafit_compat::{Report, tables::driver_functions::FunctionSet};

#[test]
fn a_measurement_decides_where_there_is_one() {
    let mut report = Report::default();
    install(&mut report, "fused", NATIVE).driver_imports = ["cuGreenCtxDestroy".to_owned()].into();
    let fails = "incompatible: error DriverTooOld";
    for (driver, exports_like, expected) in [
        ("535", None, fails),
        ("545", None, "compatible: "),
        ("545", Some(535), fails),
        ("535", Some(575), "compatible: "),
    ] {
        let mut node = node("H100", driver);
        node.missing_functions = exports_like.map(FunctionSet::absent_from);
        assert_eq!(summary(&judge(&report).on(&node)), expected, "{driver}");
    }
}
