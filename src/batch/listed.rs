//! Subsets that are given by their members' positions or ids.

use std::ops::Range;

use super::items::{Detail, Rows};
use super::members::{Members, Picker};
use super::sheet::{STAGE, Sheet};
use super::slate::Shape;
use super::staged::Staged;
use super::tile::Tile;
use super::{Pool, Share};
use crate::error::Result;
use crate::machine::cpu::vectorized;
use crate::machine::{interrupt, runs};
use crate::measure::lanes::LANES;

pub struct Listed<'a> {
    pub pool: &'a Pool,
    pub detail: Detail,
    pub members: Members<'a>,
    pub picker: &'a mut Picker,
}

impl Listed<'_> {
    /// Subset `i` is rows `ends[i]..ends[i + 1]` of the members.
    pub fn run(&mut self, ends: &[usize], tile: Option<Tile>, sheet: &mut Sheet, share: &mut Share) -> Result<()> {
        let mut tiling = tile.map(|tile| (tile, Staged::new()));
        for subsets in runs(share.subsets.clone(), LANES) {
            let own_ends = &ends[subsets.start..=subsets.end];
            // Whatever goes wrong in a tile is met again, and named, one subset at a time.
            if let Some((tile, staged)) = &mut tiling
                && self.fill(tile, own_ends, staged)
                && tile.measure(subsets.len(), share).is_ok()
            {
                interrupt::checkpoint(tile.work(&share.request) + 4 * (ends[subsets.end] - ends[subsets.start]))?;
                continue;
            }
            for subset in subsets {
                self.audit(ends[subset]..ends[subset + 1], sheet, share).map_err(|error| error.in_subset(subset))?;
            }
        }
        Ok(())
    }

    #[inline]
    fn audit(&mut self, rows: Range<usize>, sheet: &mut Sheet, share: &mut Share) -> Result<()> {
        let items = &self.pool.items;
        sheet.clear();
        self.pick(rows)?;
        items.add(Rows::Listed(&self.picker.positions), items.counts.as_deref(), self.detail, sheet)?;
        self.pool.measure(sheet, share)
    }

    #[inline]
    fn pick(&mut self, rows: Range<usize>) -> Result<()> {
        let Pool { items, ids, .. } = self.pool;
        // A small pool is in the cache already.
        match items.length > 1 << 17 {
            true => self.picker.pick(self.members, rows, ids.as_ref(), items.length, items.fetcher(self.detail)),
            false => self.picker.pick(self.members, rows, ids.as_ref(), items.length, |_| ()),
        }
    }

    /// False if these subsets do not suit a tile, or one is bad.
    fn fill(&mut self, tile: &mut Tile, ends: &[usize], staged: &mut Staged) -> bool {
        let Pool { items, ids, .. } = self.pool;
        let (shape, total) = (Shape::of(&items.population, self.detail), ends[ends.len() - 1] - ends[0]);
        let own = || ends.windows(2).map(|own| own[0] - ends[0]..own[1] - ends[0]);
        // With many groups, a sheet visits only those that a subset touches.
        if shape.is_none() && !(tile.length() / 4..1 << 20).contains(&total) {
            return false;
        }
        if own().any(|own| own.len() > STAGE) {
            return shape.is_none() && self.fill_one_by_one(tile, ends);
        }
        if !self.picker.pick_several(self.members, ends, ids.as_ref(), items.length, items.fetcher(self.detail)) {
            return false;
        }
        staged.count(items, self.detail, &self.picker.positions, own(), tile);
        true
    }

    fn fill_one_by_one(&mut self, tile: &mut Tile, ends: &[usize]) -> bool {
        let mut subsets = vectorized!(simd => tile.cleared(simd).0);
        ends.windows(2).enumerate().all(|(lane, own)| {
            let picked = self.pick(own[0]..own[1]);
            picked.map(|()| subsets.add_items(lane, &self.pool.items, &self.picker.positions)).is_ok()
        })
    }
}
