//! Puts items into a band of a tile.

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, u16x16};

use crate::batch::slate::Slate;
use crate::machine::cpu::{floats, transpose};
use crate::measure::lanes::{LANES, Vector};
use crate::tally::{ALL, Layout, Population};

/// A band's subsets or its pools, to be filled.
pub struct Side<'t> {
    layout: &'t Layout,
    /// An item's key is `row << shift | class`.
    shift: u32,
    columns: usize,
    counts: &'t mut [Vector],
    /// Empty if no measure reads them.
    sums: &'t mut [Vector],
}

impl<'t> Side<'t> {
    #[inline(always)]
    pub(super) fn new(
        Population { layout, groups, .. }: &'t Population,
        columns: usize,
        vectors: &'t mut [Vector],
    ) -> Self {
        let (counts, sums) = vectors.split_at_mut(groups.rows() * columns);
        Self { layout, shift: layout.class_bits(), columns, counts, sums }
    }

    /// The same side, where it is known to have one column and no sums.
    #[inline(always)]
    pub fn only_groups(self) -> Self {
        Self { columns: 1, sums: &mut [], ..self }
    }

    /// Adds some items of one row and class, as each lane's count and score sum.
    #[inline(always)]
    pub fn add<S: Simd>(&mut self, simd: S, row: usize, class: usize, [counts, sums]: [f64x8<S>; 2]) {
        self.update(
            row,
            class,
            #[inline(always)]
            |lanes| (f64x8::load_array_ref(simd, lanes) + counts).store_array(lanes),
            #[inline(always)]
            |lanes| (f64x8::load_array_ref(simd, lanes) + sums).store_array(lanes),
        );
    }

    /// Adds each lane's items, where only their groups count.
    #[inline(always)]
    pub fn add_keys(&mut self, lanes: [&[u32]; LANES], key: impl Fn(u32) -> u32) {
        let (counts, shift) = (&mut *self.counts, self.shift);
        in_turns(lanes, |lane, item| counts[(key(item) >> shift) as usize].0[lane] += 1.0);
    }

    /// Adds items to one lane.
    #[inline(always)]
    pub fn add_items(&mut self, lane: usize, keys: &[u32], scores: &[f64]) {
        for (&key, &score) in keys.iter().zip(scores) {
            let (row, class) = ((key >> self.shift) as usize, key as usize % (1 << self.shift));
            self.update(row, class, |counts| counts[lane % LANES] += 1.0, |sums| sums[lane % LANES] += score);
        }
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
                    floats(column).store_array(&mut out.0);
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
fn in_turns(lanes: [&[u32]; LANES], mut visit: impl FnMut(usize, u32)) {
    let shortest = lanes.iter().map(|lane| lane.len()).fold(usize::MAX, usize::min);
    let mut heads = lanes;
    heads.iter_mut().for_each(|head| *head = &head[..shortest]);
    for index in 0..shortest {
        for (lane, items) in heads.iter().enumerate() {
            visit(lane, items[index]);
        }
    }
    for (lane, items) in lanes.iter().enumerate() {
        items[shortest..].iter().for_each(|&item| visit(lane, item));
    }
}
