//! Puts items into a tile.

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, u16x16};

use crate::batch::items::{Items, with_keys};
use crate::batch::slate::Slate;
use crate::machine::cpu::transpose;
use crate::measure::lanes::{LANES, Vector};
use crate::tally::{ALL, Layout};

/// A tile's subsets or its pools, to be filled.
pub struct Side<'t> {
    pub(super) layout: &'t Layout,
    /// An item's key is `row << shift | class`. Deriving it for each item slows a sweep by a tenth.
    pub(super) shift: u32,
    pub(super) columns: usize,
    pub(super) counts: &'t mut [Vector],
    /// Empty if no measure reads them.
    pub(super) sums: &'t mut [Vector],
}

impl Side<'_> {
    /// Adds some items of one row and class, as each lane's count and score sum.
    #[inline(always)]
    pub fn add<S: Simd>(&mut self, simd: S, row: usize, class: usize, more: [impl SimdInto<f64x8<S>, S>; 2]) {
        let [counts, sums] = more;
        let (counts, sums): (f64x8<S>, f64x8<S>) = (counts.simd_into(simd), sums.simd_into(simd));
        self.update(
            row,
            class,
            #[inline(always)]
            |lanes| (f64x8::load_array_ref(simd, lanes) + counts).store_array(lanes),
            #[inline(always)]
            |lanes| (f64x8::load_array_ref(simd, lanes) + sums).store_array(lanes),
        );
    }

    /// Adds each lane's items.
    #[inline(always)]
    pub fn add_items(&mut self, items: &Items, lanes: [&[u32]; LANES]) {
        let shift = self.shift;
        if self.columns == 1 && self.sums.is_empty() {
            let counts = &mut *self.counts;
            return with_keys!(&items.keys, keys => {
                let keys = keys.as_slice();
                in_turns(lanes, |lane, item| counts[(u32::from(keys[item]) >> shift) as usize].0[lane] += 1.0);
            });
        }
        for (lane, positions) in lanes.into_iter().enumerate() {
            for &item in positions {
                let item = item as usize;
                let (key, score) = (items.keys.get(item), if self.sums.is_empty() { 0.0 } else { items.scores[item] });
                let (row, class) = ((key >> shift) as usize, key as usize % (1 << shift));
                self.update(row, class, |counts| counts[lane] += 1.0, |sums| sums[lane] += score);
            }
        }
    }

    /// Adds one item to a lane and to all that follow it.
    #[inline(always)]
    pub fn add_onward<S: Simd>(&mut self, simd: S, lane: usize, key: u32, score: f64) {
        const STEP: [[f64; LANES]; 2] = [[0.0; LANES], [1.0; LANES]];
        let step = f64x8::from_slice(simd, &STEP.as_flattened()[LANES - lane % LANES..][..LANES]);
        self.add(simd, (key >> self.shift) as usize, key as usize % (1 << self.shift), [step, step * score]);
    }

    #[inline(always)]
    fn update(&mut self, row: usize, class: usize, count: impl Fn(&mut [f64; LANES]), sum: impl Fn(&mut [f64; LANES])) {
        if self.columns == 1 {
            count(&mut self.counts[row].0);
        } else {
            let counts = &mut self.counts[row * self.columns..][..self.columns];
            self.layout.columns_of(class).for_each(
                #[inline(always)]
                |column| count(&mut counts[column].0),
            );
        }
        if let Some(sums) = self.sums.get_mut(row) {
            sum(&mut sums.0);
        }
    }

    /// Sets each lane from a slate.
    #[inline(always)]
    pub fn load<S: Simd>(&mut self, simd: S, slates: &[Slate; LANES]) {
        for (row, counts) in self.counts.chunks_exact_mut(self.columns).enumerate() {
            if let [only] = counts {
                only.0 = std::array::from_fn(|lane| slates[lane].counts[row][ALL]).map(f64::from);
                continue;
            }
            let mut vectors = [u16x16::splat(simd, 0); LANES];
            for (vector, slate) in vectors.iter_mut().zip(slates) {
                *vector = u16x16::load_array_ref(simd, &slate.counts[row]);
            }
            for (pair, vector) in counts.chunks_mut(2).zip(transpose(vectors)) {
                for (out, column) in pair.iter_mut().zip(<[_; 2]>::from(vector.widen())) {
                    let (low, high) = column.widen();
                    low.combine(high).to_float::<f64x8<S>>().store_array(&mut out.0);
                }
            }
        }
        for (row, sums) in self.sums.iter_mut().enumerate() {
            sums.0 = std::array::from_fn(|lane| slates[lane].sums[row]);
        }
    }
}

/// Visits an item of each lane in turn. One lane's updates to a common group would wait on one another.
#[inline(always)]
fn in_turns(lanes: [&[u32]; LANES], mut visit: impl FnMut(usize, usize)) {
    let shortest = lanes.iter().map(|lane| lane.len()).fold(usize::MAX, usize::min);
    let mut heads = lanes;
    heads.iter_mut().for_each(|head| *head = &head[..shortest]);
    for index in 0..shortest {
        for (lane, items) in heads.iter().enumerate() {
            visit(lane, items[index] as usize);
        }
    }
    for (lane, items) in lanes.iter().enumerate() {
        items[shortest..].iter().for_each(|&item| visit(lane, item as usize));
    }
}
