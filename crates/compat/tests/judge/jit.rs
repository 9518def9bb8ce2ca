//! The exceptions to the variables that force or disable the compiling of PTX.

use crate::reports::*;
use cudafit_compat::{Container, Judge, Report, Verdict};
use cudafit_facts::{Binary, BinaryKind};

fn setting(variable: &str) -> Container {
    let mut container = Container::default();
    container
        .env
        .insert(variable.to_owned(), Some("1".to_owned()));
    container
}

#[test]
fn disabled_ptx_is_in_doubt_only_where_a_volume_may_hold_it_compiled() {
    let token = "/var/run/secrets/kubernetes.io/serviceaccount";
    for (kernels, mounts, expected) in [
        (BY_PTX, vec![], Verdict::Incompatible),
        (BY_PTX, vec![token], Verdict::Incompatible),
        (BY_PTX, vec![token, "/cache"], Verdict::Degraded),
        (TOO_OLD, vec!["/cache"], Verdict::Incompatible),
        ("compute_80@9.9", vec!["/cache"], Verdict::Incompatible),
    ] {
        let mut container = setting("CUDA_DISABLE_PTX_JIT");
        container.mounts = mounts.iter().map(|it| it.to_string()).collect();
        let judgement = Judge::new(&image(&[("engine", kernels)]), &container).on(&h100());
        assert_eq!(judgement.verdict, expected, "{kernels}, {mounts:?}");
    }
}

#[test]
fn forced_ptx_is_in_doubt_only_for_what_may_be_a_bare_cubin_that_fits() {
    for (kind, kernels, expected) in [
        (BinaryKind::Kernels, "sm_90", Verdict::Degraded),
        (BinaryKind::Kernels, "sm_80", Verdict::Incompatible),
        (BinaryKind::Kernels, "sm_80 sm_90", Verdict::Incompatible),
        (BinaryKind::Program, "sm_90", Verdict::Incompatible),
    ] {
        let mut report = Report::default();
        report.binaries.push(Binary {
            kind,
            ..library("/app/kernels", kernels)
        });
        let mut container = setting("CUDA_FORCE_PTX_JIT");
        container.command = vec!["/app/kernels".to_owned()];
        let judgement = Judge::new(&report, &container).on(&h100());
        assert_eq!(judgement.verdict, expected, "{kind:?}, {kernels}");
    }
}
