//! GPU models by their names, as NVML, vGPU types, node labels and clouds spell them.
//!
//! Sources: the lists of supported products of drivers 470, 535 and 595, which include the vGPU types, with each
//! device's chip from the PCI ID database, and NVIDIA's lists of compute capabilities.
//!
//! Every pattern is for whole words of a name in upper case, with single spaces for separators.

use crate::Capability;
use regex_lite::Regex;
use std::sync::LazyLock;

/// Names that a row of [`MODELS`] would take for another model. Other names of several chips, such as GT 730, GTX 860M
/// and RTX 6000, are simply in no row, and nor is Fermi or anything older.
const MISLEADING: &[&str] = &[
    // Each has another chip than the desktop part, and the space hides that.
    r"(GTX ?(670|780|950|960)|M2000) (M|MOBILE|LAPTOP)",
    // One of these was Fermi.
    r"GT ?640M LE",
    // The first Tesla T10, of 2008.
    r"T10 PROCESSOR",
];

/// For each capability the data-centre parts with their vGPU types, then those for workstations, then GeForce.
/// The first row that matches wins.
///
/// A few vGPU types for cloud gaming pose as a GTX 1060, RTX 3050 or RTX 3060. Those names stand for the real cards.
#[rustfmt::skip]
const MODELS: &[(u16, &[&str])] = &[
    (121, &[r"GB10|DGX ?SPARK|N1X"]),
    (120, &[
        r"RTX ?PRO ?(SERVER )?\d+(D|BSE)?|RTX ?6000(D| ?PRO)|RTX.* BLACKWELL",
        r"^(NVIDIA )?DC( \d+)+[ABCQ]",
        r"RTX ?50[5-9]0(TI|D)?",
    ]),
    (110, &[r"THOR|T[45]000"]),
    (107, &[r"VR200"]),
    (103, &[r"GB300|B300X?"]),
    (100, &[r"GB200|B200X?|B100"]),
    (90, &[r"GH200L?|H200X?|H[18]00(L|T|X[LMS])?|H20X?"]),
    (89, &[
        r"L4|L40[SG]?|L20|L2",
        r"RTX.* ?ADA|RTX ?5880",
        r"RTX ?40[5-9]0(TI|D)?(S|SUPER)?|RTX ?3050 ?A",
    ]),
    (87, &[r"ORIN"]),
    (80, &[r"A100(A|B|D|DX|X)?|A800(D|DX)?|AX800|A30X?|PG50[69]|CMP ?170HX"]),
    (86, &[
        r"A2|A10[GM]?|A16|A40|CMP ?[79]0HX",
        r"(RTX ?)?A([1-6][05]00|4000H|[45]00)",
        r"RTX ?30[5-9]0(TI)?|RTX ?2050|MX ?570",
    ]),
    (75, &[
        r"T4G?|(TESLA|RTX) T10X?|TESLA T40|CMP ?[345]0HX",
        // With no more than that, an RTX 6000 may also be Ada or Blackwell.
        r"QUADRO RTX ?\d+|GRID RTX ?6000|RTX ?6000(P| \d+[ABCQ])|RTX ?8000P?",
        r"T([456]|10|12|20)00|T400E|T550",
        r"TITAN ?RTX|RTX ?20[6-8]0(TI|S|SUPER)?|GTX ?16[356]0(TI|S|SUPER)?|MX ?[45]50",
    ]),
    (72, &[r"XAVIER"]),
    (70, &[r"V100(D|DX|L|S|X)?|GV100|PG50[03]|CMP 100 2[01]0|TITAN ?V"]),
    (62, &[r"TX2|TEGRA X2"]),
    (60, &[r"GP100|P100[CX]?|CMP 100 100"]),
    (61, &[
        r"P4|P40|P6|TESLA P10|P10[246]",
        r"P([456]|[1-6]0|[2-5]2)00|P[56]20",
        r"TITAN ?XP|TITAN X PASCAL|GTX? ?10[13-8]0(TI)?|MX ?(150|[23][35]0)",
    ]),
    (53, &[r"JETSON NANO|TX1|TEGRA X1"]),
    (52, &[
        r"M4|M40|M6|M60",
        r"M[2-6]000|M[345]000M|M2200|M5500",
        r"GTX ?TITAN ?X|TITAN X MAXWELL|GTX ?9[5-8]0(TI)?|GTX ?9(65|70|80)M",
    ]),
    (50, &[
        r"M10",
        r"K(620|2200)M?|K1200|M([56]|[12]0)00M|M[56]20|M1200|NVS ?810",
        // So is the GTX 750 that was commonly sold. A late one is 5.2, which runs the same cubins.
        r"GTX ?(745|750( ?TI)?|(850|9[56]0)[AM])|(GEFORCE|GT) ?([89][34]0[AM]|[89]45M|945A)|9[234]0MX|MX ?1[13]0",
    ]),
    (37, &[r"K80"]),
    (35, &[
        r"K20(X?[MC]?|S)|K40([CDMST]|ST)?",
        r"K6000|K5200|K[56]10M",
        r"GTX ?TITAN|TITAN (BLACK|Z)|GTX ?780(TI)?",
        r"GT ?(635|730A|735M|740A)|(GEFORCE|GT) ?(730A|805A|810A|825M|910M|920[AM])",
    ]),
    (30, &[
        r"K10|TESLA K8|K340|K520|GRID K([12]|[12]00|[12][2468]0Q)",
        r"K[245]000|K2000D|K420|K4200|K600|K500M|K[1-5][01]00M|QUADRO 410|NVS ?510",
        r"GTX ?(645|6[5-9]0|7[67]0)(TI)?|GTX ?(6[68]0M|6(70|75|80)MX|760A|7[67][05]M|780M|8[78]0M)",
        r"GT ?(64[05]M|650M|740|745[AM]|75[05]M)",
    ]),
];

const GEFORCE: &[&str] = &[
    r"GEFORCE|GTX\w*|GT ?\d{3,4}[AM]?|RTX ?[2-9]0[5-9]0\w*",
    r"MX ?\d{3}|\d{3}MX",
];

/// The vGPU types for cloud gaming have GeForce's names, and run on data-centre cards.
const VIRTUAL: &[&str] = &[r"GRID|T10X?"];

/// Other spellings of brands, with those of `NVIDIA_REQUIRE_*`. NVIDIA's DRA driver takes its own from go-nvlib.
const BRAND_SPELLINGS: &[(&str, &str)] = &[
    ("NvidiaVApps", "vapps"),
    ("NvidiaVPC", "vpc"),
    ("NvidiaVCS", "vcs"),
    ("NvidiaVWS", "vws"),
    ("NvidiaCloudGaming", "cloudgaming"),
    // NVML's earlier name for the same number.
    ("VGaming", "cloudgaming"),
];

fn normalise(model: &str) -> String {
    let upper = model.to_ascii_uppercase();
    let words = upper
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(" ")
}

fn any_of(patterns: &[&str]) -> Regex {
    let pattern = format!(r"\b({})\b", patterns.join("|"));
    Regex::new(&pattern).expect("the table's patterns are valid")
}

pub fn capability_of(model: &str) -> Option<Capability> {
    static REFUSED: LazyLock<Regex> = LazyLock::new(|| any_of(MISLEADING));
    static ROWS: LazyLock<Vec<(u16, Regex)>> = LazyLock::new(|| {
        let rows = MODELS.iter();
        rows.map(|(sm, patterns)| (*sm, any_of(patterns))).collect()
    });
    let model = normalise(model);
    if REFUSED.is_match(&model) {
        return None;
    }
    let (sm, _) = ROWS.iter().find(|(_, names)| names.is_match(&model))?;
    Some(Capability::from_sm(*sm))
}

/// The brands that a model of this name may report. Only consumer models give theirs away.
pub(crate) fn brands_of(model: &str) -> Option<&'static [&'static str]> {
    static GEFORCE_NAMES: LazyLock<Regex> = LazyLock::new(|| any_of(GEFORCE));
    static VIRTUAL_NAMES: LazyLock<Regex> = LazyLock::new(|| any_of(VIRTUAL));
    let model = normalise(model);
    if model.contains("TITAN") {
        Some(&["titan", "titanrtx", "geforce"])
    } else if GEFORCE_NAMES.is_match(&model) && !VIRTUAL_NAMES.is_match(&model) {
        Some(&["geforce", "geforcertx"])
    } else {
        None
    }
}

/// As `NVIDIA_REQUIRE_*` spells it.
pub(crate) fn usual_spelling(brand: &str) -> &str {
    let mut rows = BRAND_SPELLINGS.iter();
    let row = rows.find(|(other, _)| other.eq_ignore_ascii_case(brand));
    row.map_or(brand, |(_, usual)| usual)
}

#[cfg(test)]
mod tests;
