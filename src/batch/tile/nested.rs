//! Fills a tile with subsets that each add to the one before, from one filling to the next.

use std::cell::Cell;

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, u32x8};

use super::{Side, Tile};
use crate::machine::cpu::vectorized;
use crate::measure::lanes::{LANES, Vector};

/// With up to this many groups, adding an item would mostly wait on the last of its own group.
const FEW_GROUPS: usize = 20;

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
        match self.detail.is_none() && self.length <= FEW_GROUPS {
            true => self.group_by_group(keys.as_chunks().0),
            false => self.item_by_item(keys.as_chunks().0, scores.as_chunks().0),
        }
    }

    fn group_by_group(&mut self, bands: &[[u32; LANES]]) {
        let (vectors, length, shift) = (self.vectors.as_mut_slice(), self.length, self.population.layout.class_bits());
        vectorized!(simd => for row in 0..length {
            let mut carried = f64x8::splat(simd, vectors[vectors.len() - length + row].0[LANES - 1]);
            for (band, keys) in bands.iter().enumerate() {
                let own = (u32x8::load_array_ref(simd, keys) >> shift).simd_eq(row as u32);
                let Vector(more) = &RUNNING[usize::from(own.to_bitmask() as u8)];
                (carried + f64x8::load_array_ref(simd, more)).store_array(&mut vectors[band * length + row].0);
                carried += more[LANES - 1];
            }
        });
    }

    fn item_by_item(&mut self, keys: &[[u32; LANES]], scores: &[[f64; LANES]]) {
        let Self { population, columns, length, .. } = *self;
        let (shift, mut before) = (population.layout.class_bits(), self.vectors.len() - length);
        vectorized!(simd => for (band, (keys, scores)) in keys.iter().zip(scores).enumerate() {
            // A tile of one band carries on from itself.
            let vectors = Cell::from_mut(self.vectors.as_mut_slice()).as_slice_of_cells();
            for (vector, before) in vectors[band * length..][..length].iter().zip(&vectors[before..][..length]) {
                vector.set(Vector(f64x8::splat(simd, before.get().0[LANES - 1]).to_array()));
            }
            before = band * length;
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
