//! Audits strata from a table of groups that one pass kept for each.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::sheet::Sheets;
use super::tile::{Side, Tile};
use super::{Request, Share, Strata};
use crate::count::{Crossed, Entry, Source};
use crate::error::Result;
use crate::machine::cpu::vectorized;
use crate::machine::{interrupt, runs, threads};
use crate::measure::Census;
use crate::measure::lanes::LANES;
use crate::tally::{ALL, Counts};

/// Each stratum is a pool of its own if some of its items are selected, or else a subset of the whole.
pub fn audit(crossed: Crossed, source: &Source, request: Request) -> Result<Strata> {
    let within = crossed.has_selection();
    let (whole, strata) = (&*crossed.whole.population, crossed.strata.labelled);
    let (census, groups) = (Census::of(whole)?, whole.groups.labelled);
    // Tiles filled from a table are about four times as quick as subsets usually are.
    let work = request.work(strata, strata * whole.counts.counts.len(), groups) / 4;
    let (batch, _) = request.fill(threads::pieces(strata, work), groups, work, |share| {
        match Tile::new(whole, &census, share, within) {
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
    let mut cursor = crossed.cursor(share.subsets.start);
    for strata in runs(share.subsets.clone(), tile.capacity()) {
        vectorized!(simd => {
            tile.clear(simd, strata.len());
            let only_groups = tile.detail.is_none();
            for (strata, (subsets, pools)) in runs(strata.clone(), LANES).zip(tile.bands()) {
                match pools {
                    // Known to the compiler, the commonest shape has far less to check for each entry.
                    Some(pools) if only_groups => {
                        fill(simd, crossed, &mut cursor, strata, subsets.only_groups(), Some(pools.only_groups()))
                    }
                    _ => fill(simd, crossed, &mut cursor, strata, subsets, pools),
                }
            }
        });
        tile.measure(strata.len(), share)?;
    }
    Ok(())
}

#[inline(always)]
fn fill<S: Simd>(
    simd: S,
    crossed: &Crossed,
    cursor: &mut [usize],
    strata: Range<usize>,
    mut subsets: Side,
    mut pools: Option<Side>,
) {
    crossed.each_in_lanes(
        simd,
        cursor,
        strata,
        #[inline(always)]
        |Entry { row, class, sides: [all, selected] }| match &mut pools {
            Some(pools) => {
                pools.add(simd, row, class, all);
                subsets.add(simd, row, class, selected);
            }
            None => subsets.add(simd, row, class, all),
        },
    );
}

fn by_sheets(crossed: &Crossed, mut sheets: Sheets, share: &mut Share) -> Result<()> {
    let (mut cursor, whole) = (crossed.cursor(share.subsets.start), &crossed.whole.population);
    for stratum in share.subsets.clone() {
        interrupt::checkpoint(share.request.work(1, whole.counts.counts.len(), share.groups))?;
        let (layout, only_groups) = (&whole.layout, whole.counts.width == 1);
        let (own, mut chosen) = (&mut sheets.stratum.counts, sheets.chosen.as_mut().map(|sheet| &mut sheet.counts));
        crossed.each_entry(
            &mut cursor,
            stratum,
            #[inline(always)]
            |Entry { row, class, sides: [all, selected] }| {
                // With one class, adding nothing is quicker than a branch.
                if only_groups || all[0] > 0.0 {
                    let add = |counts: &mut Counts, [count, sum]: [f64; 2]| {
                        counts.add_class(layout, row, class, count as i64 as u64);
                        counts.add_sum(row, sum);
                    };
                    add(own, all);
                    if let Some(counts) = &mut chosen {
                        add(counts, selected);
                    }
                }
            },
        );
        sheets.measure(share)?;
        sheets.clear();
    }
    Ok(())
}
