//! Reads a yes or no per item: from booleans, from 0/1, or by matching a value.

use std::ops::Range;

use crate::column::{Bools, Chunk, Column, Integer, Segment, Values, with_slice};
use crate::encode::{Coder, Label};
use crate::error::{Fault, Result};
use crate::machine::cpu::vectorized;

#[derive(Clone, Copy)]
pub struct Flags<'a> {
    pub column: &'a Column<'a>,
    /// The value that means yes, where the column is not one of flags.
    pub wanted: Option<&'a Label<'a>>,
}

pub struct FlagReader<'a> {
    column: &'a Column<'a>,
    matcher: Option<Box<Matcher<'a>>>,
    flags: Vec<u8>,
}

struct Matcher<'a> {
    coder: Coder<'a>,
    wanted: Label<'a>,
    codes: Vec<u32>,
    /// The codes below this one have been looked at.
    known: u32,
    wanted_code: u32,
    /// NaN or a blank, which is missing as code 0 is.
    blank_code: u32,
}

impl<'a> FlagReader<'a> {
    pub fn new(Flags { column, wanted }: Flags<'a>, rows: Range<usize>) -> Self {
        let matcher = wanted.map(|wanted| {
            let wanted = match *wanted {
                Label::Float(float) if column.is_float32() => Label::Float(f64::from(float as f32)),
                _ => wanted.clone(),
            };
            let coder = Coder::new(column, rows, 1 << 16);
            Box::new(Matcher { coder, wanted, codes: Vec::new(), known: 1, wanted_code: 0, blank_code: 0 })
        });
        Self { column, matcher, flags: Vec::new() }
    }

    /// A byte for each row, where any but 0 means yes. NumPy's booleans are read in place.
    #[inline]
    pub fn read_loosely(&mut self, rows: Range<usize>) -> Result<&[u8]> {
        match (self.column.chunks(), &self.matcher) {
            ([Chunk { values: Values::Bools(Bools::Bytes(bytes)), nulls: None, .. }], None) => Ok(&bytes[rows]),
            _ => self.read(rows),
        }
    }

    /// A 0 or a 1 for each row.
    pub fn read(&mut self, rows: Range<usize>) -> Result<&[u8]> {
        self.flags.resize(rows.len(), 0);
        match &mut self.matcher {
            Some(matcher) => matcher.read(rows, &mut self.flags)?,
            None => {
                for segment in self.column.segments(rows) {
                    read_plain(self.column, &segment, &mut self.flags[segment.out.clone()])?;
                }
            }
        }
        Ok(&self.flags)
    }
}

fn read_plain(column: &Column, segment: &Segment, out: &mut [u8]) -> Result<()> {
    column.refuse_nulls(segment, Fault::NotAFlag)?;
    let rows = segment.rows.clone();
    let bad = match &segment.chunk.values {
        Values::Bools(bools) => {
            bools.unpack(rows, out);
            None
        }
        Values::Integers(integers) => {
            with_slice!(integers, slice => from_numbers(&slice[rows], Integer::truncate(1), out))
        }
        Values::F32(floats) => from_numbers(&floats[rows], 1.0, out),
        Values::F64(floats) => from_numbers(&floats[rows], 1.0, out),
        _ => Some(0),
    };
    bad.map_or(Ok(()), |index| Err(column.fault(segment.chunk.start + segment.rows.start + index, Fault::NotAFlag)))
}

/// Returns the position of the first number that is neither 0 nor 1.
fn from_numbers<T: Copy + PartialEq + Default>(numbers: &[T], one: T, out: &mut [u8]) -> Option<usize> {
    const BAD: u8 = 2;
    let worst = vectorized!({
        let mut worst = 0;
        for (flag, &number) in out.iter_mut().zip(numbers) {
            *flag = if number == one { 1 } else { BAD * u8::from(number != T::default()) };
            worst |= *flag;
        }
        worst
    });
    if worst < BAD { None } else { out.iter().position(|&flag| flag == BAD) }
}

impl Matcher<'_> {
    fn read(&mut self, rows: Range<usize>, out: &mut [u8]) -> Result<()> {
        self.codes.resize(rows.len(), 0);
        self.coder.encode(rows.clone(), &mut self.codes)?;
        for code in self.known..self.coder.size() as u32 {
            match self.coder.label(code) {
                None => self.blank_code = code,
                Some(label) if label.matches(&self.wanted) => self.wanted_code = code,
                Some(_) => {}
            }
        }
        self.known = self.coder.size() as u32;
        let (codes, wanted, blank) = (self.codes.as_slice(), self.wanted_code, self.blank_code);
        if vectorized!(compare(codes, wanted, blank, out)) {
            return Ok(());
        }
        let row = rows.start + codes.iter().take_while(|&&code| code != 0 && code != blank).count();
        Err(self.coder.column.fault(row, Fault::NothingToMatch))
    }
}

/// Flags the wanted code. False if some are missing.
#[inline(always)]
fn compare(codes: &[u32], wanted: u32, blank: u32, out: &mut [u8]) -> bool {
    let mut least = u32::MAX;
    for (flag, &code) in out.iter_mut().zip(codes) {
        *flag = u8::from(code == wanted);
        least = least.min(code.min(code ^ blank));
    }
    least > 0
}
