//! Each kernel is written once, compiled per CPU level, and chosen at run time.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use fearless_simd::prelude::*;
use fearless_simd::{Level, f64x8, mask32x16, u8x64, u32x8, u32x16};

/// How many of the best levels to pass over.
static STEPS_DOWN: AtomicUsize = AtomicUsize::new(0);

/// Evaluates an expression with the best vector instructions this CPU has. Functions that it
/// calls must be `#[inline(always)]` to be compiled for them. Plain loops are left to the
/// compiler; `simd => ...` binds the token that explicit vectors need.
macro_rules! vectorized {
    ($simd:ident => $kernel:expr) => {
        fearless_simd::dispatch!($crate::machine::cpu::level(), $simd => $kernel)
    };
    ($kernel:expr) => {
        fearless_simd::dispatch!($crate::machine::cpu::level(), _ => $kernel)
    };
}
pub(crate) use vectorized;

#[inline]
pub fn level() -> Level {
    match STEPS_DOWN.load(Relaxed) {
        0 => Level::new(),
        #[cfg(target_arch = "x86_64")]
        1 => Level::new().as_avx2().map_or(Level::baseline(), Level::Avx2),
        #[cfg(target_arch = "x86_64")]
        2 => Level::new().as_sse4_2().map_or(Level::baseline(), Level::Sse4_2),
        _ => Level::baseline(),
    }
}

/// Runs later kernels as an older CPU would: 0 is the best level, then AVX2, SSE4.2 and SSE2.
pub fn step_down(steps: usize) {
    STEPS_DOWN.store(steps, Relaxed);
}

/// Asks for `values[index]` to be brought into the cache. The index may be out of range.
#[inline(always)]
pub fn prefetch<T>(values: &[T], index: usize) {
    prefetch_at(values.as_ptr().wrapping_add(index).cast());
}

#[inline(always)]
pub fn prefetch_at(address: *const u8) {
    let _address = address.cast::<i8>();
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has the instruction, and it neither reads nor faults at any address.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_address);
    }
}

/// A bit for each of up to 64 values that passes the test.
#[inline(always)]
fn matches<S: Simd, V: SimdBase<S>>(simd: S, values: &[V::Element], test: &impl Fn(V) -> V::Mask) -> u64 {
    if values.len() < V::LEN {
        let padded = V::from_fn(simd, |lane| values[lane.min(values.len() - 1)]);
        return test(padded).to_bitmask() & ((1 << values.len()) - 1);
    }
    // The last vector may overlap the one before it.
    let last = values.len() - V::LEN;
    let mut bits = test(V::from_slice(simd, &values[last..])).to_bitmask() << last;
    for (index, vector) in values[..values.len() - 1].chunks_exact(V::LEN).enumerate() {
        bits |= test(V::from_slice(simd, vector)).to_bitmask() << (index * V::LEN);
    }
    bits
}

/// Visits the positions that pass a test, with a branch per match rather than per value.
#[inline(always)]
pub fn each_match<S: Simd, V: SimdBase<S>>(
    simd: S,
    values: &[V::Element],
    test: impl Fn(V) -> V::Mask,
    mut visit: impl FnMut(usize),
) {
    for (word, values) in values.chunks(64).enumerate() {
        let mut bits = matches(simd, values, &test);
        while bits != 0 {
            visit(64 * word + bits.trailing_zeros() as usize);
            bits &= bits - 1;
        }
    }
}

#[inline(always)]
pub fn count_matches<S: Simd, V: SimdBase<S>>(simd: S, values: &[V::Element], test: impl Fn(V) -> V::Mask) -> usize {
    let (words, rest) = values.as_chunks::<64>();
    let mut count = if rest.is_empty() { 0 } else { matches(simd, rest, &test).count_ones() as usize };
    for values in words {
        count += matches(simd, values, &test).count_ones() as usize;
    }
    count
}

/// Appends `first` plus the index of each flag that is not 0, with no branch on any flag.
#[inline(always)]
pub fn append_flagged<S: Simd>(simd: S, flags: &[u8], first: usize, kept: &mut Vec<u32>) {
    let (is_set, mut length) = (|flags: u8x64<S>| flags.simd_ne(0), kept.len());
    kept.resize(length + count_matches(simd, flags, is_set) + 16, 0);
    let (out, mut rows) = (kept.as_mut_slice(), u32x16::from_fn(simd, |lane| (first + lane) as u32));
    for flags in flags.chunks(64) {
        let bits = matches(simd, flags, &is_set);
        for bits in [0, 16, 32, 48].map(|shift| bits >> shift & 0xFFFF) {
            // There is room unless another thread has set more flags since they were counted.
            if let Some(out) = out.get_mut(length..length + 16) {
                rows.compress(mask32x16::from_bitmask(simd, bits)).store_slice(out);
                length += bits.count_ones() as usize;
            }
            rows += 16;
        }
    }
    kept.truncate(length);
}

/// Replaces each zero by what `value` gives for its position.
#[inline(always)]
pub fn replace_zeros<S: Simd, E>(
    simd: S,
    values: &mut [u32],
    mut value: impl FnMut(usize) -> Result<u32, E>,
) -> Result<(), E> {
    for (word, values) in values.chunks_mut(64).enumerate() {
        let mut bits = matches(simd, values, &|values: u32x16<S>| values.simd_eq(0));
        while bits != 0 {
            let index = bits.trailing_zeros() as usize;
            values[index] = value(64 * word + index)?;
            bits &= bits - 1;
        }
    }
    Ok(())
}

/// Memory that will be read next, to be fetched bit by bit during a loop that leaves memory idle.
#[derive(Clone, Copy)]
pub struct Ahead {
    start: *const u8,
    stride: usize,
}

impl Ahead {
    #[inline(always)]
    pub fn new(bytes: &[u8], steps: usize) -> Self {
        // Fetching from an unmapped address is slow, and an empty slice may point to one.
        static SOMEWHERE: [u8; 1] = [0];
        Self { start: if bytes.is_empty() { &SOMEWHERE } else { bytes }.as_ptr(), stride: bytes.len() / steps.max(1) }
    }

    #[inline(always)]
    pub fn fetch(self, step: usize) {
        prefetch_at(self.start.wrapping_add(step * self.stride));
    }
}

#[inline(always)]
pub fn floats<S: Simd>(integers: u32x8<S>) -> f64x8<S> {
    let (low, high) = integers.widen();
    low.combine(high).to_float()
}

/// Turns eight rows into columns, by three perfect shuffles. Longer rows give several columns a vector.
#[inline(always)]
pub fn transpose<S: Simd, V: SimdBase<S>>(mut vectors: [V; 8]) -> [V; 8] {
    for _ in 0..3 {
        let before = vectors;
        for pair in 0..4 {
            (vectors[2 * pair], vectors[2 * pair + 1]) = before[pair].interleave(before[pair + 4]);
        }
    }
    vectors
}

/// Copies as many lanes as there is room for.
#[inline(always)]
pub fn write_lanes<T: Copy, const N: usize>(out: &mut [T], lanes: [T; N]) {
    match out.first_chunk_mut() {
        Some(all) => *all = lanes,
        // A loop over `out` would become a call of memcpy, which takes longer.
        None => lanes
            .into_iter()
            .enumerate()
            .for_each(|(index, lane)| out.get_mut(index).into_iter().for_each(|out| *out = lane)),
    }
}
