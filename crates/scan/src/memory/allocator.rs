//! Has glibc's allocator give back memory that we no longer use. Under another C library this does nothing.
//!
//! glibc keeps what a thread frees for that thread alone. A scan uses many threads in turn, so without this each would
//! hold on to the most that it ever took, and no limit on what is in use would bound the process.

pub fn return_free_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    glibc::malloc_trim(0);
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[expect(unsafe_code)]
mod glibc {
    unsafe extern "C" {
        pub(super) safe fn malloc_trim(pad: usize) -> std::ffi::c_int;
    }
}
