//! The inner loops. A block's group codes are refined, in place, into cell keys:
//!
//! ```text
//! key = ((group * levels + level) * 2 + condition) * 2 + selected
//! ```
//!
//! and the keys are then counted. A factor is left out where the audit has no use for it.

use crate::machine::cpu::vectorized;

/// Up to this many cuts, comparing with all of them beats a binary search.
const FEW_CUTS: usize = 48;

pub fn append_flag(keys: &mut [u32], flags: &[u8]) {
    vectorized!(for (key, &flag) in keys.iter_mut().zip(flags) {
        *key = *key * 2 + u32::from(flag);
    });
}

pub fn append_level(keys: &mut [u32], scores: &[f64], cuts: &[f64]) {
    const LANES: usize = 32;
    let levels = cuts.len() as u32 + 1;
    let batched = if cuts.len() <= FEW_CUTS { keys.len() / LANES * LANES } else { 0 };
    let (batches, rest) = keys.split_at_mut(batched);
    vectorized!(for (keys, scores) in
        batches.as_chunks_mut::<LANES>().0.iter_mut().zip(scores.as_chunks::<LANES>().0)
    {
        let mut above = [0_u64; LANES];
        for &cut in cuts {
            for lane in 0..LANES {
                above[lane] += u64::from(scores[lane] > cut);
            }
        }
        for lane in 0..LANES {
            keys[lane] = keys[lane] * levels + above[lane] as u32;
        }
    });
    for (key, &score) in rest.iter_mut().zip(&scores[batched..]) {
        *key = *key * levels + cuts.partition_point(|&cut| score > cut) as u32;
    }
}

pub fn narrow(keys: &[u32], bytes: &mut [u8]) {
    vectorized!(for (byte, &key) in bytes.iter_mut().zip(keys) {
        *byte = key as u8;
    });
}

/// Adds to `counts[key]` how often each key occurs, by compare-and-add: with few keys that is far
/// quicker than increments, which wait on one another in a common group.
/// Keys below `lowest` are of no interest, and their counts come out wrong.
pub fn count_bytes(keys: &[u8], lowest: usize, counts: &mut [u32]) {
    const LANES: usize = 64;
    const AT_ONCE: usize = 4;
    let (vectors, rest) = keys.as_chunks::<LANES>();
    rest.iter().for_each(|&key| counts[usize::from(key)] += 1);
    // A lane's count must fit a byte.
    vectorized!(for vectors in vectors.chunks(255) {
        let mut left = (vectors.len() * LANES) as u32;
        // From the top, because the lowest keys are for missing labels and often unused.
        let mut first = counts.len();
        for counts in counts[lowest..].rchunks_mut(AT_ONCE) {
            first -= counts.len();
            let mut lanes = [[0_u8; LANES]; AT_ONCE];
            for vector in vectors {
                for (offset, lanes) in lanes.iter_mut().enumerate() {
                    let key = (first + offset) as u8;
                    for lane in 0..LANES {
                        lanes[lane] = lanes[lane].wrapping_add(u8::from(vector[lane] == key));
                    }
                }
            }
            for (count, lanes) in counts.iter_mut().zip(&lanes) {
                let found: u32 = lanes.iter().map(|&lane| u32::from(lane)).sum();
                *count += found;
                left = left.saturating_sub(found);
            }
            if left == 0 {
                break;
            }
        }
    });
}

pub fn count_keys(keys: &[u32], counts: &mut [u32]) {
    keys.iter().for_each(|&key| counts[key as usize] += 1);
}

/// A cell's count and sum lie side by side, so one vector addition updates both.
pub fn sum_keys(keys: &[u32], scores: &[f64], cells: &mut [[f64; 2]]) {
    vectorized!(for (&key, &score) in keys.iter().zip(scores) {
        let cell = &mut cells[key as usize];
        *cell = [cell[0] + 1.0, cell[1] + score];
    });
}

#[inline(always)]
pub fn range(scores: &[f64]) -> (f64, f64) {
    const LANES: usize = 16;
    let (mut low, mut high) = ([f64::INFINITY; LANES], [f64::NEG_INFINITY; LANES]);
    let (vectors, rest) = scores.as_chunks::<LANES>();
    for vector in vectors {
        for lane in 0..LANES {
            low[lane] = if vector[lane] < low[lane] { vector[lane] } else { low[lane] };
            high[lane] = if vector[lane] > high[lane] { vector[lane] } else { high[lane] };
        }
    }
    let extreme = |lanes: [f64; LANES], pick: fn(f64, f64) -> f64| {
        rest.iter().chain(&lanes).copied().fold(lanes[0], pick)
    };
    (extreme(low, f64::min), extreme(high, f64::max))
}
