//! The top k for many cut-offs. The subsets nest, so each adds to the one before.

use std::ops::Range;

use super::items::{Detail, Rows};
use super::sheet::Sheet;
use super::tile::Tile;
use super::{Batch, Pool, Request};
use crate::count::Ties;
use crate::error::Result;
use crate::machine::cpu::vectorized;
use crate::machine::{interrupt, memory};
use crate::measure::lanes::LANES;

pub struct Sweep<'a> {
    pub pool: &'a Pool,
    pub request: Request<'a>,
    pub detail: Detail,
    pub ties: Ties,
}

impl Sweep<'_> {
    /// Without a tile, the sheet is left holding the largest subset.
    pub fn run(&self, cutoffs: &[usize], tile: Option<Tile>, sheet: &mut Sheet, batch: &mut Batch) -> Result<()> {
        if cutoffs.is_sorted() {
            return self.ascending(cutoffs, tile, sheet, batch, |step| step);
        }
        let mut order: Vec<usize> = (0..cutoffs.len()).collect();
        order.sort_by_key(|&subset| cutoffs[subset]);
        let sorted: Vec<usize> = order.iter().map(|&subset| cutoffs[subset]).collect();
        self.ascending(&sorted, tile, sheet, batch, |step| order[step])?;
        batch.send_to(&order)
    }

    /// `subset` gives the position that errors know a cut-off by.
    fn ascending(
        &self,
        cutoffs: &[usize],
        tile: Option<Tile>,
        sheet: &mut Sheet,
        batch: &mut Batch,
        subset: impl Fn(usize) -> usize,
    ) -> Result<()> {
        let best = self.pool.best(cutoffs.last().copied().unwrap_or(0))?;
        let sizes = self.settle(&best, cutoffs, &mut batch.tied)?;
        if let Some(tile) = tile {
            return self.by_tiles(&best, &sizes, tile, batch);
        }
        let mut taken = 0;
        for (step, &size) in sizes.iter().enumerate() {
            let more = &best[std::mem::replace(&mut taken, size)..size];
            self.pool.items.add(Rows::Listed(more), None, self.detail, sheet)?;
            self.pool.measure(sheet, &self.request, batch).map_err(|error| error.in_subset(subset(step)))?;
        }
        Ok(())
    }

    /// How many of the best rows each subset holds. Writes how many are tied at its cut.
    fn settle(&self, best: &[u32], cutoffs: &[usize], tied: &mut Vec<u64>) -> Result<Vec<usize>> {
        let (all_scores, mut sizes) = (&*self.pool.items.scores, memory::zeroed(cutoffs.len())?);
        let score = |row: &u32| all_scores[*row as usize];
        let mut equals: Range<usize> = 0..0;
        *tied = memory::zeroed(cutoffs.len())?;
        for ((size, tied), &k) in sizes.iter_mut().zip(tied).zip(cutoffs) {
            *size = k.min(best.len());
            if let Some([last, next]) = best.get(k.wrapping_sub(1)..).and_then(|rest| rest.first_chunk())
                && score(last) == score(next)
            {
                if k >= equals.end {
                    let cut = score(next);
                    equals =
                        best.partition_point(|row| score(row) > cut)..best.partition_point(|row| score(row) >= cut);
                }
                let settled = self.ties.settle(k, equals.start, equals.len());
                (*size, *tied) = (settled.0, settled.1 as u64);
            }
        }
        Ok(sizes)
    }

    fn by_tiles(&self, best: &[u32], sizes: &[usize], mut tile: Tile, batch: &mut Batch) -> Result<()> {
        let (items, mut taken) = (&self.pool.items, 0);
        let shift = items.population.layout.class_bits();
        sizes.chunks(32 * LANES).try_for_each(|sizes| {
            interrupt::checkpoint(32 * tile.work(&self.request) + sizes[sizes.len() - 1] - taken)?;
            vectorized!(simd => {
                for sizes in sizes.chunks(LANES) {
                    let mut subsets = tile.carried_on();
                    for (lane, &size) in sizes.iter().enumerate() {
                        while taken < size {
                            let (item, key) = (best[taken] as usize, items.keys.get(best[taken] as usize) as usize);
                            subsets.add_onward(simd, lane, key >> shift, key % (1 << shift), || items.scores[item]);
                            taken += 1;
                        }
                    }
                    tile.measure_with(simd, sizes.len(), &self.request, batch)?;
                }
                Ok(())
            })
        })
    }
}
