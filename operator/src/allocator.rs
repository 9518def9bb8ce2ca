//! Keeps glibc's allocator from holding memory that we do not use. Under another C library these do nothing.

/// Each thread that judges or scans would get an arena of its own, and what it frees there serves no other thread.
pub(crate) fn limit_arenas() {
    #[cfg(target_env = "gnu")]
    glibc::mallopt(glibc::M_ARENA_MAX, glibc::ARENAS);
}

pub(crate) fn return_free_memory() {
    #[cfg(target_env = "gnu")]
    glibc::malloc_trim(0);
}

#[cfg(target_env = "gnu")]
#[expect(unsafe_code)]
mod glibc {
    use std::ffi::c_int;

    pub(super) const M_ARENA_MAX: c_int = -8;

    /// Most allocations are served from each thread's own cache, so threads seldom wait for an arena.
    pub(super) const ARENAS: c_int = 2;

    unsafe extern "C" {
        pub(super) safe fn mallopt(parameter: c_int, value: c_int) -> c_int;
        pub(super) safe fn malloc_trim(pad: usize) -> c_int;
    }
}
