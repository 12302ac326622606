//! The cells that one piece of the rows is counted into.

use std::ops::{AddAssign, Range};

use bytemuck::Zeroable;
use fearless_simd::prelude::*;
use fearless_simd::{f64x8, u32x8, u32x16};

use super::kernels;
use super::occupied::occupied;
use crate::error::{Error, Limit, Result};
use crate::machine::cpu::{floats, transpose, vectorized};
use crate::machine::memory;

pub enum Table {
    Counts(Vec<u32>),
    /// A count and a score sum. Counts are floats, and exact, up to the limit on items.
    Sums(Vec<[f64; 2]>),
}

/// Evaluates `$body` with `$cells` bound to the table's vector, whose items are [`Cell`]s.
macro_rules! with_cells {
    ($table:expr, $cells:ident => $body:expr) => {
        match $table {
            $crate::count::table::Table::Counts($cells) => $body,
            $crate::count::table::Table::Sums($cells) => $body,
        }
    };
}
pub(super) use with_cells;

pub trait Cell: Copy + Zeroable {
    /// The numbers in a cell: its count and, if it has one, its sum.
    const WIDTH: usize;
    /// The cells that fill a vector.
    const IN_VECTOR: usize = 64 / size_of::<Self>();

    fn count(self) -> f64;
    fn sum(self) -> f64;
    fn has_items(self) -> bool;
    /// Which is the first that has items, of a vector's worth of cells. A later place if none has.
    fn first_with_items<S: Simd>(simd: S, cells: &[Self], start: usize) -> usize;
    /// Takes a vector's worth of cells from each start, and gives a vector for any of their numbers.
    /// Those past the end are 0.
    fn transposed<S: Simd>(simd: S, cells: &[Self], starts: [u32; 8]) -> impl Fn(usize) -> f64x8<S>;
}

impl Cell for u32 {
    const WIDTH: usize = 1;

    #[inline(always)]
    fn count(self) -> f64 {
        self.into()
    }

    #[inline(always)]
    fn sum(self) -> f64 {
        0.0
    }

    #[inline(always)]
    fn has_items(self) -> bool {
        self > 0
    }

    #[inline(always)]
    fn first_with_items<S: Simd>(simd: S, cells: &[Self], start: usize) -> usize {
        load::<S, u32x16<S>>(simd, cells, start).simd_ne(0).to_bitmask().trailing_zeros() as usize
    }

    #[inline(always)]
    fn transposed<S: Simd>(simd: S, cells: &[Self], starts: [u32; 8]) -> impl Fn(usize) -> f64x8<S> {
        let vectors: [u32x16<S>; 8] = load_each(simd, cells, starts);
        let mut numbers = [[0; 8]; 16];
        for (pair, vector) in numbers.as_flattened_mut().as_chunks_mut().0.iter_mut().zip(transpose(vectors)) {
            vector.store_array(pair);
        }
        #[inline(always)]
        move |index| floats(u32x8::load_array_ref(simd, &numbers[index % 16]))
    }
}

impl Cell for [f64; 2] {
    const WIDTH: usize = 2;

    #[inline(always)]
    fn count(self) -> f64 {
        self[0]
    }

    #[inline(always)]
    fn sum(self) -> f64 {
        self[1]
    }

    #[inline(always)]
    fn has_items(self) -> bool {
        self[0] > 0.0
    }

    #[inline(always)]
    fn first_with_items<S: Simd>(simd: S, cells: &[Self], start: usize) -> usize {
        let positive = load::<S, f64x8<S>>(simd, cells.as_flattened(), 2 * start).simd_gt(0.0);
        (positive.to_bitmask() & 0b0101_0101).trailing_zeros() as usize / 2
    }

    #[inline(always)]
    fn transposed<S: Simd>(simd: S, cells: &[Self], starts: [u32; 8]) -> impl Fn(usize) -> f64x8<S> {
        let numbers: [f64x8<S>; 8] = transpose(load_each(simd, cells.as_flattened(), starts.map(|start| 2 * start)));
        #[inline(always)]
        move |index| numbers[index % 8]
    }
}

#[inline(always)]
fn load_each<S: Simd, V: SimdBase<S, Element: Default>>(simd: S, numbers: &[V::Element], starts: [u32; 8]) -> [V; 8] {
    let mut vectors = [V::splat(simd, Default::default()); 8];
    // Checking all eight first leaves the usual loads with nothing to check.
    let starts = starts.map(|start| start as usize);
    if starts.iter().all(|&start| start + V::LEN <= numbers.len()) {
        for (vector, start) in vectors.iter_mut().zip(starts) {
            *vector = V::from_slice(simd, &numbers[start..start + V::LEN]);
        }
    } else {
        for (vector, start) in vectors.iter_mut().zip(starts) {
            *vector = load(simd, numbers, start);
        }
    }
    vectors
}

/// Numbers past the end are 0.
#[inline(always)]
fn load<S: Simd, V: SimdBase<S, Element: Default>>(simd: S, numbers: &[V::Element], start: usize) -> V {
    let last;
    let whole = match numbers.get(start..start + V::LEN) {
        Some(whole) => whole,
        None => {
            last = padded(&numbers[start..]);
            &last[..V::LEN]
        }
    };
    V::from_slice(simd, whole)
}

#[cold]
#[inline(never)]
fn padded<T: Copy + Default>(numbers: &[T]) -> [T; 16] {
    std::array::from_fn(|index| numbers.get(index).copied().unwrap_or_default())
}

/// The count and score sum of all a class's items, and then of those selected. Its cells start at `key`.
#[inline(always)]
pub fn both_sides(cells: &[impl Cell], key: usize, sides: usize) -> [[f64; 2]; 2] {
    let rest = [cells[key].count(), cells[key].sum()];
    if sides == 1 {
        return [rest, [0.0; 2]];
    }
    let selected = [cells[key + 1].count(), cells[key + 1].sum()];
    [[rest[0] + selected[0], rest[1] + selected[1]], selected]
}

impl Table {
    pub fn new(sums: bool) -> Self {
        if sums { Self::Sums(Vec::new()) } else { Self::Counts(Vec::new()) }
    }

    pub fn grow(&mut self, length: usize) -> Result<()> {
        with_cells!(self, cells => memory::grow(cells, length))
    }

    /// Pads each run of `from` cells to `to` cells.
    pub fn widen_runs(&mut self, from: usize, to: usize) -> Result<()> {
        with_cells!(self, cells => if !cells.is_empty() {
            let mut wider = memory::zeroed(cells.len() / from * to)?;
            wider.chunks_mut(to).zip(cells.chunks(from)).for_each(|(wider, run)| wider[..from].copy_from_slice(run));
            *cells = wider;
        });
        Ok(())
    }

    /// All the table's runs of `length` cells, added up, after `lead` empty cells.
    pub fn folded(&self, length: usize, lead: usize) -> Result<Self> {
        match self {
            Self::Counts(cells) => folded(cells, length, lead).map(Self::Counts),
            Self::Sums(cells) => {
                folded(cells.as_flattened(), 2 * length, 2 * lead).map(bytemuck::cast_vec).map(Self::Sums)
            }
        }
    }

    pub fn clear(&mut self, keys: Range<usize>) {
        with_cells!(self, cells => cells[keys].fill(Zeroable::zeroed()));
    }

    pub fn add_bytes(&mut self, keys: &[u8], next: &[u8]) {
        let Self::Counts(counts) = self else { unreachable!("byte keys come without scores") };
        kernels::count_bytes(keys, 0, counts, next);
    }

    /// `bytes` is scratch space, and `next` gives the memory that the next block reads.
    pub fn add<'a>(&mut self, keys: &[u32], scores: &[f64], bytes: &mut Vec<u8>, next: impl Fn() -> [&'a [u8]; 3]) {
        match self {
            Self::Counts(counts) => match kernels::reach(keys, counts.len()) {
                used if used.len() <= kernels::FEW_CELLS && keys.len() >= 256 => {
                    bytes.resize(keys.len(), 0);
                    kernels::narrow(keys, used.start, bytes);
                    let next = next().into_iter().find(|next| !next.is_empty());
                    kernels::count_bytes(bytes, 0, &mut counts[used], next.unwrap_or_default());
                }
                used => kernels::count_keys(keys, used, counts),
            },
            Self::Sums(cells) => kernels::sum_keys(keys, scores, cells, next()),
        }
    }

    /// Visits each cell that has items, with its key, count and score sum.
    pub fn each_occupied(&self, mut visit: impl FnMut(u32, u64, f64)) {
        with_cells!(self, cells => for (key, cell) in (0..).zip(cells).filter(|(_, cell)| cell.has_items()) {
            visit(key, cell.count() as u64, cell.sum());
        });
    }

    /// Fails if a count table's items are too many to have been counted exactly.
    pub fn check_total(&self) -> Result<()> {
        match self {
            Self::Sums(cells) if cells.iter().map(|cell| cell[0]).sum::<f64>() > Limit::Items.most() as f64 => {
                Err(Error::TooLarge(Limit::Items))
            }
            _ => Ok(()),
        }
    }

    /// The codes that have an item, given the cells per code.
    pub fn occupied(&self, stride: usize) -> Result<Vec<u32>> {
        with_cells!(self, cells => occupied(cells, stride))
    }
}

fn folded<T: Copy + Zeroable + AddAssign>(cells: &[T], length: usize, lead: usize) -> Result<Vec<T>> {
    // Many short runs are first added up abreast, which makes whole vectors, and enough that none waits on the last.
    let abreast = (512 / length).next_multiple_of(16);
    if length < 64 && cells.len() > 4 * abreast * length {
        return fold_once(&fold_once(cells, abreast * length, 0)?, length, lead);
    }
    fold_once(cells, length, lead)
}

fn fold_once<T: Copy + Zeroable + AddAssign>(cells: &[T], length: usize, lead: usize) -> Result<Vec<T>> {
    let mut totals: Vec<T> = memory::zeroed(lead + length)?;
    vectorized!(for run in cells.chunks(length) {
        totals[lead..].iter_mut().zip(run).for_each(|(total, &more)| *total += more);
    });
    Ok(totals)
}
