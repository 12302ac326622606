//! Counts a few items of a few groups, in a table of fixed size that vectors can update.

use fearless_simd::prelude::*;
use fearless_simd::u16x16;

use super::items::Detail;
use crate::tally::{ALL, Counts, FEW_COLUMNS, Layout, Population};

/// The most rows of a tally that a slate has room for.
pub const ROWS: usize = 32;

/// Its counts could hold more, but more are quicker to count in bulk.
pub const MOST_ITEMS: usize = 2000;

/// One subset's counts and sums.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Slate {
    pub counts: [[u16; FEW_COLUMNS]; ROWS],
    pub sums: [f64; ROWS],
}

/// What is fixed for all the slates of a batch.
#[derive(Clone, Copy)]
pub struct Shape<'a> {
    pub layout: &'a Layout,
    pub rows: usize,
    /// A key is `row << shift | class`.
    shift: u32,
    pub detail: Detail,
}

impl<'a> Shape<'a> {
    /// `None` if the population's tally does not fit a slate.
    pub fn of(population: &'a Population, detail: Detail) -> Option<Self> {
        let (layout, rows) = (&population.layout, population.groups.rows());
        (rows <= ROWS && (!detail.classes || layout.width() <= FEW_COLUMNS)).then_some(Self {
            layout,
            rows,
            shift: layout.class_bits(),
            detail,
        })
    }

    fn columns(self) -> usize {
        if self.detail.classes { self.layout.width() } else { 1 }
    }
}

impl Slate {
    pub const EMPTY: Self = Self { counts: [[0; FEW_COLUMNS]; ROWS], sums: [0.0; ROWS] };

    /// Starts afresh with at most [`MOST_ITEMS`] items.
    #[inline(always)]
    pub fn count<S: Simd>(&mut self, simd: S, shape: Shape, keys: &[u32], scores: &[f64]) {
        let shift = shape.shift % 32;
        let row_of = |key: u32| (key >> shift) as usize % ROWS;
        if shape.detail.sums {
            self.sums = [0.0; ROWS];
        }
        if shape.detail.classes {
            // A common group's items would wait on one another, so every other one goes to a second
            // bank of rows, if there is room for one.
            let bank = if shape.rows <= ROWS / 2 { ROWS / 2 } else { 0 };
            [0, bank].into_iter().for_each(|first| self.counts[first..][..shape.rows].fill([0; FEW_COLUMNS]));
            let (columns, mut first) = (shape.layout.class_columns(), 0);
            for (&key, &score) in keys.iter().zip(scores) {
                let row = (row_of(key) + first) % ROWS;
                // One vector addition puts an item in all of its columns.
                add_row(simd, &mut self.counts[row], columns[key as usize % (1 << shift)]);
                self.sums[row] += score;
                first ^= bank;
            }
            if bank > 0 {
                for row in 0..shape.rows {
                    let second = self.counts[bank + row];
                    add_row(simd, &mut self.counts[row], second);
                }
                (0..ROWS / 2).for_each(|row| self.sums[row] += self.sums[ROWS / 2 + row]);
            }
            return;
        }
        // Eight rows' counts are the bytes of one word, so nothing waits on memory.
        for (first, rows) in (0..shape.rows as u32).step_by(8).zip(self.counts.as_chunks_mut::<8>().0) {
            let mut counts = [0; 8];
            for keys in keys.chunks(u8::MAX.into()) {
                let mut word = 0_u64;
                for &key in keys {
                    let offset = (key >> shift).wrapping_sub(first);
                    word += if offset < 8 { 1 << (8 * offset) } else { 0 };
                }
                counts.iter_mut().zip(word.to_le_bytes()).for_each(|(count, more)| *count += u16::from(more));
            }
            rows.iter_mut().zip(counts).for_each(|(row, count)| row[ALL] = count);
        }
        if shape.detail.sums {
            keys.iter().zip(scores).for_each(|(&key, score)| self.sums[row_of(key)] += score);
        }
    }

    #[inline(always)]
    pub fn add_to(&self, shape: Shape, totals: &mut Counts) {
        for (row, counts) in self.counts[..shape.rows].iter().enumerate() {
            let totals = &mut totals.counts[row * totals.width..][..shape.columns()];
            totals.iter_mut().zip(counts).for_each(|(total, &count)| *total += u64::from(count));
        }
        if shape.detail.sums {
            totals.sums.iter_mut().zip(&self.sums).for_each(|(total, sum)| *total += sum);
        }
    }
}

#[inline(always)]
fn add_row<S: Simd>(simd: S, row: &mut [u16; FEW_COLUMNS], more: [u16; FEW_COLUMNS]) {
    (u16x16::load_array_ref(simd, row) + u16x16::load_array(simd, more)).store_array(row);
}
