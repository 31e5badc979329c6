//! Fetching memory that another processor has used, before it is needed. This changes only speed.

pub(crate) const CACHE_LINE: usize = 64;

/// Asks for the cache lines of `bytes` bytes at `start` all at once, and does not wait for them.
#[inline]
pub(crate) fn prefetch<T>(start: *const T, bytes: usize) {
    for offset in (0..bytes).step_by(CACHE_LINE) {
        let _line = start.cast::<i8>().wrapping_add(offset);
        #[cfg(target_arch = "x86_64")]
        // SAFETY: a prefetch accesses no memory, whatever its address, and every x86-64 has the instruction.
        unsafe {
            std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_line);
        }
    }
}
