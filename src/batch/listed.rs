//! Subsets that are given by their members' positions or ids.

use std::ops::Range;

use super::items::Detail;
use super::members::{Members, Picker, stretches};
use super::rows::Rows;
use super::sheet::Sheet;
use super::slate::MOST_ITEMS;
use super::staged::{Route, Staged};
use super::tile::Tile;
use super::{Pool, Share};
use crate::error::{Error, Result};
use crate::machine::interrupt;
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
        let mut rest = share.subsets.clone();
        while !rest.is_empty() {
            let length = at_once(&ends[rest.start..=rest.end], tile.as_ref().map_or(LANES, Tile::capacity));
            let subsets = rest.start..rest.start + length;
            rest.start = subsets.end;
            if let Some(tile) = &mut tile
                && self.fill(tile, &ends[subsets.start..=subsets.end], share.request.by_group)
            {
                match tile.measure(length, share) {
                    Ok(()) => {
                        interrupt::checkpoint(4 * self.picker.positions.len())?;
                        continue;
                    }
                    // It is met again, and its subset named, one subset at a time.
                    Err(Error::SumOverflow) => {}
                    Err(error) => return Err(error),
                }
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
        match items.is_cached(self.detail) {
            true => self.picker.pick(members, rows, ids, items.length, |_| ()),
            false => self.picker.pick(members, rows, ids, items.length, items.fetcher(self.detail)),
        }?;
        items.add(Rows::Listed(&self.picker.positions), items.counts.as_deref(), self.detail, sheet)?;
        self.pool.measure(sheet, share)
    }

    /// False if these subsets do not suit a tile, or one is bad.
    fn fill(&mut self, tile: &mut Tile, ends: &[usize], by_group: bool) -> bool {
        let Pool { items, ids, .. } = self.pool;
        let (route, total) = (Route::of(items, self.detail, ends), ends[ends.len() - 1] - ends[0]);
        let suits = match route {
            // With many groups, a sheet visits only those that a subset touches.
            Route::Direct => by_group || total >= (ends.len() - 1).div_ceil(LANES) * tile.length() / 4,
            Route::Slates(_) => stretches(ends).all(|own| own.len() <= MOST_ITEMS),
            Route::InTurns => true,
        };
        if !suits || total > MOST_IN_TILE {
            return false;
        }
        let (members, ids) = (self.members, ids.as_ref());
        let sound = match items.is_cached(self.detail) {
            true => self.picker.pick_several(members, ends, ids, items.length, |_| ()),
            false => self.picker.pick_several(members, ends, ids, items.length, items.fetcher(self.detail)),
        };
        if sound {
            self.staged.count(items, route, &self.picker.positions, ends, tile);
        }
        sound
    }
}

/// How many of these subsets to take next: a band, or as many bands as have few items between them.
fn at_once(ends: &[usize], capacity: usize) -> usize {
    const FEW_ITEMS: usize = 2048;
    let most = capacity.min(ends.len() - 1);
    let too_many = (2 * LANES..most + LANES).step_by(LANES).find(|&count| ends[count.min(most)] - ends[0] > FEW_ITEMS);
    too_many.map_or(most, |count| count - LANES)
}
