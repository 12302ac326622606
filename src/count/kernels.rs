//! The inner loops. A block's group codes are refined, in place, into cell keys:
//!
//! ```text
//! key = ((group * levels + level) * 2 + condition) * 2 + selected
//! ```
//!
//! and the keys are then counted. A factor is left out where the audit has no use for it.

use std::ops::Range;

use bytemuck::Zeroable;
use fearless_simd::prelude::*;
use fearless_simd::{f64x8, u32x16, u64x8};

use crate::machine::cpu::{Ahead, prefetch, vectorized};

/// Up to this many cuts, comparing with all of them beats a binary search.
const FEW_CUTS: usize = 48;

/// Up to this many cells, compare-and-add beats increments.
pub const FEW_CELLS: usize = 64;

/// Any flag but 0 counts as 1.
pub fn append_flag<K: Copy + From<u8> + std::ops::Add<Output = K>>(keys: &mut [K], flags: &[u8]) {
    vectorized!(for (key, &flag) in keys.iter_mut().zip(flags) {
        *key = *key + *key + K::from(flag.min(1));
    });
}

/// No key is below `lowest`.
pub fn prepend(keys: &mut [u32], lowest: u32, leading: &[u32], radix: u32) {
    vectorized!(for (key, &leading) in keys.iter_mut().zip(leading) {
        *key = key.wrapping_sub(lowest) + leading * radix;
    });
}

pub fn append_level(keys: &mut [u32], scores: &[f64], cuts: &[f64]) {
    let levels = cuts.len() as u32 + 1;
    let batched = if cuts.len() <= FEW_CUTS { keys.len() / 32 * 32 } else { 0 };
    let (batches, rest) = keys.split_at_mut(batched);
    vectorized!(simd => for (keys, scores) in batches.as_chunks_mut::<32>().0.iter_mut().zip(scores.as_chunks::<32>().0) {
        let (mut vectors, mut above) = ([f64x8::splat(simd, 0.0); 4], [u64x8::splat(simd, 0); 4]);
        for (vector, scores) in vectors.iter_mut().zip(scores.as_chunks::<8>().0) {
            *vector = f64x8::load_array_ref(simd, scores);
        }
        for &cut in cuts {
            for (above, vector) in above.iter_mut().zip(vectors) {
                *above = vector.simd_gt(cut).select(*above + 1, *above);
            }
        }
        for (keys, above) in keys.as_chunks_mut::<16>().0.iter_mut().zip(above.as_chunks::<2>().0) {
            (u32x16::load_array_ref(simd, keys) * levels + above[0].narrow(above[1])).store_array(keys);
        }
    });
    for (key, &score) in rest.iter_mut().zip(&scores[batched..]) {
        *key = *key * levels + cuts.partition_point(|&cut| score > cut) as u32;
    }
}

/// The part of a table of `cells` that the keys may lie in: all of it, unless they keep to a few, as sorted rows do.
#[inline]
pub fn reach(keys: &[u32], cells: usize) -> Range<usize> {
    let are_near = |a: u32, b: u32| a.abs_diff(b) < 8;
    if cells <= BANKED || keys.len() < 256 || !(1..8).all(|part| are_near(keys[0], keys[part * keys.len() / 7 - 1])) {
        return 0..cells;
    }
    let (low, high) = vectorized!(keys.iter().fold((u32::MAX, 0), |(low, high), &key| (low.min(key), high.max(key))));
    low as usize..high as usize + 1
}

/// Writes how far each key is above `lowest`.
pub fn narrow(keys: &[u32], lowest: usize, bytes: &mut [u8]) {
    vectorized!(for (byte, &key) in bytes.iter_mut().zip(keys) {
        *byte = (key as u8).wrapping_sub(lowest as u8);
    });
}

/// Adds to `counts[key]` how often each key occurs, by compare-and-add: with few keys that is far
/// quicker than increments, which wait on one another in a common group.
/// Keys below `lowest` are of no interest, and their counts come out wrong. The loop leaves memory
/// idle, so it fetches the start of `next`.
pub fn count_bytes(keys: &[u8], lowest: usize, counts: &mut [u32], next: &[u8]) {
    vectorized!(simd => count_in_vectors(simd, keys, lowest, counts, next));
}

#[inline(always)]
fn count_in_vectors<S: Simd>(simd: S, keys: &[u8], lowest: usize, counts: &mut [u32], next: &[u8]) {
    const AT_ONCE: usize = 4;
    let lanes = S::u8s::LEN;
    let (whole, rest) = keys.split_at(keys.len() / lanes * lanes);
    rest.iter().for_each(|&key| counts[usize::from(key)] += 1);
    let steps = whole.len() / lanes * ((counts.len() - lowest) / AT_ONCE).max(1);
    let (next, mut step) = (Ahead::new(&next[..next.len().min(64 * steps)], steps), 0);
    // A lane's count must fit a byte.
    for keys in whole.chunks(255 * lanes) {
        // From the top, because the lowest keys are for missing labels and often unused.
        let (mut left, mut first) = (keys.len() as u32, counts.len());
        for counts in counts[lowest..].rchunks_mut(AT_ONCE) {
            first -= counts.len();
            let mut found = [S::u8s::splat(simd, 0); AT_ONCE];
            for vector in keys.chunks_exact(lanes) {
                next.fetch(step);
                step += 1;
                let vector = S::u8s::from_slice(simd, vector);
                for (offset, found) in found.iter_mut().enumerate() {
                    *found = vector.simd_eq((first + offset) as u8).select(*found + 1, *found);
                }
            }
            for (offset, found) in found.into_iter().enumerate() {
                let (low, high) = found.widen();
                let found = u32::from((low + high).reduce_sum());
                if let Some(count) = counts.get_mut(offset) {
                    *count += found;
                    left = left.saturating_sub(found);
                }
            }
            if left == 0 {
                break;
            }
        }
    }
}

/// A table of more bytes than this does not stay in the L2 cache.
pub const CACHED: usize = 1 << 20;
const STREAMS: usize = 4;
/// Up to this many cells, the table is kept in several copies.
const BANKED: usize = 32;

/// An update to a cell that lies across two cache lines takes far longer.
#[repr(align(64))]
struct Aligned<T>(T);

pub fn count_keys(keys: &[u32], used: Range<usize>, counts: &mut [u32]) {
    in_streams(keys, used, keys, counts, |_, _| 1, |count, more| *count += more, |_| ());
}

/// A cell's count and sum lie side by side, so one vector addition updates both.
pub fn sum_keys(keys: &[u32], scores: &[f64], cells: &mut [[f64; 2]], next: [&[u8]; 3]) {
    add_scored(keys, scores, cells, next, |score| [1.0, score]);
}

pub fn sum_scores(keys: &[u32], scores: &[f64], sums: &mut [f64], next: [&[u8]; 3]) {
    add_scored(keys, scores, sums.as_chunks_mut().0, next, |score| [score]);
}

/// The loop leaves memory idle, so it fetches the `next` block of some columns.
#[inline(always)]
fn add_scored<const N: usize>(
    keys: &[u32],
    scores: &[f64],
    cells: &mut [[f64; N]],
    next: [&[u8]; 3],
    floats: impl Fn(f64) -> [f64; N],
) {
    let (used, value) = (reach(keys, cells.len()), |_, score| floats(score));
    if next[0].is_empty() {
        return in_streams(keys, used, scores, cells, value, add_floats, |_| ());
    }
    let next = next.map(|bytes| Ahead::new(bytes, keys.len() / STREAMS));
    in_streams(keys, used, scores, cells, value, add_floats, |step| next.iter().for_each(|next| next.fetch(step)));
}

/// Adds to each key's cell the floats that its row and its count make.
pub fn sum_counts<const N: usize>(
    keys: &[u32],
    counts: &[f64],
    cells: &mut [[f64; N]],
    floats: impl Fn(usize, f64) -> [f64; N],
) {
    vectorized!(in_streams(keys, reach(keys, cells.len()), counts, cells, floats, add_floats, |_| ()));
}

#[inline(always)]
fn add_floats<const N: usize>(cell: &mut [f64; N], more: [f64; N]) {
    let mut sums = *cell;
    sums.iter_mut().zip(more).for_each(|(sum, more)| *sum += more);
    *cell = sums;
}

/// Adds each row's value to its key's cell. An update waits on the one before it to the same cell,
/// so a few cells are kept in several copies, and for more of them rows are taken from several parts
/// of the block in turn, since sorted neighbours share a cell. `used` is the keys' [`reach`].
#[inline(always)]
fn in_streams<T: Copy, C: Copy + Zeroable>(
    keys: &[u32],
    used: Range<usize>,
    inputs: &[T],
    cells: &mut [C],
    value: impl Fn(usize, T) -> C,
    add: impl Fn(&mut C, C),
    each_step: impl Fn(usize),
) {
    let (steps, large) = (keys.len() / STREAMS, size_of_val(cells) > CACHED);
    if used.len() <= BANKED && steps >= used.len().max(16) {
        let Aligned(banks) = &mut Aligned([[C::zeroed(); BANKED]; STREAMS]);
        for (step, (keys, inputs)) in
            keys.as_chunks::<STREAMS>().0.iter().zip(inputs.as_chunks::<STREAMS>().0).enumerate()
        {
            each_step(step);
            for (stream, bank) in banks.iter_mut().enumerate() {
                add(&mut bank[keys[stream] as usize % BANKED], value(STREAMS * step + stream, inputs[stream]));
            }
        }
        for (cell, key) in cells[used.clone()].iter_mut().zip(used) {
            banks.iter().for_each(|bank| add(cell, bank[key % BANKED]));
        }
    } else {
        let stream = |first: usize| (first, &keys[first..][..steps], &inputs[first..][..steps]);
        let streams: [_; STREAMS] = [stream(0), stream(steps), stream(2 * steps), stream(3 * steps)];
        for step in 0..steps {
            each_step(step);
            for (first, keys, inputs) in streams {
                if large && let Some(&ahead) = keys.get(step + 12) {
                    prefetch(cells, ahead as usize);
                }
                add(&mut cells[keys[step] as usize], value(first + step, inputs[step]));
            }
        }
    }
    (STREAMS * steps..keys.len()).for_each(|row| add(&mut cells[keys[row] as usize], value(row, inputs[row])));
}

/// Widens `low..=high` to hold some checked scores.
pub fn widen_range((low, high): (f64, f64), scores: &[f64]) -> (f64, f64) {
    let (vectors, rest) = scores.as_chunks::<8>();
    let range = vectorized!(simd => {
        let (mut low, mut high) = (f64x8::splat(simd, low), f64x8::splat(simd, high));
        for vector in vectors {
            let vector = f64x8::load_array_ref(simd, vector);
            (low, high) = (low.min(vector), high.max(vector));
        }
        (low.reduce_min(), high.reduce_max())
    });
    rest.iter().fold(range, |(low, high), &score| (low.min(score), high.max(score)))
}
