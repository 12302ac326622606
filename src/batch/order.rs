//! Finds the rows of each value of `by`.

use std::ops::Range;
use std::sync::Arc;

use fearless_simd::prelude::*;
use fearless_simd::u32x16;

use crate::column::Column;
use crate::count::{Missing, Room, Scan, Selection, Source};
use crate::encode::Grouper;
use crate::error::{Error, Limit, Result};
use crate::machine::cpu::{each_match, vectorized};
use crate::machine::{BLOCK, interrupt, memory, runs, threads};
use crate::tally::Groups;

pub struct Order {
    pub labels: Groups,
    /// Where in the order each row of `labels` lies.
    pub places: Vec<Range<u32>>,
    /// The rows, stratum by stratum; `None` if each stratum's rows are together already.
    pub rows: Option<Vec<u32>>,
}

impl Order {
    /// `None` as soon as some value turns out to have more than one run of rows.
    pub fn of_runs(by: &[Column]) -> Result<Option<Self>> {
        Limit::Rows.check(by[0].len())?;
        let (length, work) = (by[0].len(), by[0].len() / 2);
        let pieces = threads::map(threads::pieces(length, work.min(800_000)), work, |rows| find_runs(by, rows))?;
        let Some(pieces) = pieces.into_iter().collect::<Option<Vec<_>>>() else { return Ok(None) };
        let (labels, targets) =
            Groups::of_codes(pieces.iter().map(|runs| (&runs.grouper, runs.codes.as_slice())), by.len(), false)?;
        Limit::Parts.check(labels.rows())?;
        let starts = pieces.iter().flat_map(|runs| runs.starts.iter().copied());
        let mut places = vec![0..0; labels.rows()];
        for ((start, end), &stratum) in starts.clone().zip(starts.skip(1).chain([length as u32])).zip(&targets) {
            match &mut places[stratum as usize] {
                place if place.end == 0 => *place = start..end,
                // A run that two pieces share.
                place if place.end == start => place.end = end,
                _ => return Ok(None),
            }
        }
        Ok(Some(Self { labels, places, rows: None }))
    }

    /// A stable counting sort. Each thread places the rows of its own share of the strata.
    pub fn by_sorting(by: &[Column]) -> Result<Self> {
        let source = Source::plain(by, Missing::Exclude);
        let mut scan = Scan::new(&source, Selection::Keys, Room::PARTS)?;
        let (strata, population) = (scan.keys(&source, |key| key)?, Arc::clone(&scan.tally.population));
        drop(scan);
        let population = Arc::unwrap_or_clone(population);
        let places: Vec<Range<u32>> = (population.counts.counts.iter())
            .scan(0, |end, &count| Some(std::mem::replace(end, *end + count as u32)..*end))
            .collect();

        let mut rows: Vec<u32> = memory::zeroed(strata.len())?;
        let shares: Vec<_> = runs(0..places.len(), places.len().div_ceil(threads::cap().min(4))).collect();
        let spans: Vec<_> =
            shares.iter().map(|share| places[share.start].start as usize..places[share.end - 1].end as usize).collect();
        let jobs = shares.into_iter().zip(threads::with_outputs(spans.into_iter(), &mut rows));
        threads::map(jobs, 2 * strata.len(), |(share, (span, out)): (Range<usize>, (Range<usize>, &mut [u32]))| {
            let mut next: Vec<u32> =
                places[share.clone()].iter().map(|place| place.start - span.start as u32).collect();
            let (first, count) = (share.start as u32, share.len() as u32);
            for block in runs(0..strata.len(), 1 << 16) {
                interrupt::checkpoint(block.len())?;
                let strata = &strata[block.clone()];
                let place = |index: usize| {
                    let next = &mut next[(strata[index] - first) as usize];
                    if let Some(slot) = out.get_mut(*next as usize) {
                        *slot = (block.start + index) as u32;
                    }
                    *next += 1;
                };
                vectorized!(simd => each_match(simd, strata, |strata: u32x16<_>| (strata - first).simd_lt(count), place));
            }
            let filled = next.iter().zip(&places[share]).all(|(next, place)| next + span.start as u32 == place.end);
            if filled { Ok(()) } else { Err(Error::Changed) }
        })?;
        Ok(Self { labels: population.groups, places, rows: Some(rows) })
    }
}

/// The code and first row of each run of equal labels.
struct Runs<'a> {
    grouper: Grouper<'a>,
    codes: Vec<u32>,
    starts: Vec<u32>,
}

fn find_runs<'a>(by: &'a [Column<'a>], rows: Range<usize>) -> Result<Option<Runs<'a>>> {
    let mut found = Runs {
        grouper: Grouper::new(by, rows.clone(), 2 * rows.len().min(1 << 22) + 256),
        codes: Vec::new(),
        starts: Vec::new(),
    };
    let (mut codes, mut changes, mut seen) = ([u32::MAX; BLOCK + 1], [0; BLOCK], Vec::<bool>::new());
    for block in runs(rows, BLOCK) {
        interrupt::checkpoint(block.len())?;
        // The code before the block's first leads the buffer.
        codes[0] = codes[BLOCK];
        found.grouper.encode(block.clone(), &mut codes[1..=block.len()])?;
        memory::grow(&mut seen, found.grouper.size())?;
        [&mut found.codes, &mut found.starts].into_iter().try_for_each(|list| memory::reserve(list, block.len()))?;
        let mut repeated = false;
        let begin = |index: usize| {
            repeated |= std::mem::replace(&mut seen[codes[index + 1] as usize], true);
            found.codes.push(codes[index + 1]);
            found.starts.push((block.start + index) as u32);
        };
        vectorized!(simd => {
            changes
                .iter_mut()
                .zip(codes.iter().zip(&codes[1..]))
                .for_each(|(change, (a, b))| *change = a ^ b);
            each_match(simd, &changes[..block.len()], |changes: u32x16<_>| changes.simd_ne(0), begin);
        });
        if repeated {
            return Ok(None);
        }
        Limit::Parts.check(found.codes.len())?;
    }
    Ok(Some(found))
}
