//! Audits strata from a table of groups that one pass kept for each.

use std::ops::Range;

use super::sheet::Sheets;
use super::tile::Tile;
use super::{Batch, Request, Strata};
use crate::count::{Crossed, Entry, Source};
use crate::error::Result;
use crate::machine::{interrupt, runs, threads};
use crate::measure::Census;
use crate::measure::lanes::LANES;
use crate::tally::ALL;

/// Each stratum is a pool of its own if it is audited `within`, or else a subset of the whole.
pub fn audit(crossed: Crossed, source: &Source, within: bool, request: Request) -> Result<Strata> {
    let (whole, strata) = (&*crossed.whole.population, crossed.strata.labelled);
    let (census, groups) = (Census::of(whole), whole.groups.labelled);
    request.check_size(strata, groups)?;
    let work = request.work(strata, strata * whole.counts.counts.len(), groups);
    let batches = threads::map(threads::pieces(strata, work), work, |strata| {
        let mut batch = Batch::with_room(&request, strata.len(), groups)?;
        match Tile::new(whole, &census, request, within) {
            Some(tile) => by_tiles(&crossed, strata, tile, request, &mut batch),
            None => by_sheets(&crossed, strata, Sheets::new(whole, &census, within)?, request, &mut batch),
        }?;
        Ok(batch)
    })?;
    let Crossed { strata: labels, whole, assigned, .. } = crossed;
    let unassigned = assigned.as_ref().map_or(0, |assigned| census.items - assigned.population.counts.total(ALL));
    let pooled = assigned.filter(|_| within).unwrap_or(whole);
    Strata::new(Batch::join(batches)?, labels, pooled, source.missing, unassigned)
}

fn by_tiles(
    crossed: &Crossed,
    strata: Range<usize>,
    mut tile: Tile,
    request: Request,
    batch: &mut Batch,
) -> Result<()> {
    let mut cursor = crossed.cursor(strata.start);
    for strata in runs(strata, LANES) {
        interrupt::checkpoint(tile.work(&request))?;
        let (first, filled) = (strata.start, strata.len());
        let (mut subsets, pools) = tile.cleared();
        match pools {
            Some(mut pools) => crossed.each_entry(&mut cursor, strata, |Entry { stratum, row, class, sides }| {
                pools.add(stratum - first, row, class, sides[0]);
                subsets.add(stratum - first, row, class, sides[1]);
            }),
            None => crossed.each_entry(&mut cursor, strata, |Entry { stratum, row, class, sides }| {
                subsets.add(stratum - first, row, class, sides[0]);
            }),
        }
        tile.measure(filled, &request, batch)?;
    }
    Ok(())
}

fn by_sheets(
    crossed: &Crossed,
    strata: Range<usize>,
    mut sheets: Sheets,
    request: Request,
    batch: &mut Batch,
) -> Result<()> {
    let (mut cursor, whole) = (crossed.cursor(strata.start), &crossed.whole.population);
    for stratum in strata {
        interrupt::checkpoint(request.work(1, whole.counts.counts.len(), whole.groups.labelled))?;
        crossed.each_entry(&mut cursor, stratum..stratum + 1, |Entry { row, class, sides, .. }| {
            let key = (row << whole.layout.class_bits() | class) as u32;
            for (sheet, [count, sum]) in [&mut sheets.stratum].into_iter().chain(&mut sheets.chosen).zip(sides) {
                if count > 0.0 {
                    sheet.add_one(&whole.layout, key, count as u64, sum);
                }
            }
        });
        sheets.measure(&request, batch)?;
        sheets.clear();
    }
    Ok(())
}
