//! The top k of each of a few large strata, in one pass and without putting the rows in order.
//!
//! Each stratum keeps the scores that reach its floor, and now and then raises that floor to the
//! k-th of them. Soon hardly any row gets past it.

use std::ops::Range;

use super::{Cut, Ties};
use crate::column::{Bounds, Column, NumberReader};
use crate::encode::Grouper;
use crate::error::Result;
use crate::machine::{BLOCK, interrupt, memory, runs, threads};
use crate::tally::Groups;

pub struct Leaders {
    /// A bit for each row, in Arrow's order.
    pub selected: Vec<u8>,
    /// For each stratum, how many items tie at its cut.
    pub tied: Vec<u64>,
}

#[derive(Clone, Default)]
struct Candidates {
    scores: Vec<f64>,
    rows: Vec<usize>,
    /// How many were left when the floor was last raised.
    kept: usize,
}

impl Leaders {
    /// `None` if the strata are too many, or k too large, for a floor to stop most rows.
    pub fn find(by: &[Column], scores: &Column, k: usize, ties: Ties) -> Result<Option<Self>> {
        let length = scores.len();
        let most_strata = length / 64 / k.saturating_add(8);
        // Each piece has to raise every floor for itself.
        let pieces = threads::pieces(length, (length / 16).clamp(threads::WORK_FOR_TWO, 400_000).min(length));
        let pieces = threads::map(pieces, length, |rows| find_candidates(by, scores, rows, k, most_strata))?;
        let Some(pieces) = pieces.into_iter().collect::<Option<Vec<_>>>() else { return Ok(None) };

        let codes: Vec<Vec<u32>> = pieces
            .iter()
            .map(|(_, found)| (0..found.len() as u32).filter(|&code| !found[code as usize].rows.is_empty()).collect())
            .collect();
        let coded = pieces.iter().zip(&codes).map(|((grouper, _), codes)| (grouper, codes.as_slice()));
        let (labels, targets) = Groups::of_codes(coded, by.len(), false)?;
        let mut strata = vec![Candidates::default(); labels.labelled];
        let found = pieces.iter().flat_map(|(_, found)| found).filter(|found| !found.rows.is_empty());
        for (found, stratum) in found.zip(targets) {
            if let Some(all) = strata.get_mut(stratum as usize) {
                found.scores.iter().zip(&found.rows).try_for_each(|(&score, &row)| all.push(score, row))?;
            }
        }

        let (mut leaders, mut scratch) =
            (Self { selected: memory::zeroed(length.div_ceil(8))?, tied: Vec::new() }, Vec::new());
        for Candidates { scores, rows, .. } in strata {
            interrupt::checkpoint(rows.len())?;
            let cut = Cut::among(&scores, k, ties, &mut scratch)?;
            cut.each_selected(&scores, |index| leaders.selected[rows[index] / 8] |= 1 << (rows[index] % 8));
            leaders.tied.push(cut.tied as u64);
        }
        Ok(Some(leaders))
    }
}

/// The candidates of each code.
fn find_candidates<'a>(
    by: &'a [Column<'a>],
    scores: &Column,
    rows: Range<usize>,
    k: usize,
    most_strata: usize,
) -> Result<Option<(Grouper<'a>, Vec<Candidates>)>> {
    let (mut grouper, mut reader) =
        (Grouper::new(by, rows.clone(), most_strata), NumberReader::new(scores, Bounds::RANKED));
    let (mut codes, mut floors, mut found, mut scratch) =
        ([0; BLOCK], Vec::new(), Vec::<Candidates>::new(), Vec::new());
    for block in runs(rows, BLOCK) {
        interrupt::checkpoint(block.len())?;
        grouper.encode(block.clone(), &mut codes[..block.len()])?;
        if grouper.size() > most_strata {
            return Ok(None);
        }
        floors.resize(grouper.size(), f64::NEG_INFINITY);
        found.resize(grouper.size(), Candidates::default());
        for ((&code, &score), row) in codes.iter().zip(reader.read(block.clone())?).zip(block) {
            let floor = &mut floors[code as usize];
            if score >= *floor {
                let candidates = &mut found[code as usize];
                if candidates.rows.is_empty() {
                    candidates.reserve(2 * k + 9)?;
                }
                candidates.push(score, row)?;
                if candidates.rows.len() > 2 * candidates.kept.max(k) + 8 {
                    *floor = candidates.raise_floor(k.max(1), &mut scratch)?;
                }
            }
        }
    }
    Ok(Some((grouper, found)))
}

impl Candidates {
    #[inline]
    fn reserve(&mut self, more: usize) -> Result<()> {
        memory::reserve(&mut self.scores, more).and_then(|()| memory::reserve(&mut self.rows, more))
    }

    #[inline]
    fn push(&mut self, score: f64, row: usize) -> Result<()> {
        self.reserve(1)?;
        self.scores.push(score);
        self.rows.push(row);
        Ok(())
    }

    /// Keeps the k best and all that tie with them, and returns the lowest of their scores.
    fn raise_floor(&mut self, k: usize, scratch: &mut Vec<f64>) -> Result<f64> {
        let floor = Cut::among(&self.scores, k, Ties::Include, scratch)?.score;
        // Which are kept is unpredictable, so each is moved, and the next may overwrite it.
        self.kept = 0;
        for index in 0..self.rows.len() {
            (self.scores[self.kept], self.rows[self.kept]) = (self.scores[index], self.rows[index]);
            self.kept += usize::from(self.scores[index] >= floor);
        }
        self.scores.truncate(self.kept);
        self.rows.truncate(self.kept);
        Ok(floor)
    }
}
