//! Fills a tile with subsets that each add to the one before, from one filling to the next.

use std::cell::Cell;

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, u32x8};

use super::{Side, Tile};
use crate::machine::cpu::vectorized;
use crate::measure::lanes::{LANES, Vector};

/// With up to this many groups, adding an item would mostly wait on the last of its own group.
const FEW_GROUPS: usize = 12;

/// For a bit per lane, how many are set up to each lane.
static RUNNING: [Vector; 1 << LANES] = {
    let (mut table, mut entry) = ([Vector([0.0; LANES]); 1 << LANES], 0);
    while entry < LANES << LANES {
        let (bits, lane) = (entry / LANES, entry % LANES);
        table[bits].0[lane] = (bits % (2 << lane)).count_ones() as f64;
        entry += 1;
    }
    table
};

impl Tile<'_> {
    /// Each subset adds one item. The items make whole bands.
    pub fn carry_on_by_one(&mut self, keys: &[u32], scores: &[f64]) {
        let Self { population, columns, length, .. } = *self;
        let (shift, by_rows) = (population.layout.class_bits(), self.detail.is_none() && length <= FEW_GROUPS);
        let mut before = self.vectors.len() - length;
        vectorized!(simd => for (band, (keys, scores)) in keys.as_chunks().0.iter().zip(scores.as_chunks::<LANES>().0).enumerate() {
            let vectors = Cell::from_mut(self.vectors.as_mut_slice()).as_slice_of_cells();
            let pairs = vectors[band * length..][..length].iter().zip(&vectors[before..][..length]);
            before = band * length;
            if by_rows {
                let rows = u32x8::load_array_ref(simd, keys) >> shift;
                for ((vector, before), row) in pairs.zip(0..) {
                    let Vector(more) = &RUNNING[usize::from(rows.simd_eq(row).to_bitmask() as u8)];
                    vector.set(Vector((f64x8::load_array_ref(simd, more) + before.get().0[LANES - 1]).to_array()));
                }
                continue;
            }
            for (vector, before) in pairs {
                vector.set(Vector(f64x8::splat(simd, before.get().0[LANES - 1]).to_array()));
            }
            let mut subsets = Side::new(population, columns, &mut self.vectors[before..][..length]);
            for (lane, (&key, &score)) in keys.iter().zip(scores).enumerate() {
                let onward = f64x8::load_array_ref(simd, &RUNNING[1 << lane].0);
                subsets.add(simd, (key >> shift) as usize, key as usize % (1 << shift), [onward, onward * score]);
            }
        });
    }

    /// Lets `fill` count what each subset adds.
    #[inline]
    pub fn carry_on_by(&mut self, fill: impl FnOnce(&mut Self)) {
        let last_band = &self.vectors[self.vectors.len() - self.length..];
        let mut carried: Vec<f64> = last_band.iter().map(|Vector(lanes)| lanes[LANES - 1]).collect();
        fill(self);
        vectorized!(simd => for band in self.vectors.chunks_exact_mut(self.length) {
            for (Vector(lanes), carried) in band.iter_mut().zip(&mut carried) {
                let mut totals = f64x8::load_array_ref(simd, lanes);
                totals += totals.shift_elements_right::<1>(0.0);
                totals += totals.shift_elements_right::<2>(0.0);
                totals += totals.shift_elements_right::<4>(0.0);
                (totals + *carried).store_array(lanes);
                *carried += totals[LANES - 1];
            }
        });
    }
}
