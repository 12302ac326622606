//! The top k for many cut-offs. The subsets nest, so each adds to the one before.

use std::borrow::Cow;
use std::ops::Range;

use super::items::Detail;
use super::pool::Best;
use super::results::scatter;
use super::rows::Rows;
use super::sheet::{STAGE, Sheet, Stage};
use super::staged::{Route, Staged};
use super::tile::Tile;
use super::{Pool, Share};
use crate::count::Ties;
use crate::error::Result;
use crate::machine::cpu::vectorized;
use crate::machine::{interrupt, memory};
use crate::measure::lanes::LANES;

pub struct Sweep<'a> {
    pub pool: &'a Pool,
    pub detail: Detail,
    pub ties: Ties,
    pub staged: &'a mut Staged,
}

impl Sweep<'_> {
    /// Returns how many items tie at each cut, or nothing if none can.
    /// Without a tile, the sheet is left holding the largest subset.
    pub fn run(
        &mut self,
        cutoffs: &[usize],
        tile: Option<Tile>,
        sheet: &mut Sheet,
        share: &mut Share,
    ) -> Result<Vec<u64>> {
        let longest = longest_step(cutoffs);
        if longest < usize::MAX {
            return self.ascending(cutoffs, longest, tile, sheet, share, |step| step);
        }
        let mut order: Vec<usize> = (0..cutoffs.len()).collect();
        order.sort_by_key(|&subset| cutoffs[subset]);
        let sorted: Vec<usize> = order.iter().map(|&subset| cutoffs[subset]).collect();
        let mut tied = self.ascending(&sorted, longest_step(&sorted), tile, sheet, share, |step| order[step])?;
        share.send_to(&order)?;
        scatter(&mut tied, &order).map(|()| tied)
    }

    /// `subset` gives the position that errors know a cut-off by.
    fn ascending(
        &mut self,
        cutoffs: &[usize],
        longest: usize,
        tile: Option<Tile>,
        sheet: &mut Sheet,
        share: &mut Share,
        subset: impl Fn(usize) -> usize,
    ) -> Result<Vec<u64>> {
        let best = self.pool.best(cutoffs.last().copied().unwrap_or(0))?;
        let (sizes, tied) = self.settle(&best, cutoffs)?;
        let longest = if tied.is_empty() { longest } else { longest_step(&sizes) };
        if let Some(tile) = tile.filter(|_| longest <= STAGE) {
            return self.by_tiles(&best.rows, &sizes, tile, &mut sheet.stage, share).map(|()| tied);
        }
        let mut taken = 0;
        for (step, &size) in sizes.iter().enumerate() {
            let more = &best.rows[std::mem::replace(&mut taken, size)..size];
            self.pool.items.add(Rows::Listed(more), None, self.detail, sheet)?;
            self.pool.measure(sheet, share).map_err(|error| error.in_subset(subset(step)))?;
        }
        Ok(tied)
    }

    /// How many of the best rows each subset holds, and how many are tied at its cut.
    fn settle<'c>(&self, best: &Best, cutoffs: &'c [usize]) -> Result<(Cow<'c, [usize]>, Vec<u64>)> {
        if cutoffs.last().is_none_or(|&deepest| deepest <= best.untied) {
            return Ok((cutoffs.into(), Vec::new()));
        }
        let best = best.rows.as_slice();
        let (all_scores, mut sizes) = (&*self.pool.items.scores, memory::zeroed(cutoffs.len())?);
        let score = |row: &u32| all_scores[*row as usize];
        let (mut equals, mut tied): (Range<usize>, _) = (0..0, memory::zeroed(cutoffs.len())?);
        for ((size, tied), &k) in sizes.iter_mut().zip(&mut tied).zip(cutoffs) {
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
        Ok((sizes.into(), tied))
    }

    fn by_tiles(
        &mut self,
        best: &[u32],
        sizes: &[usize],
        mut tile: Tile,
        stage: &mut Stage,
        share: &mut Share,
    ) -> Result<()> {
        let (items, mut ends, mut taken) = (&self.pool.items, Vec::new(), 0);
        for sizes in sizes.chunks(tile.capacity()) {
            let more = &best[taken..sizes[sizes.len() - 1]];
            if sizes.len().is_multiple_of(LANES) && are_next(sizes, taken) {
                // The commonest sweep adds one item at each cut-off.
                items.gather(Rows::Listed(more), self.detail, &mut stage.keys, &mut stage.scores);
                tile.carry_on_by_one(&stage.keys[..more.len()], &stage.scores);
            } else {
                ends.clear();
                ends.extend([taken].iter().chain(sizes));
                let route = Route::of(items, self.detail, &ends);
                tile.carry_on_by(|tile| self.staged.count(items, route, more, &ends, tile));
            }
            tile.measure(sizes.len(), share)?;
            interrupt::checkpoint(more.len())?;
            taken += more.len();
        }
        Ok(())
    }
}

/// The most that any size is above the one before, or the first above 0. `usize::MAX` if one is below.
fn longest_step(sizes: &[usize]) -> usize {
    let step = |(longest, falls): (usize, usize), (&size, &next): (&usize, &usize)| {
        (longest.max(next.wrapping_sub(size)), falls | if next < size { usize::MAX } else { 0 })
    };
    let first = sizes.first().copied().unwrap_or(0);
    let (longest, falls) = vectorized!(sizes.iter().zip(sizes.iter().skip(1)).fold((first, 0), step));
    longest | falls
}

/// Whether each size is one more than the one before.
fn are_next(sizes: &[usize], before: usize) -> bool {
    vectorized!(sizes.iter().enumerate().fold(0, |difference, (step, size)| difference | (size ^ (before + 1 + step))))
        == 0
}
