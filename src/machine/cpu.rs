//! Kernels are plain loops, compiled once per CPU level and chosen at run time.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use pulp::Arch;

/// How many of the best levels to pass over.
static STEPS_DOWN: AtomicUsize = AtomicUsize::new(0);

/// Evaluates an expression with the best vector instructions this CPU has. Functions that it
/// calls must be `#[inline(always)]` to be compiled for them.
macro_rules! vectorized {
    ($kernel:expr) => {
        $crate::machine::cpu::level().dispatch(
            #[inline(always)]
            || $kernel,
        )
    };
}
pub(crate) use vectorized;

#[inline]
pub fn level() -> Arch {
    match STEPS_DOWN.load(Relaxed) {
        0 => Arch::new(),
        #[cfg(target_arch = "x86_64")]
        1 => pulp::x86::V3::try_new().map_or(Arch::Scalar, Arch::V3),
        _ => Arch::Scalar,
    }
}

/// Runs later kernels as an older CPU would: 0 is the best level, 1 is AVX2, 2 the baseline.
pub fn step_down(steps: usize) {
    STEPS_DOWN.store(steps, Relaxed);
}
