//! Names as they are really written, and what each must be taken for.

use super::MODELS;
use crate::{Capability, Gpu, tables::gpus};

/// Each line has a capability, and then names with commas between them.
fn assert_known(table: &str) {
    let mut wrong = Vec::new();
    for line in table.trim().lines() {
        let (expected, names) = line.trim().split_once(' ').unwrap();
        for name in names.split(',').map(str::trim) {
            let found = name.parse::<Gpu>().ok().map(|it| it.capability);
            if found != Some(expected.parse().unwrap()) {
                wrong.push(format!("{name} is {expected}, and not {found:?}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn gpus_are_known_in_their_usual_spellings() {
    assert_known(
        "
        3.5   Tesla K40m, Tesla K40st, Tesla K20s
        5.3   Jetson Nano, NVIDIA Tegra X1
        6.0   Tesla P100-PCIE-16GB
        6.1   GeForce GTX 1050
        7.0   Tesla V100-SXM2-16GB, Tesla PG500-216
        7.5   t4, Tesla-T4-SHARED, Quadro RTX 5000, Tesla T10
        8.0   NVIDIA-A100-SXM4-40GB-MIG-1g.5gb, NVIDIA PG506-232, NVIDIA AX800
        8.6   8.6, NVIDIA A10G, RTX A4000
        8.7   Jetson Orin Nano, Orin (nvgpu)
        8.9   rtx4090, RTX 5000 Ada Generation, l40s
        9.0   sm_90a, NVIDIA H100 80GB HBM3
        10.0  GB200
        10.7  VR200
        12.0  SM120, GeForce RTX 5090, RTX PRO 6000 Blackwell, NVIDIA RTX 6000D
        12.1  NVIDIA GB10, RTX Spark N1X (6144-core Blackwell RTX GPU)
        14.0  14.0",
    );
}

#[test]
fn a_vgpu_type_has_the_capability_of_its_card() {
    assert_known(
        "
        3.0   GRID K1, GRID K260Q
        5.0   GRID M10-2Q
        5.2   GRID M60-8Q, GRID M6-0B
        6.0   GRID P100X-16Q, GRID P100C-12C
        6.1   GRID P40-24Q, GRID P4-1B4, GRID GTX P40-6
        7.0   V100D-16Q, GRID V100DX-32C, GRID V100X-8Q, GRID V100S-32Q, GRID V100L-4Q
        7.5   GRID T4-16Q, GRID RTX6000-24Q, RTX6000-4Q, GRID RTX6000P-12Q, GRID RTX8000P-48C, GRID RTX T10x-8
        8.0   GRID A100D-80C, GRID A100DX-7-80C, GRID A100X-1-5CME, GRID A800DX-80C, NVIDIA A30-2-12C
        8.6   NVIDIA RTXA6000-48Q, NVIDIA RTXA5500-4Q, NVIDIA A16-16A, NVIDIA A10-24Q, NVIDIA A2-8Q
        8.9   NVIDIA RTX6000-Ada-48Q, NVIDIA RTX5880-Ada-8Q, NVIDIA L40S-48Q, NVIDIA L4-3Q
        9.0   H100L-94C, NVIDIA H100XM-80C, NVIDIA H100XL-1-12C, NVIDIA H200X-141C, NVIDIA H800XM-80C
        9.0   NVIDIA H20X-141C, NVIDIA GH200L-144C
        10.0  NVIDIA B200X-180C
        10.3  NVIDIA B300X-7-269C
        12.0  NVIDIA RTX Pro 6000 Blackwell DC-4-96Q, DC-48Q, NVIDIA DC-1-24C, NVIDIA RTX 6000D-2-84A",
    );
}

#[test]
fn each_clouds_spelling_is_known() {
    assert_known(
        "
        6.1   nvidia-tesla-p4-vws
        7.0   Tesla_V100_NVLINK
        7.5   t4g, nvidia-tesla-t4, nvidia-tesla-t4-vws, Quadro_RTX_4000
        8.0   nvidia-a100-80gb, A100_NVLINK_80GB, BM.GPU.A100-v2.8
        8.6   RTX_A6000, VM.GPU.A10.1
        8.9   nvidia-l4-vws, BM.GPU.L40S-NC.4
        9.0   nvidia-h100-mega-80gb, nvidia-h200-141gb, H100_NVLINK_80GB, H100_PCIE, BM.GPU.H100T.8
        10.0  nvidia-gb200, gb200-4x, BM.GPU.GB200-v3.4
        12.0  rtx-pro-server-6000, rtx-pro-4500, nvidia-rtx-pro-6000-vws, RTXPRO6000BSE",
    );
}

#[test]
fn older_desktop_workstation_and_laptop_parts_are_known() {
    assert_known(
        "
        3.0   GeForce GTX 650 Ti BOOST, GTX 680MX, GTX 675MX, GTX 780M, GTX 880M, GT 750M, GT 740
        3.0   Quadro K600, Quadro K2000D, Quadro K4200, Quadro K5100M
        3.5   GeForce GTX TITAN, GTX TITAN Black, Titan Z, GTX 780 Ti, GeForce 920M, Quadro K5200, Quadro K610M
        5.0   GTX 745, GTX 750, GTX 750 Ti, GTX 850M, GTX 960M, GeForce 940MX, GeForce 840M, GeForce MX130
        5.0   Quadro K2200M, Quadro M1200, Quadro M2000M
        5.2   GTX 960, GTX 965M, GTX 980M, GeForce GTX TITAN X, Quadro M2000, Quadro M2200, Quadro M3000M
        6.1   GT 1030, GT 1010, GTX 1070 with Max-Q Design, GeForce MX150, MX350, TITAN X (Pascal), TITAN Xp
        6.1   Quadro P620, Quadro P520, Quadro P3200, Quadro P5200, P106-100
        7.0   TITAN V, CMP 100-210
        7.5   GTX 1660 SUPER, GTX 1650 Ti Mobile, RTX 2080 Super with Max-Q Design, rtx2070super, MX450, MX550
        7.5   Quadro T2000, T550 Laptop GPU, T400E, CMP 40HX
        8.0   CMP 170HX
        8.6   GeForce RTX 2050, MX570 A, RTX 3050 Laptop GPU, RTX 3050Ti Laptop GPU, CMP 90HX
        8.6   RTX A500 Laptop GPU, RTX A3000 12GB Laptop GPU, RTX A4000H
        8.9   RTX 3050 A Laptop GPU, RTX 4070 Ti SUPER, RTX 500 Ada Generation Laptop GPU, RTX 2000E Ada Generation",
    );
}

#[test]
fn a_name_that_does_not_tell_a_supported_capability_is_refused() {
    let unknown =
        ", Radeon, Radeon 840M, 86, 535.104, sm_, A1000000, NVIDIA Graphics Device, Tegra K1";
    let of_several_chips = "RTX 6000, RTX 4000, TITAN X, GT 630, GT 640, GT 640M LE, GT 710, GT 720, GT 730, \
        GT 730M, GT 740M, GeForce 820M, GTX 860M, GTX 960 Mobile";
    let too_old = "GTX 580, GTX 670M, GTX 675M, GT 610, GT 635M, GT 645, Quadro 2000M, Quadro 4000, Tesla M2090, \
        Tesla T10 Processor, GeForce4 MX 440";
    for names in [unknown, of_several_chips, too_old] {
        for name in names.split(',') {
            assert!(name.parse::<Gpu>().is_err(), "{name}");
        }
    }
}

#[test]
fn only_consumer_models_are_taken_for_consumer_gpus() {
    let consumer =
        "rtx 3090, rtx4070ti, gtx1080ti, TITAN V, Titan Z, GT 1030, gt750m, MX150, 940MX, RTX 2050";
    let others = "RTX 4000 Ada, RTX 6000D, RTX 5880, A100, 8.6, Quadro M2000M, CMP 90HX, GRID GTX P40-6, \
        GeForce RTX T10-8";
    for (names, expected) in [(consumer, true), (others, false)] {
        for name in names.split(',') {
            let gpu: Gpu = name.parse().unwrap();
            assert_eq!(gpu.is_consumer(), expected, "{name}");
        }
    }
}

#[test]
fn every_row_is_of_a_listed_architecture() {
    for (sm, _) in MODELS {
        assert!(
            gpus::architecture(Capability::from_sm(*sm)).is_some(),
            "{sm}"
        );
    }
}
