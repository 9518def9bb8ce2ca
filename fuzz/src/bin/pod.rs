#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    cudafit_fuzz::pod(bytes);
});
