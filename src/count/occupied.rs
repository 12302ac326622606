//! Finds the codes that have an item. With about as many codes as rows, this takes as long as counting.

use fearless_simd::prelude::*;

use super::table::Cell;
use crate::error::Result;
use crate::machine::cpu::{append_flagged, vectorized};
use crate::machine::memory;

/// Each code has `stride` cells.
pub fn occupied<C: Cell>(cells: &[C], stride: usize) -> Result<Vec<u32>> {
    let mut codes = memory::with_capacity(cells.len() / stride + 16)?;
    if cells.len() <= 96 {
        codes.extend((0..).zip(cells.chunks_exact(stride)).filter(|(_, own)| any_items(own)).map(|(code, _)| code));
        return Ok(codes);
    }
    let mut flags: Vec<u8> = memory::zeroed(cells.len() / stride)?;
    vectorized!(simd => {
        match stride {
            // With a stride that it knows, the compiler handles many codes at once.
            1 => flag_short::<1>(cells, &mut flags),
            2 => flag_short::<2>(cells, &mut flags),
            4 => flag_short::<4>(cells, &mut flags),
            6 => flag_short::<6>(cells, &mut flags),
            8 if C::WIDTH == 1 => flag_by_fours::<2>(cells, &mut flags)?,
            16 if C::WIDTH == 1 => flag_by_fours::<4>(cells, &mut flags)?,
            _ => flag_long(simd, cells, stride, &mut flags),
        }
        append_flagged(simd, &flags, 0, &mut codes);
        Ok(codes)
    })
}

#[inline(always)]
fn any_items(cells: &[impl Cell]) -> bool {
    cells.iter().fold(false, |any, cell| any | cell.has_items())
}

#[inline(always)]
fn flag_short<const STRIDE: usize>(cells: &[impl Cell], flags: &mut [u8]) {
    for (flag, own) in flags.iter_mut().zip(cells.as_chunks::<STRIDE>().0) {
        *flag = any_items(own).into();
    }
}

#[inline(always)]
fn flag_by_fours<const FOURS: usize>(cells: &[impl Cell], flags: &mut [u8]) -> Result<()> {
    let mut fours = memory::zeroed(cells.len() / 4)?;
    flag_short::<4>(cells, &mut fours);
    for (flag, own) in flags.iter_mut().zip(fours.as_chunks::<FOURS>().0) {
        *flag = u8::from(*own != [0; FOURS]);
    }
    Ok(())
}

#[inline(always)]
fn flag_long<S: Simd, C: Cell>(simd: S, cells: &[C], stride: usize, flags: &mut [u8]) {
    for (code, flag) in flags.iter_mut().enumerate() {
        let (mut passed, mut first) = (0, C::first_with_items(simd, cells, code * stride));
        while stride > passed + C::IN_VECTOR && first >= C::IN_VECTOR {
            passed += C::IN_VECTOR;
            first = C::first_with_items(simd, cells, code * stride + passed);
        }
        *flag = u8::from(passed + first < stride);
    }
}
