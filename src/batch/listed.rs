//! Subsets that are given by their members' positions or ids.

use std::ops::Range;

use super::items::Detail;
use super::members::{Members, Picker, stretches};
use super::rows::Rows;
use super::sheet::{STAGE, Sheet};
use super::slate::Shape;
use super::staged::{Staged, takes_turns};
use super::tile::Tile;
use super::{Pool, Share};
use crate::error::Result;
use crate::machine::{interrupt, runs};
use crate::measure::lanes::LANES;

/// Subsets with more items than this between them are better counted in bulk.
const MOST_IN_TILE: usize = 1 << 16;

pub struct Listed<'a> {
    pub pool: &'a Pool,
    pub detail: Detail,
    pub members: Members<'a>,
    pub picker: &'a mut Picker,
    pub staged: &'a mut Staged,
}

impl Listed<'_> {
    /// Subset `i` is rows `ends[i]..ends[i + 1]` of the members.
    pub fn run(&mut self, ends: &[usize], mut tile: Option<Tile>, sheet: &mut Sheet, share: &mut Share) -> Result<()> {
        for subsets in runs(share.subsets.clone(), LANES) {
            let own_ends = &ends[subsets.start..=subsets.end];
            // Whatever goes wrong in a tile is met again, and named, one subset at a time.
            if let Some(tile) = &mut tile
                && self.fill(tile, own_ends)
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
        let Pool { items, ids, .. } = self.pool;
        sheet.clear();
        let (members, ids) = (self.members, ids.as_ref());
        match items.is_cached() {
            true => self.picker.pick(members, rows, ids, items.length, |_| ()),
            false => self.picker.pick(members, rows, ids, items.length, items.fetcher(self.detail)),
        }?;
        items.add(Rows::Listed(&self.picker.positions), items.counts.as_deref(), self.detail, sheet)?;
        self.pool.measure(sheet, share)
    }

    /// False if these subsets do not suit a tile, or one is bad.
    fn fill(&mut self, tile: &mut Tile, ends: &[usize]) -> bool {
        let Pool { items, ids, .. } = self.pool;
        let (shape, total) = (Shape::of(&items.population, self.detail), ends[ends.len() - 1] - ends[0]);
        let suits = match shape {
            // With many groups, a sheet visits only those that a subset touches.
            None => total >= tile.length() / 4,
            Some(_) => takes_turns(self.detail, stretches(ends)) || stretches(ends).all(|own| own.len() <= STAGE),
        };
        if !suits || total > MOST_IN_TILE {
            return false;
        }
        let (members, ids) = (self.members, ids.as_ref());
        // Plain counting of long subsets has many loads under way by itself.
        let sound = match items.is_cached() || (self.detail.is_none() && total > LANES * STAGE) {
            true => self.picker.pick_several(members, ends, ids, items.length, |_| ()),
            false => self.picker.pick_several(members, ends, ids, items.length, items.fetcher(self.detail)),
        };
        if sound {
            self.staged.count(items, self.detail, &self.picker.positions, stretches(ends), tile);
        }
        sound
    }
}
