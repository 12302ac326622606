//! The cells that one piece of the rows is counted into.

use super::kernels;
use crate::error::{Error, Limit, Result};
use crate::machine::memory;

pub enum Table {
    Counts(Vec<u32>),
    /// A count and a score sum. Counts are floats, and exact, up to the limit on items.
    Sums(Vec<[f64; 2]>),
}

impl Table {
    pub fn new(sums: bool) -> Self {
        if sums { Self::Sums(Vec::new()) } else { Self::Counts(Vec::new()) }
    }

    pub fn grow(&mut self, cells: usize) -> Result<()> {
        match self {
            Self::Counts(counts) => memory::grow(counts, cells),
            Self::Sums(sums) => memory::grow(sums, cells),
        }
    }

    pub fn add_bytes(&mut self, keys: &[u8]) {
        let Self::Counts(counts) = self else { unreachable!("byte keys come without scores") };
        kernels::count_bytes(keys, 0, counts);
    }

    /// `bytes` is scratch space.
    pub fn add(&mut self, keys: &[u32], scores: &[f64], bytes: &mut Vec<u8>) {
        match self {
            Self::Counts(counts) if counts.len() <= kernels::FEW_CELLS && keys.len() >= 256 => {
                bytes.resize(keys.len(), 0);
                kernels::narrow(keys, bytes);
                kernels::count_bytes(bytes, 0, counts);
            }
            Self::Counts(counts) => kernels::count_keys(keys, counts),
            Self::Sums(cells) => kernels::sum_keys(keys, scores, cells),
        }
    }

    /// Adds rows that each stand for many items, as a key, a count and a sum.
    pub fn add_weighted(&mut self, rows: impl Iterator<Item = (u32, f64, f64)>) {
        let Self::Sums(cells) = self else { unreachable!("a count table is always given float cells") };
        let cells = cells.as_mut_slice();
        rows.for_each(|(key, count, sum)| {
            let cell = &mut cells[key as usize];
            *cell = [cell[0] + count, cell[1] + sum];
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
        match self {
            Self::Counts(counts) => occupied(counts, stride, |&count| count > 0),
            Self::Sums(cells) => occupied(cells, stride, |cell| cell[0] > 0.0),
        }
    }

    #[inline(always)]
    pub fn cell(&self, key: usize) -> (u64, f64) {
        match self {
            Self::Counts(counts) => (counts[key].into(), 0.0),
            Self::Sums(cells) => (cells[key][0] as i64 as u64, cells[key][1]),
        }
    }
}

fn occupied<T>(cells: &[T], stride: usize, has_items: impl Fn(&T) -> bool) -> Result<Vec<u32>> {
    let mut codes: Vec<u32> = memory::zeroed(cells.len() / stride + 1)?;
    let mut found = 0;
    for (cells, code) in cells.chunks_exact(stride).zip(0..) {
        codes[found] = code;
        found += usize::from(cells.iter().fold(false, |any, cell| any | has_items(cell)));
    }
    codes.truncate(found);
    Ok(codes)
}
