//! The numbers by which files are told apart, each with its reason.

/// A link stub of `libcuda` has under a hundred kilobytes, and a real driver tens of megabytes.
const LEAST_DRIVER_BYTES: u64 = 1 << 20;

/// One or two odd containers are what a linked-in library or a device link leaves behind.
const LEAST_DISSENTING_CONTAINERS: u64 = 3;

/// Less than one container in this many is still taken for a linked-in library.
const DISSENTING_SHARE: u64 = 6;

/// A library with this many times the main one's device code is hardly a plug-in.
const RIVAL_FACTOR: u64 = 10;

/// What the main library links is loaded with it, so one part in this many of its size is enough.
const LINKED_RIVAL_SHARE: u64 = 4;

/// Whether code is built for most of the GPU generations that the widest beside it is built for.
/// What is narrower is a fast path for some GPUs, and does not show where the whole runs.
pub(crate) fn is_wide(generations: usize, widest: usize) -> bool {
    2 * generations > widest
}

/// Whether containers that were outvoted are too many to be one linked-in library.
pub(crate) fn is_sizeable_minority(containers: u64, all: u64) -> bool {
    containers >= LEAST_DISSENTING_CONTAINERS && containers >= all / DISSENTING_SHARE
}

/// Whether a narrow library has so much device code that it may be its package's real main library.
pub(crate) fn is_rival(bytes: u64, main_bytes: u64, is_linked_by_main: bool) -> bool {
    bytes / RIVAL_FACTOR >= main_bytes
        || (is_linked_by_main && bytes >= main_bytes / LINKED_RIVAL_SHARE)
}

/// A link makes one container of its objects, so a few objects cannot stand behind many containers.
pub(crate) fn may_relink(relocatable_objects: u64, linked_containers: u64) -> bool {
    relocatable_objects >= linked_containers
}

pub(crate) fn is_stub_sized(bytes: u64) -> bool {
    bytes < LEAST_DRIVER_BYTES
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_is_wide_if_it_covers_more_than_half_of_the_generations() {
        for (generations, widest, expected) in [
            (1, 1, true),
            (1, 2, false),
            (2, 3, true),
            (2, 4, false),
            (3, 4, true),
            (5, 3, true),
        ] {
            let answer = is_wide(generations, widest);
            assert_eq!(answer, expected, "{generations} of {widest}");
        }
    }

    #[test]
    fn a_minority_counts_from_three_containers_and_a_sixth_of_all() {
        for (containers, all, expected) in
            [(2, 4, false), (3, 4, true), (9, 60, false), (10, 60, true)]
        {
            let answer = is_sizeable_minority(containers, all);
            assert_eq!(answer, expected, "{containers} of {all}");
        }
    }

    #[test]
    fn a_rival_has_ten_times_the_code_or_a_quarter_if_it_is_linked() {
        for (bytes, is_linked, expected) in [
            (999, false, false),
            (1000, false, true),
            (24, true, false),
            (25, true, true),
        ] {
            assert_eq!(is_rival(bytes, 100, is_linked), expected, "{bytes}");
        }
    }

    #[test]
    fn relinking_takes_an_object_for_each_container() {
        for (objects, containers, expected) in [(0, 1, false), (1, 1, true), (3, 300, false)] {
            assert_eq!(may_relink(objects, containers), expected, "{objects}");
        }
    }

    #[test]
    fn a_libcuda_under_a_megabyte_may_be_a_stub() {
        for (bytes, expected) in [(66_000, true), ((1 << 20) - 1, true), (1 << 20, false)] {
            assert_eq!(is_stub_sized(bytes), expected, "{bytes}");
        }
    }
}
