//! How a `GpuNode` spells NVML's enumerations.
//!
//! A brand goes into the profile label, which pending pods name in affinity that cannot change. So these strings must
//! stay, whatever nvml-wrapper calls its variants.

use nvml_wrapper::enum_wrappers::device::{Brand, ComputeMode};

pub(crate) fn brand(brand: Brand) -> &'static str {
    match brand {
        Brand::Unknown => "unknown",
        Brand::Quadro => "quadro",
        Brand::Tesla => "tesla",
        Brand::NVS => "nvs",
        Brand::GRID => "grid",
        Brand::GeForce => "geforce",
        Brand::Titan => "titan",
        Brand::VApps => "vapps",
        Brand::VPC => "vpc",
        Brand::VCS => "vcs",
        Brand::VWS => "vws",
        Brand::CloudGaming => "cloudgaming",
        Brand::VGaming => "vgaming",
        Brand::QuadroRTX => "quadrortx",
        Brand::NvidiaRTX => "nvidiartx",
        Brand::Nvidia => "nvidia",
        Brand::GeForceRTX => "geforcertx",
        Brand::TitanRTX => "titanrtx",
    }
}

pub(crate) fn compute_mode(mode: ComputeMode) -> &'static str {
    match mode {
        ComputeMode::Default => "Default",
        ComputeMode::ExclusiveThread => "ExclusiveThread",
        ComputeMode::Prohibited => "Prohibited",
        ComputeMode::ExclusiveProcess => "ExclusiveProcess",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The numbers are those of `nvmlBrandType_t` in nvml.h.
    #[test]
    fn every_brand_keeps_its_name() {
        let names = [
            (0, "unknown"),
            (1, "quadro"),
            (2, "tesla"),
            (3, "nvs"),
            (4, "grid"),
            (5, "geforce"),
            (6, "titan"),
            (7, "vapps"),
            (8, "vpc"),
            (9, "vcs"),
            (10, "vws"),
            (11, "cloudgaming"),
            (12, "quadrortx"),
            (13, "nvidiartx"),
            (14, "nvidia"),
            (15, "geforcertx"),
            (16, "titanrtx"),
        ];
        for (number, name) in names {
            assert_eq!(brand(Brand::try_from(number).unwrap()), name);
        }
        // It shares its number with CloudGaming.
        assert_eq!(brand(Brand::VGaming), "vgaming");
    }

    /// The numbers are those of `nvmlComputeMode_t`.
    #[test]
    fn every_compute_mode_keeps_its_name() {
        let names = [
            (0, "Default"),
            (1, "ExclusiveThread"),
            (2, "Prohibited"),
            (3, "ExclusiveProcess"),
        ];
        for (number, name) in names {
            assert_eq!(compute_mode(ComputeMode::try_from(number).unwrap()), name);
        }
    }
}
