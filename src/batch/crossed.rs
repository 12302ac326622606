//! Audits strata from a table of groups that one pass kept for each.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use super::sheet::Sheets;
use super::tile::{MOST_COUNTS, Side, Tile};
use super::{Request, Share, Strata};
use crate::count::{Crossed, Entry, Source};
use crate::error::Result;
use crate::machine::cpu::vectorized;
use crate::machine::{interrupt, runs, threads};
use crate::measure::Census;
use crate::measure::lanes::LANES;
use crate::tally::{ALL, Layout, Population};

/// Each stratum is a pool of its own if some of its items are selected, or else a subset of the whole.
pub fn audit(crossed: Crossed, source: &Source, request: Request) -> Result<Strata> {
    let within = crossed.has_selection();
    let (whole, strata) = (&*crossed.whole.population, crossed.strata.labelled);
    let (census, groups) = (Census::of(whole)?, whole.groups.labelled);
    // Tiles filled from a table are about four times as quick as subsets usually are.
    let work = request.work(strata, strata * whole.counts.counts.len(), groups) / 4;
    // Each piece makes a tile of its own, so it should have several bands to fill.
    let pieces = threads::pieces(strata, work.min(threads::WORK_FOR_TWO.saturating_mul((strata / 32).max(1))));
    let (batch, _) = request.fill(pieces, groups, work, |share| {
        // Every cell is read anyway, so a band that is mostly full is the quicker even outside the cache.
        let most_counts = if share.subsets.len() > LANES / 2 { 8 * MOST_COUNTS } else { MOST_COUNTS };
        match Tile::up_to(most_counts, whole, &census, share, within) {
            Some(tile) => by_tiles(&crossed, tile, share),
            None => by_sheets(&crossed, Sheets::new(whole, &census, within, true)?, share),
        }
    })?;
    let Crossed { strata: labels, whole, assigned, .. } = crossed;
    let unassigned = assigned.as_ref().map_or(0, |assigned| census.items - assigned.population.counts.total(ALL));
    let pooled = assigned.filter(|_| within).unwrap_or(whole);
    Strata::new(batch, labels, pooled, source.missing, unassigned)
}

fn by_tiles(crossed: &Crossed, mut tile: Tile, share: &mut Share) -> Result<()> {
    let (mut readers, is_plain) =
        (crossed.readers(share.subsets.start), tile.detail.is_none() && crossed.has_selection());
    for strata in runs(share.subsets.clone(), tile.capacity()) {
        vectorized!(simd => {
            tile.clear(simd, strata.len());
            for reader in &mut readers {
                // Known to the compiler, the commonest shape has far less to check for each entry.
                if is_plain {
                    let bands = tile.bands().map_while(#[inline(always)] |(subsets, pools)| Some((subsets.only_groups(), Some(pools?.only_groups()))));
                    reader.in_lanes(simd, strata.clone(), bands, #[inline(always)] |band, entry| add(band, entry));
                } else {
                    reader.in_lanes(simd, strata.clone(), tile.bands(), #[inline(always)] |band, entry| add(band, entry));
                }
            }
        });
        tile.measure(strata.len(), share)?;
    }
    Ok(())
}

#[inline(always)]
fn add<S: Simd>(
    (subsets, pools): &mut (Side, Option<Side>),
    Entry { row, class, sides: [all, selected] }: Entry<f64x8<S>>,
) {
    let simd = all[0].simd;
    match pools {
        Some(pools) => {
            pools.add(simd, row, class, all);
            subsets.add(simd, row, class, selected);
        }
        None => subsets.add(simd, row, class, all),
    }
}

fn by_sheets(crossed: &Crossed, mut sheets: Sheets, share: &mut Share) -> Result<()> {
    let (mut readers, Population { layout, counts: whole, .. }) =
        (crossed.readers(share.subsets.start), &*crossed.whole.population);
    for stratum in share.subsets.clone() {
        interrupt::checkpoint(share.request.work(1, whole.counts.len(), share.groups))?;
        for reader in &mut readers {
            // With one class, adding nothing is quicker than a branch.
            if whole.width == 1 {
                reader.one(
                    stratum,
                    #[inline(always)]
                    |entry| add_one(&mut sheets, layout, entry),
                );
            } else {
                reader.one(
                    stratum,
                    #[inline(always)]
                    |entry| {
                        if entry.sides[0][0] > 0.0 {
                            add_one(&mut sheets, layout, entry)
                        }
                    },
                );
            }
        }
        sheets.measure(share)?;
        sheets.clear();
    }
    Ok(())
}

#[inline(always)]
fn add_one(sheets: &mut Sheets, layout: &Layout, Entry { row, class, sides }: Entry<f64>) {
    for (sheet, [count, sum]) in [&mut sheets.stratum].into_iter().chain(&mut sheets.chosen).zip(sides) {
        sheet.counts.add_class(layout, row, class, count as i64 as u64);
        sheet.counts.add_sum(row, sum);
    }
}
