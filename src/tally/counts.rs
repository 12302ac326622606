//! One side of a tally: a row per group, with a count per column of the layout and a score sum.

use fearless_simd::prelude::*;
use fearless_simd::{u16x16, u32x16, u64x8};

use super::Layout;
use crate::error::Result;
use crate::machine::cpu::vectorized;
use crate::machine::memory;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Counts {
    pub width: usize,
    pub counts: Vec<u64>,
    /// Empty when the layout keeps no sums.
    pub sums: Vec<f64>,
}

impl Counts {
    pub fn new(layout: &Layout, rows: usize) -> Result<Self> {
        let (width, sums) = (layout.width(), if layout.sums { rows } else { 0 });
        Ok(Self { width, counts: memory::zeroed(rows * width)?, sums: memory::zeroed(sums)? })
    }

    pub fn rows(&self) -> usize {
        self.counts.len() / self.width
    }

    #[inline]
    pub fn count(&self, row: usize, column: usize) -> u64 {
        self.counts[row * self.width + column]
    }

    #[inline]
    pub fn sum(&self, row: usize) -> f64 {
        self.sums.get(row).copied().unwrap_or(0.0)
    }

    pub fn total(&self, column: usize) -> u64 {
        if self.width == 1 && self.counts.len() > 64 {
            let add = |(total, bits): (u64, u64), &count: &u64| (total.wrapping_add(count), bits | count);
            let (total, bits) = vectorized!(self.counts.iter().fold((0, 0), add));
            if bits.checked_mul(self.counts.len() as u64).is_some() {
                return total;
            }
        }
        let (mut total, mut index) = (0_u64, column);
        while let Some(&count) = self.counts.get(index) {
            (total, index) = (total.saturating_add(count), index + self.width);
        }
        total
    }

    pub fn total_sum(&self) -> f64 {
        self.sums.iter().fold(0.0, |total, sum| total + sum)
    }

    /// Adds `count` items of one class to every column that they belong in.
    #[inline(always)]
    pub fn add_class(&mut self, layout: &Layout, row: usize, class: usize, count: u64) {
        let counts = &mut self.counts[row * self.width..][..self.width];
        if let [only] = counts {
            return *only += count;
        }
        for (column, belongs) in layout.places(class) {
            if let Some(total) = counts.get_mut(column) {
                *total += count * u64::from(belongs);
            }
        }
    }

    /// Adds some items of each class in turn, where there are several columns but [few](super::FEW_COLUMNS).
    #[inline(always)]
    pub fn add_classes<S: Simd>(&mut self, simd: S, layout: &Layout, row: usize, counts: impl Iterator<Item = u32>) {
        // With one running total, each addition would wait on the last.
        let mut columns = [u32x16::splat(simd, 0); 2];
        for (count, flags) in counts.zip(layout.class_columns()) {
            let (low, high) = u16x16::load_array_ref(simd, flags).widen();
            columns = [columns[1], columns[0] + low.combine(high) * count];
        }
        // The lanes past the row's end are zero.
        let (totals, columns) = (&mut self.counts[row * self.width..], columns[0] + columns[1]);
        match totals.as_chunks_mut().0.first_chunk_mut::<2>() {
            Some(halves) => {
                for (half, more) in halves.iter_mut().zip(<[_; 2]>::from(columns.widen())) {
                    (u64x8::load_array_ref(simd, half) + more).store_array(half);
                }
            }
            None => totals.iter_mut().zip(columns.to_array()).for_each(|(total, more)| *total += u64::from(more)),
        }
    }

    #[inline(always)]
    pub fn add_sum(&mut self, row: usize, sum: f64) {
        if let Some(total) = self.sums.get_mut(row) {
            *total += sum;
        }
    }

    #[inline]
    pub fn add_row(&mut self, row: usize, other: &Self, other_row: usize) {
        if self.width == 1 {
            self.counts[row] += other.counts[other_row];
        } else {
            let counts = self.counts[row * self.width..][..self.width].iter_mut();
            counts.zip(&other.counts[other_row * other.width..]).for_each(|(count, more)| *count += more);
        }
        self.add_sum(row, other.sum(other_row));
    }

    #[inline]
    pub fn clear_row(&mut self, row: usize) {
        match &mut self.counts[row * self.width..][..self.width] {
            [only] => *only = 0,
            counts => counts.fill(0),
        }
        if let Some(sum) = self.sums.get_mut(row) {
            *sum = 0.0;
        }
    }

    /// Adds a table of the same shape.
    #[inline]
    pub fn add(&mut self, other: &Self) {
        self.counts.iter_mut().zip(&other.counts).for_each(|(count, more)| *count += more);
        self.sums.iter_mut().zip(&other.sums).for_each(|(sum, more)| *sum += more);
    }

    pub fn followed_by(mut self, other: &Self) -> Self {
        self.counts.extend_from_slice(&other.counts);
        self.sums.extend_from_slice(&other.sums);
        self
    }

    pub fn plus(mut self, other: &Self) -> Self {
        self.add(other);
        self
    }
}
