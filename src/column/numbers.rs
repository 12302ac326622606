//! Reads any numeric column as checked float64 blocks, in place where it already is one.

use std::borrow::Cow;
use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, mask64x8};

use super::{Column, Integer, Segment, Values, with_slice};
use crate::error::{Fault, Result};
use crate::machine::cpu::vectorized;
use crate::machine::unwritten::Unwritten;
use crate::machine::{BLOCK, interrupt, runs, threads};

/// What a column's numbers must satisfy.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bounds {
    pub low: f64,
    pub high: f64,
    /// The numbers will be compared, so rounding a large integer could change the answer.
    pub exact: bool,
    /// Reported for a null or a number that is not finite.
    pub fault: Fault,
}

impl Bounds {
    pub const RANKED: Self = Self { low: f64::MIN, high: f64::MAX, exact: true, fault: Fault::NotFinite };

    #[inline]
    pub fn hold_for(&self, numbers: &[f64]) -> bool {
        let (low, high) = (self.low.max(f64::MIN), self.high.min(f64::MAX));
        all_within(numbers, low, high)
    }

    fn fault_of(&self, number: f64) -> Fault {
        match self.fault {
            Fault::NotFinite if number.is_finite() => Fault::OutsideBins(self.low, self.high),
            fault => fault,
        }
    }
}

pub struct NumberReader<'a> {
    column: &'a Column<'a>,
    bounds: Bounds,
    buffer: Vec<f64>,
}

impl<'a> NumberReader<'a> {
    pub fn new(column: &'a Column<'a>, bounds: Bounds) -> Self {
        Self { column, bounds, buffer: Vec::new() }
    }

    pub fn read(&mut self, rows: Range<usize>) -> Result<&[f64]> {
        if let Some(numbers) = self.column.floats_in_place(rows.clone()) {
            self.check(numbers, rows.start)?;
            return Ok(numbers);
        }
        let mut buffer = std::mem::take(&mut self.buffer);
        buffer.resize(rows.len(), 0.0);
        self.read_into(rows, &mut buffer)?;
        self.buffer = buffer;
        Ok(&self.buffer)
    }

    fn read_into(&self, rows: Range<usize>, out: &mut [f64]) -> Result<()> {
        for segment in self.column.segments(rows.clone()) {
            let out = &mut out[segment.out.clone()];
            self.column.refuse_nulls(&segment, self.bounds.fault)?;
            self.convert(&segment, out)?;
            self.check(out, rows.start + segment.out.start)?;
        }
        Ok(())
    }

    fn convert(&self, segment: &Segment, out: &mut [f64]) -> Result<()> {
        let rows = segment.rows.clone();
        match &segment.chunk.values {
            Values::F64(floats) => out.copy_from_slice(&floats[rows]),
            Values::F32(floats) => vectorized!(widen(&floats[rows], out, f64::from)),
            Values::Bools(bools) => out.iter_mut().zip(rows).for_each(|(out, row)| *out = bools.get(row).into()),
            Values::Integers(integers) => {
                with_slice!(integers, slice => vectorized!(widen(&slice[rows.clone()], out, Integer::to_f64)));
                const EXACT: f64 = crate::limits::ITEMS as f64;
                if self.bounds.exact
                    && !all_within(out, -EXACT, EXACT)
                    && let Some((row, _)) = rows.zip(&*out).find(|&(row, &float)| integers.get(row) != float as i128)
                {
                    return Err(self.column.fault(segment.chunk.start + row, Fault::Inexact));
                }
            }
            _ => return Err(self.column.wrong_type("numbers")),
        }
        Ok(())
    }

    fn check(&self, numbers: &[f64], first_row: usize) -> Result<()> {
        if self.bounds.hold_for(numbers) {
            return Ok(());
        }
        let index = numbers.iter().position(|&number| !self.bounds.hold_for(&[number])).unwrap_or(0);
        Err(self.column.fault(first_row + index, self.bounds.fault_of(numbers[index])))
    }
}

impl<'a> Column<'a> {
    fn floats_in_place(&self, rows: Range<usize>) -> Option<&'a [f64]> {
        let segment = self.segments(rows.clone()).next()?;
        match segment.chunk.values {
            Values::F64(floats) if segment.rows.len() == rows.len() => {
                segment.chunk.first_null(segment.rows.clone()).is_none().then(|| &floats[segment.rows])
            }
            _ => None,
        }
    }

    /// Folds the checked numbers of each piece of the column, block by block, on all threads.
    pub fn fold_numbers<T: Send>(
        &'a self,
        bounds: Bounds,
        start: impl Fn() -> T + Sync,
        step: impl Fn(&mut T, &[f64]) + Sync,
    ) -> Result<Vec<T>> {
        let work = self.len() / 3;
        threads::map(threads::pieces(self.len(), work), work, |rows| {
            let (mut reader, mut state) = (NumberReader::new(self, bounds), start());
            for block in runs(rows, BLOCK) {
                interrupt::checkpoint(block.len())?;
                step(&mut state, reader.read(block)?);
            }
            Ok(state)
        })
    }

    /// The whole column as float64. A slice borrowed in place has not been checked.
    pub fn numbers(&'a self, bounds: Bounds) -> Result<Cow<'a, [f64]>> {
        self.floats_in_place(0..self.len())
            .map_or_else(|| self.copy_numbers(bounds).map(Cow::from), |all| Ok(all.into()))
    }

    pub fn copy_numbers(&'a self, bounds: Bounds) -> Result<Vec<f64>> {
        let (mut numbers, reader) = (Unwritten::new(self.len())?, NumberReader::new(self, bounds));
        threads::map(numbers.cut(threads::pieces(self.len(), self.len())), self.len(), |(rows, out)| {
            out.in_blocks(rows, |block, out| reader.read_into(block, out))
        })?;
        Ok(numbers.finish())
    }
}

#[inline(always)]
fn widen<T: Copy>(numbers: &[T], out: &mut [f64], to_f64: impl Fn(T) -> f64) {
    for (float, &number) in out.iter_mut().zip(numbers) {
        *float = to_f64(number);
    }
}

/// False for NaN too.
#[inline]
fn all_within(numbers: &[f64], low: f64, high: f64) -> bool {
    vectorized!(simd => {
        let (vectors, rest) = numbers.as_chunks::<8>();
        let mut within = [mask64x8::splat(simd, true); 2];
        for vector in vectors {
            let vector = f64x8::load_array_ref(simd, vector);
            within = [within[1], within[0] & vector.simd_ge(low) & vector.simd_le(high)];
        }
        (within[0] & within[1]).all_true() && rest.iter().all(|number| (low..=high).contains(number))
    })
}
