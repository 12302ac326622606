//! One thread's share of a pool's subsets.

use std::cell::Cell;
use std::ops::Range;

use super::items::{Detail, PackedKeys, Rows};
use super::members::{Members, Picker};
use super::sheet::{STAGE, Sheet};
use super::tile::{Slate, Tile};
use super::{Batch, Pool, Request, Subsets};
use crate::count::{FlagReader, Flags, Ties, count_bytes};
use crate::error::Result;
use crate::machine::cpu::vectorized;
use crate::machine::{BLOCK, interrupt, runs};
use crate::measure::lanes::LANES;

#[derive(Default)]
struct Scratch {
    sheet: Sheet,
    picker: Picker,
}

thread_local! {
    /// Kept between calls, since making it takes time in proportion to the pool. A call that
    /// fails does not put it back, so it is always clean.
    static SCRATCH: Cell<Option<Box<Scratch>>> = const { Cell::new(None) };
}

struct Run<'a> {
    pool: &'a Pool,
    request: Request<'a>,
    detail: Detail,
    sheet: &'a mut Sheet,
    picker: &'a mut Picker,
    batch: Batch,
}

/// Audits some of the subsets. If there is only one, `read` gets to see its sheet.
pub fn audit<T>(
    pool: &Pool,
    subsets: Subsets,
    share: Range<usize>,
    request: Request,
    detail: Detail,
    read: impl FnOnce(&Sheet) -> T,
) -> Result<(Batch, T)> {
    let (population, mut scratch) = (&**pool.population(), SCRATCH.take().unwrap_or_default());
    let Scratch { sheet, picker } = &mut *scratch;
    sheet.fit(population)?;
    let batch = Batch::with_room(&request, share.len(), population.groups.labelled)?;
    let mut run = Run { pool, request, detail, sheet, picker, batch };
    let worth_tiling = share.len() > 1 && pool.items.counts.is_none();
    let tile = worth_tiling.then(|| Tile::new(population, &pool.census, request, false)).flatten();
    match subsets {
        Subsets::Listed { members, ends } => run.listed(members, ends, share, tile),
        Subsets::Masks { flags, count } => run.masks(flags, count, share),
        Subsets::Top { cutoffs, ties } => run.sweep(cutoffs, ties, tile),
    }?;
    let done = (run.batch, read(sheet));
    sheet.clear();
    // A huge subset's positions are not worth holding on to.
    picker.positions.clear();
    picker.positions.shrink_to(1 << 16);
    SCRATCH.set(Some(scratch));
    Ok(done)
}

impl Run<'_> {
    #[inline]
    fn measure(&mut self) -> Result<()> {
        let population = self.pool.population();
        let groups = population.groups.labelled;
        interrupt::checkpoint(self.request.work(1, 8 * self.sheet.rows.len(), groups))?;
        self.batch.push(&self.request, &self.sheet.against(&population.counts, &self.pool.census), groups)
    }

    fn listed(&mut self, members: Members, ends: &[usize], share: Range<usize>, mut tile: Option<Tile>) -> Result<()> {
        let (items, mut staged) = (&self.pool.items, (Vec::new(), Vec::new()));
        for subsets in runs(share, LANES) {
            let own_ends = &ends[subsets.start..=subsets.end];
            // Whatever goes wrong in a tile is met again, and named, one subset at a time.
            if let Some(tile) = tile.as_mut().filter(|_| own_ends.windows(2).all(|ends| ends[1] - ends[0] <= STAGE))
                && self.picker.pick_several(members, own_ends, self.pool.ids.as_ref(), items.length)
                && self.count_tile(tile, own_ends, &mut staged).is_ok()
            {
                interrupt::checkpoint(self.request.work(LANES, 4 * self.picker.positions.len(), 0))?;
                continue;
            }
            for subset in subsets {
                self.sheet.clear();
                (self.picker.pick(members, ends[subset]..ends[subset + 1], self.pool.ids.as_ref(), items.length))
                    .and_then(|()| {
                        items.add(
                            Rows::Listed(&self.picker.positions),
                            items.counts.as_deref(),
                            self.detail,
                            self.sheet,
                        )
                    })
                    .and_then(|()| self.measure())
                    .map_err(|error| error.in_subset(subset))?;
            }
        }
        Ok(())
    }

    fn count_tile(&mut self, tile: &mut Tile, ends: &[usize], (keys, scores): &mut (Vec<u32>, Vec<f64>)) -> Result<()> {
        keys.resize(LANES * STAGE, 0);
        scores.resize(LANES * STAGE, 0.0);
        self.pool.items.gather(Rows::Listed(&self.picker.positions), self.detail, keys, scores);
        vectorized!(simd => for (slate, own) in tile.subsets.iter_mut().zip(ends.windows(2)) {
            let own = own[0] - ends[0]..own[1] - ends[0];
            slate.count(simd, tile.shape, &keys[own.clone()], &scores[own]);
        });
        tile.measure(ends.len() - 1, &self.request, &mut self.batch)
    }

    fn masks(&mut self, flags: Flags, count: usize, share: Range<usize>) -> Result<()> {
        let rows = self.pool.rows();
        flags.column.expect_length(count * rows)?;
        let mut reader = FlagReader::new(flags, share.start * rows..share.end * rows);
        share.into_iter().try_for_each(|subset| {
            self.sheet.clear();
            self.add_mask(&mut reader, subset * rows)
                .and_then(|()| self.measure())
                .map_err(|error| error.in_subset(subset))
        })
    }

    fn add_mask(&mut self, reader: &mut FlagReader, start: usize) -> Result<()> {
        const MASK_BLOCK: usize = 4 * BLOCK;
        let (items, sheet, detail) = (&self.pool.items, &mut *self.sheet, self.detail);
        let only_counts = !(detail.classes || detail.sums || sheet.sparse || items.counts.is_some());
        let (mut bytes, shift) = ([0; MASK_BLOCK], items.population.layout.class_bits());
        // Slot 0 takes the items that are not selected.
        let mut counts = vec![0; if only_counts { sheet.rows.len() + 1 } else { 0 }];
        for block in runs(0..items.length, MASK_BLOCK) {
            interrupt::checkpoint(block.len())?;
            let flags = reader
                .read_loosely(start + block.start..start + block.end)
                .map_err(|error| error.counted_from(start))?;
            let bytes = &mut bytes[..block.len()];
            match &items.keys {
                PackedKeys::U8(keys) if only_counts => vectorized!(masked_rows(&keys[block], shift, flags, bytes)),
                PackedKeys::U16(keys) if only_counts => vectorized!(masked_rows(&keys[block], shift, flags, bytes)),
                _ => {
                    Rows::Run { start: block.start, length: block.len() }.flagged(flags, &mut self.picker.positions);
                    items.add(Rows::Listed(&self.picker.positions), items.counts.as_deref(), detail, sheet)?;
                    continue;
                }
            }
            count_bytes(bytes, 1, &mut counts);
        }
        let totals = sheet.counts.counts.iter_mut().step_by(sheet.counts.width);
        totals.zip(counts.iter().skip(1)).for_each(|(total, &count)| *total += u64::from(count));
        Ok(())
    }

    /// The subsets nest, so each adds to the one before.
    fn sweep(&mut self, cutoffs: &[usize], ties: Ties, tile: Option<Tile>) -> Result<()> {
        let (pool, deepest) = (self.pool, cutoffs.iter().copied().max().unwrap_or(0));
        let (items, best) = (&pool.items, pool.best(deepest)?);
        let mut order: Vec<usize> = (0..cutoffs.len()).collect();
        order.sort_by_key(|&subset| cutoffs[subset]);
        let (mut taken, mut slate) = (0, Slate::EMPTY);
        let mut next = |subset: usize, batch: &mut Batch| {
            let (size, tied) = pool.settle(&best, cutoffs[subset], ties);
            batch.tied.push(tied as u64);
            &best[std::mem::replace(&mut taken, size)..size]
        };
        if let Some(mut tile) = tile.filter(|_| pool.settle(&best, deepest, ties).0 <= u16::MAX.into()) {
            for subsets in order.chunks(LANES) {
                vectorized!(for (lane, &subset) in tile.subsets.iter_mut().zip(subsets) {
                    for item in next(subset, &mut self.batch).iter().map(|&row| row as usize) {
                        slate.add(tile.shape, items.keys.get(item), items.scores[item]);
                    }
                    lane.copy(tile.shape, &slate);
                });
                interrupt::checkpoint(self.request.work(LANES, 0, 0))?;
                tile.measure(subsets.len(), &self.request, &mut self.batch)?;
            }
        } else {
            for &subset in &order {
                items.add(Rows::Listed(next(subset, &mut self.batch)), None, self.detail, self.sheet)?;
                self.measure().map_err(|error| error.in_subset(subset))?;
            }
        }
        self.batch.send_to(&order)
    }
}

/// Writes each selected item's row plus one, and 0 for the rest.
#[inline(always)]
fn masked_rows<K: Copy + Into<u16>>(keys: &[K], shift: u32, flags: &[u8], out: &mut [u8]) {
    for ((out, &key), &flag) in out.iter_mut().zip(keys).zip(flags) {
        *out = ((key.into() >> (shift % 16)) as u8).wrapping_add(1) & flag.min(1).wrapping_neg();
    }
}
