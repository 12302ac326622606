//! One thread's share of a pool's subsets.

use std::cell::Cell;
use std::ops::Range;

use super::items::{Detail, PackedKeys, Rows};
use super::members::{Members, Picker};
use super::sheet::{STAGE, Sheet};
use super::slate::{Shape, Slate};
use super::sweep::Sweep;
use super::tile::Tile;
use super::{Batch, Pool, Request, Subsets};
use crate::count::{FlagReader, Flags, count_bytes};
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

/// A tile's items, on their way into it.
struct Staged {
    keys: [u32; LANES * STAGE],
    scores: [f64; LANES * STAGE],
    slates: [Slate; LANES],
}

impl Staged {
    fn new() -> Box<Self> {
        Box::new(Self { keys: [0; _], scores: [0.0; _], slates: [Slate::EMPTY; _] })
    }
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
    read: impl FnOnce(&mut Sheet) -> T,
) -> Result<(Batch, T)> {
    let (population, mut scratch) = (&**pool.population(), SCRATCH.take().unwrap_or_default());
    let Scratch { sheet, picker } = &mut *scratch;
    sheet.fit(population)?;
    let batch = Batch::with_room(&request, share.len(), population.groups.labelled)?;
    let mut run = Run { pool, request, detail, sheet, picker, batch };
    let worth_tiling = share.len() > 1 && pool.items.counts.is_none();
    let tile = || worth_tiling.then(|| Tile::new(population, &pool.census, request, false)).flatten();
    match subsets {
        Subsets::Listed { members, ends } => run.listed(members, ends, share, tile()),
        Subsets::Masks { flags, count } => run.masks(flags, count, share),
        Subsets::Top { cutoffs, ties } => {
            Sweep { pool, request, detail, ties }.run(cutoffs, tile(), run.sheet, &mut run.batch)
        }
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
        self.pool.measure(self.sheet, &self.request, &mut self.batch)
    }

    #[inline]
    fn pick(&mut self, members: Members, rows: Range<usize>) -> Result<()> {
        let Pool { items, ids, .. } = self.pool;
        // What is fetched for a large subset would be gone from the cache before it was used.
        match rows.len() <= 2 * BLOCK {
            true => self.picker.pick(members, rows, ids.as_ref(), items.length, items.fetcher(self.detail)),
            false => self.picker.pick(members, rows, ids.as_ref(), items.length, |_| ()),
        }
    }

    fn listed(&mut self, members: Members, ends: &[usize], share: Range<usize>, mut tile: Option<Tile>) -> Result<()> {
        let (items, mut staged) = (&self.pool.items, None);
        let shape = Shape::of(&items.population, self.detail);
        for subsets in runs(share, LANES) {
            let own_ends = &ends[subsets.start..=subsets.end];
            let filled = tile.as_mut().is_some_and(|tile| {
                let staged = staged.get_or_insert_with(Staged::new);
                // Whatever goes wrong in a tile is met again, and named, one subset at a time.
                let filled = match shape {
                    Some(shape) => self.fill_by_slates(tile, shape, members, own_ends, staged),
                    None => self.fill_by_items(tile, members, own_ends, staged),
                };
                filled && tile.measure(subsets.len(), &self.request, &mut self.batch).is_ok()
            });
            if filled {
                interrupt::checkpoint(self.request.work(LANES, 4 * (ends[subsets.end] - ends[subsets.start]), 0))?;
                continue;
            }
            for subset in subsets {
                self.sheet.clear();
                self.pick(members, ends[subset]..ends[subset + 1])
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

    /// For small subsets of a few groups. False if these are not such, or one is bad.
    fn fill_by_slates(
        &mut self,
        tile: &mut Tile,
        shape: Shape,
        members: Members,
        ends: &[usize],
        staged: &mut Staged,
    ) -> bool {
        let (items, Staged { keys, scores, slates }) = (&self.pool.items, staged);
        if ends.windows(2).any(|ends| ends[1] - ends[0] > STAGE)
            || !self.picker.pick_several(
                members,
                ends,
                self.pool.ids.as_ref(),
                items.length,
                items.fetcher(self.detail),
            )
        {
            return false;
        }
        items.gather(Rows::Listed(&self.picker.positions), self.detail, keys, scores);
        vectorized!(simd => {
            for (slate, own) in slates.iter_mut().zip(ends.windows(2)) {
                let own = own[0] - ends[0]..own[1] - ends[0];
                slate.count(simd, shape, &keys[own.clone()], &scores[own]);
            }
            tile.sides().0.load(simd, slates);
        });
        true
    }

    /// For subsets that touch a fair share of many groups. False if these do not, or one is bad.
    fn fill_by_items(&mut self, tile: &mut Tile, members: Members, ends: &[usize], staged: &mut Staged) -> bool {
        let (items, Staged { keys, scores, .. }) = (&self.pool.items, staged);
        if !(tile.work(&self.request) / 8..1 << 20).contains(&(ends[ends.len() - 1] - ends[0])) {
            return false;
        }
        let (mut subsets, shift) = (tile.cleared().0, items.population.layout.class_bits());
        ends.windows(2).enumerate().all(|(lane, own)| {
            let picked = self.pick(members, own[0]..own[1]).is_ok();
            for positions in self.picker.positions.chunks(keys.len()).filter(|_| picked) {
                items.gather(Rows::Listed(positions), self.detail, keys, scores);
                for (&key, &score) in keys[..positions.len()].iter().zip(&*scores) {
                    subsets.add(lane, (key >> shift) as usize, key as usize % (1 << shift), [1.0, score]);
                }
            }
            picked
        })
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
}

/// Writes each selected item's row plus one, and 0 for the rest.
#[inline(always)]
fn masked_rows<K: Copy + Into<u16>>(keys: &[K], shift: u32, flags: &[u8], out: &mut [u8]) {
    for ((out, &key), &flag) in out.iter_mut().zip(keys).zip(flags) {
        *out = ((key.into() >> (shift % 16)) as u8).wrapping_add(1) & flag.min(1).wrapping_neg();
    }
}
