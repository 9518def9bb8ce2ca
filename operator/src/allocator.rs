//! Has glibc's allocator give back memory that we no longer use. Under another C library this does nothing.

pub(crate) fn return_free_memory() {
    #[cfg(target_env = "gnu")]
    glibc::malloc_trim(0);
}

#[cfg(target_env = "gnu")]
#[expect(unsafe_code)]
mod glibc {
    unsafe extern "C" {
        pub(super) safe fn malloc_trim(pad: usize) -> std::ffi::c_int;
    }
}
