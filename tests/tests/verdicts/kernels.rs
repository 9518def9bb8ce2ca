//! Which kernels load on which GPU and driver.

use crate::prelude::*;

#[test]
fn each_kind_of_entry_loads_where_cuda_says_it_does() {
    let cases = "
        cuda12-sm70-sm90.fatbin        8.9   535  compatible    -
        cuda12-sm70-sm90.fatbin        6.1   535  incompatible  NoKernelImage
        cuda12-sm70-sm90.fatbin        10.0  575  incompatible  NoKernelImage
        cuda12-sm120.fatbin            12.1  580  compatible    -
        cuda12-ptx75.fatbin            7.0   575  incompatible  NoKernelImage
        cuda12-ptx75.fatbin            9.0   575  degraded      PtxJit
        cuda12-ptx75.fatbin            9.0   570  incompatible  PtxTooNew
        cuda12-sm70-sm80-ptx.fatbin    8.6   535  compatible    -
        cuda12-suffixes.fatbin         9.0   575  compatible    -
        cuda12-suffixes.fatbin         10.3  580  compatible    -
        cuda12-suffixes.fatbin         12.1  580  incompatible  NoKernelImage
        cuda12-lz4.fatbin              8.0   535  compatible    -
        cuda12-zstd.fatbin             8.0   535  incompatible  DriverTooOld
        cuda12-zstd.fatbin             8.0   550  compatible    -
        cuda13-concat.fatbin           9.0   580  degraded      DriverTooOld
        cuda13-concat.fatbin           9.0   595  compatible    -
        cuda13-concat.fatbin           7.5   620  incompatible  NoKernelImage
        cuda12-sm100a.cubin            10.0  575  compatible    -
        cuda12-sm100a.cubin            10.3  580  incompatible  NoKernelImage
        cuda13-sm100f.cubin            10.3  580  compatible    -
        cuda12-linked.so               9.0   535  compatible    -
        cuda12-linked.so               5.2   535  incompatible  NoKernelImage
        cuda13-sm75-sm120-ptx.fatbin   15.0  900  degraded      PtxJit
        cuda13-sm75-sm120-ptx.fatbin   12.5  900  compatible    -";
    for case in cases.trim().lines() {
        let [file, gpu, driver, verdict, code] = case.split_whitespace().collect::<Vec<_>>()[..]
        else {
            panic!("{case}")
        };
        let checked = Plugin::default().check(fixture(file).to_str().unwrap(), gpu, driver, &[]);
        let first = checked
            .findings()
            .first()
            .map_or("-", |finding| finding["code"].as_str().unwrap());
        assert_eq!(
            (checked.verdict(), first),
            (verdict, code),
            "{case}: {:#}",
            checked.0
        );
    }
}

#[test]
fn code_that_may_be_linked_at_load_time_is_not_rejected() {
    for (file, gpu) in [("cuda12-rdc.so", "9.0"), ("cuda12-lto.fatbin", "9.0")] {
        assert_ne!(
            Plugin::default()
                .check(fixture(file).to_str().unwrap(), gpu, "575", &[])
                .verdict(),
            "incompatible",
            "{file}"
        );
    }
}

#[test]
fn the_jit_variables_take_away_cubins_or_ptx() {
    let (cubins, both) = (
        Rootfs::trainer(VOLTA_TO_HOPPER),
        Rootfs::trainer(HOPPER_BY_PTX),
    );
    let (force, disable) = ("--env CUDA_FORCE_PTX_JIT=1", "--env CUDA_DISABLE_PTX_JIT=1");
    assert_says(
        check(&cubins, "A100", "575", force).is("incompatible", "NoKernelImage"),
        &["CUDA_FORCE_PTX_JIT"],
    );
    check(&both, "A100", "575", force).is("degraded", "PtxJit");
    check(&both, "A100", "550", force).is("incompatible", "PtxTooNew");
    assert_says(
        check(&both, "H100", "575", disable).is("incompatible", "NoKernelImage"),
        &["CUDA_DISABLE_PTX_JIT"],
    );
    check(&both, "A100", "575", disable).is_compatible();
    check(&cubins, "A100", "575", "--env CUDA_FORCE_PTX_JIT=0").is_compatible();
}

#[test]
fn a_real_ptxas_or_nvrtc_that_predates_the_gpu_gives_a_warning() {
    let unpacked = Rootfs::default();
    for wheel in ["nvidia_cuda_nvcc_cu11", "nvidia_cuda_nvrtc_cu11"] {
        wheels::unpack(&wheels::wheel("compilers", wheel), unpacked.root());
    }
    let ptxas = unpacked.path("nvidia/cuda_nvcc/bin/ptxas");
    let triton = Rootfs::default();
    triton
        .copy(&ptxas, &format!("{SITE}/triton/bin/ptxas"))
        .package(SITE, "triton", "2.0.0", &[]);
    triton.framework(SITE, "torch", VOLTA_TO_HOPPER, &["triton"]);
    check(&triton, "A100", "550", "").is_compatible();
    assert_says(
        check(&triton, "H100", "550", "").is("degraded", "JitUnknownArch"),
        &["ptxas 11.7 in triton 2.0.0", "sm_90"],
    );

    let program = Rootfs::default();
    program.copy(
        &unpacked.path("nvidia/cuda_nvrtc/lib/libnvrtc.so.11.2"),
        "usr/lib/libnvrtc.so.11.2",
    );
    program.program(
        "app/trainer",
        &kernels(VOLTA_TO_HOPPER),
        "usr/lib/libnvrtc.so.11.2",
    );
    assert_says(
        check(&program, "H100", "550", "").is("degraded", "JitUnknownArch"),
        &["NVRTC 11.7"],
    );
}

#[test]
fn a_driver_of_the_right_branch_but_below_the_documented_floor_gives_a_warning() {
    let unpacked = Rootfs::default();
    let wheel = wheels::wheel("runtimes", "nvidia_cuda_runtime_cu12");
    wheels::unpack(&wheel, unpacked.root());
    let (root, cudart) = (Rootfs::default(), "usr/lib/libcudart.so.12");
    root.copy(
        &unpacked.path("nvidia/cuda_runtime/lib/libcudart.so.12"),
        cudart,
    );
    root.program("app/trainer", &kernels(VOLTA_TO_HOPPER), cudart);
    for (driver, expected) in [
        ("520.61.05", "proven DriverTooOld"),
        ("525.60.11", "possible DriverTooOld"),
        ("525.60.13", "compatible"),
    ] {
        assert_eq!(
            check(&root, "A100", driver, "").gist(),
            expected,
            "{driver}"
        );
    }
    assert_says(
        check(&root, "A100", "525.60.11", "").is("degraded", "DriverTooOld"),
        &["Use a node with driver 525.60.13 or newer"],
    );
}
