//! Subsets that are given by a flag for every item of the pool.

use super::items::{Detail, PackedKeys};
use super::rows::Rows;
use super::sheet::Sheet;
use super::{Pool, Share};
use crate::count::{FlagReader, Flags, count_bytes};
use crate::error::Result;
use crate::machine::cpu::vectorized;
use crate::machine::{BLOCK, interrupt, runs};

/// Selected rows are added this many at a time, which is enough to count them in bulk.
const AT_ONCE: usize = 1 << 15;

pub struct Masks<'a> {
    pub pool: &'a Pool,
    pub detail: Detail,
    pub sheet: &'a mut Sheet,
    /// Room for the selected rows.
    pub positions: &'a mut Vec<u32>,
}

impl Masks<'_> {
    /// `flags` are `count` masks end to end.
    pub fn run(&mut self, flags: Flags, count: usize, share: &mut Share) -> Result<()> {
        let (rows, subsets) = (self.pool.rows(), share.subsets.clone());
        flags.column.expect_length(count * rows)?;
        let mut reader = FlagReader::new(flags, subsets.start * rows..subsets.end * rows);
        subsets.into_iter().try_for_each(|subset| {
            self.sheet.clear();
            self.add_mask(&mut reader, subset * rows)
                .and_then(|()| self.pool.measure(self.sheet, share))
                .map_err(|error| error.in_subset(subset))
        })
    }

    fn add_mask(&mut self, reader: &mut FlagReader, start: usize) -> Result<()> {
        const MASK_BLOCK: usize = 4 * BLOCK;
        let (items, sheet, detail) = (&self.pool.items, &mut *self.sheet, self.detail);
        let only_counts = detail.is_none() && !sheet.sparse && items.counts.is_none();
        let (mut bytes, shift) = ([0; MASK_BLOCK], items.population.layout.class_bits());
        // Slot 0 takes the items that are not selected.
        let mut counts = vec![0; if only_counts { sheet.rows.len() + 1 } else { 0 }];
        self.positions.clear();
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
                    Rows::Run { start: block.start, length: block.len() }.flagged(flags, self.positions);
                    if self.positions.len() >= AT_ONCE || block.end == items.length {
                        items.add(Rows::Listed(self.positions), items.counts.as_deref(), detail, sheet)?;
                        self.positions.clear();
                    }
                    continue;
                }
            }
            count_bytes(bytes, 1, &mut counts, &[]);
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
