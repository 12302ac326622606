//! Adds up the pieces' tables into a tally, whose columns each take in several classes.

use fearless_simd::f64x4;
use fearless_simd::prelude::*;

use super::Source;
use super::table::{Cell, Table, both_sides, with_cells};
use crate::encode::ascends;
use crate::error::Result;
use crate::machine::cpu::vectorized;
use crate::machine::interrupt;
use crate::tally::{ALL, Counts, FEW_COLUMNS, FIRST_BIN, Groups, Layout, Population, Tally};

/// What one piece counted.
pub struct Counted<'a> {
    pub table: &'a Table,
    /// Each code's score sum on each side, where the table leaves them out.
    pub sums: &'a [f64],
    /// The codes that have an item.
    pub codes: &'a [u32],
}

/// `rows` has the row of each piece's codes in turn.
pub fn add_up<'a>(
    source: &Source,
    groups: Groups,
    pieces: impl Iterator<Item = Counted<'a>>,
    mut rows: &[u32],
    sides: usize,
) -> Result<Tally> {
    let (layout, stride) = (source.layout, source.layout.classes() * sides);
    let mut totals = [Counts::new(layout, groups.rows())?, Counts::new(layout, (sides - 1) * groups.rows())?];
    let mut columns = vec![[0.0; 4]; if layout.width() > 1 { layout.width() } else { 0 }];
    for Counted { table, sums, codes } in pieces {
        interrupt::checkpoint(codes.len() * stride)?;
        let own_rows = rows.split_off(..codes.len()).unwrap_or_default();
        let places = codes.iter().zip(own_rows).map(|(&code, &row)| (code as usize, row as usize));
        for (code, row) in places.clone().take_while(|_| !sums.is_empty()) {
            let selected = if sides == 2 { sums[2 * code + 1] } else { 0.0 };
            totals[0].add_sum(row, sums[sides * code] + selected);
            totals[1].add_sum(row, selected);
        }
        match (table, layout.width(), sides) {
            (Table::Counts(cells), 1, 2) => add_plain(cells.as_chunks().0, codes, own_rows, &mut totals),
            (_, 1, _) => with_cells!(table, cells => for (code, row) in places {
                for (totals, [count, sum]) in totals[..sides].iter_mut().zip(both_sides(cells, code * sides, sides)) {
                    totals.counts[row] += count as i64 as u64;
                    totals.add_sum(row, sum);
                }
            }),
            (Table::Counts(cells), ..=FEW_COLUMNS, _) => vectorized!(simd => for (code, row) in places {
                let ([pool, subset], cells) = (&mut totals, &cells[code * stride..][..stride]);
                if sides == 1 {
                    pool.add_classes(simd, layout, row, cells.iter().copied());
                } else {
                    let both = cells.as_chunks().0.iter();
                    pool.add_classes(simd, layout, row, both.clone().map(|[rest, selected]| rest + selected));
                    subset.add_classes(simd, layout, row, both.map(|&[_, selected]| selected));
                }
            }),
            _ => with_cells!(table, cells => vectorized!(simd => for (code, row) in places {
                write_columns(simd, layout, &cells[code * stride..][..stride], sides, &mut columns);
                for (side, totals) in totals.iter_mut().enumerate().take(sides) {
                    let counts = totals.counts[row * totals.width..].iter_mut();
                    counts.zip(&columns).for_each(|(count, column)| *count += column[2 * side] as i64 as u64);
                    totals.add_sum(row, columns[ALL][2 * side + 1]);
                }
            })),
        }
    }
    let [counts, subset] = totals;
    let tally = Tally::new(Population { groups, layout: layout.clone(), counts }, subset)?;
    if sides == 1 { Tally::unselected(tally.population) } else { Ok(tally) }
}

/// Plain counts are the commonest case, and with many groups this is a fair share of it.
#[inline(never)]
fn add_plain(cells: &[[u32; 2]], codes: &[u32], rows: &[u32], totals: &mut [Counts; 2]) {
    let [pool, subset] = totals.each_mut().map(|side| side.counts.as_mut_slice());
    let sides = |code: u32| cells[code as usize].map(u64::from);
    if rows.len() == pool.len() && rows.len() > 64 && ascends(rows) {
        for ((pool, subset), [rest, selected]) in pool.iter_mut().zip(subset).zip(codes.iter().copied().map(sides)) {
            (*pool, *subset) = (*pool + rest + selected, *subset + selected);
        }
        return;
    }
    for (&code, &row) in codes.iter().zip(rows) {
        let ([rest, selected], row) = (sides(code), row as usize);
        (pool[row], subset[row]) = (pool[row] + rest + selected, subset[row] + selected);
    }
}

/// Writes each column's count and score sum, for all of one group's items and then for those selected.
#[inline(always)]
fn write_columns<S: Simd>(simd: S, layout: &Layout, cells: &[impl Cell], sides: usize, columns: &mut [[f64; 4]]) {
    // Many classes share the first columns, and in memory each addition would wait on the last.
    let mut shared = [f64x4::splat(simd, 0.0); FIRST_BIN];
    columns.fill([0.0; 4]);
    for class in 0..layout.classes() {
        let cell = f64x4::load_array(simd, bytemuck::cast(both_sides(cells, class * sides, sides)));
        for (column, belongs) in layout.places(class) {
            match (shared.get_mut(column), columns.get_mut(column)) {
                (Some(total), _) if belongs => *total += cell,
                (None, Some(total)) => (f64x4::load_array_ref(simd, total) + cell).store_array(total),
                _ => {}
            }
        }
    }
    columns.iter_mut().zip(shared).for_each(|(column, total)| total.store_array(column));
}
