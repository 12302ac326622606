//! One thread's share of a pool's subsets.

use std::cell::Cell;

use super::items::Detail;
use super::listed::Listed;
use super::masks::Masks;
use super::members::Picker;
use super::sheet::Sheet;
use super::staged::Staged;
use super::sweep::Sweep;
use super::tile::Tile;
use super::{Pool, Share, Subsets};
use crate::error::Result;

#[derive(Default)]
struct Scratch {
    sheet: Sheet,
    picker: Picker,
    staged: Staged,
}

thread_local! {
    /// Kept between calls, since making it takes time in proportion to the pool. A call that
    /// fails does not put it back, so it is always clean.
    static SCRATCH: Cell<Option<Box<Scratch>>> = const { Cell::new(None) };
}

/// Audits the share's subsets. If there is only one, `read` gets to see its sheet. Also returns
/// how many items tie at each top-k's cut, if any may.
pub fn audit<T>(
    pool: &Pool,
    subsets: Subsets,
    detail: Detail,
    share: &mut Share,
    read: impl FnOnce(&mut Sheet) -> T,
) -> Result<(T, Vec<u64>)> {
    let (population, mut scratch) = (&**pool.population(), SCRATCH.take().unwrap_or_default());
    let Scratch { sheet, picker, staged } = &mut *scratch;
    sheet.fit(population, false)?;
    let worth_tiling = share.subsets.len() > 1 && pool.items.counts.is_none();
    let tile = |share: &Share| worth_tiling.then(|| Tile::new(population, &pool.census, share, false)).flatten();
    let mut tied = Vec::new();
    match subsets {
        Subsets::Listed { members, ends } => {
            Listed { pool, detail, members, picker, staged }.run(ends, tile(share), sheet, share)?
        }
        Subsets::Masks { flags, count } => {
            Masks { pool, detail, sheet, positions: &mut picker.positions }.run(flags, count, share)?
        }
        Subsets::Top { cutoffs, ties } => {
            tied = Sweep { pool, detail, ties, staged }.run(cutoffs, tile(share), sheet, share)?
        }
    }
    let done = read(sheet);
    sheet.clear();
    // A huge subset's positions are not worth holding on to.
    picker.positions.clear();
    picker.positions.shrink_to(1 << 16);
    SCRATCH.set(Some(scratch));
    Ok((done, tied))
}
