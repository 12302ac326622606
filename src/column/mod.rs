//! Borrowed columns, in the layouts that NumPy and Arrow use, and their readers.
//!
//! Another thread may write to the memory behind a column at any time. So a reader checks the
//! very value that it goes on to use, and all indexing is bounds-checked.

mod bools;
mod integers;
mod numbers;
mod text;

use std::ops::Range;

pub use bools::{Bools, Nulls};
pub(crate) use integers::with_slice;
pub use integers::{Integer, Integers};
pub use numbers::{Bounds, NumberReader};
pub use text::{Encoding, Place, Strings, Text, push_utf8};

use crate::error::{Error, Fault, Result};

const NULL: &str = "a missing value (null)";

#[derive(Clone)]
pub enum Values<'a> {
    Integers(Integers<'a>),
    F32(&'a [f32]),
    F64(&'a [f64]),
    Bools(Bools<'a>),
    Text(Text<'a>),
    Dictionary(Integers<'a>, Box<Chunk<'a>>),
    /// Arrow's null type: every row is missing.
    Null,
}

#[derive(Clone)]
pub struct Chunk<'a> {
    /// The row of the column at which this chunk begins.
    pub start: usize,
    pub length: usize,
    pub values: Values<'a>,
    pub nulls: Option<Nulls<'a>>,
}

/// Chunks of one type, end to end.
#[derive(Clone)]
pub struct Column<'a> {
    /// How errors refer to the column.
    pub name: &'a str,
    /// An integer that stands for a missing label, as -1 does among pandas' category codes.
    pub blank: Option<i64>,
    chunks: Chunks<'a>,
}

/// Most columns are one chunk, which then needs no allocation.
#[derive(Clone)]
enum Chunks<'a> {
    One(Chunk<'a>),
    Many(Vec<Chunk<'a>>),
}

/// The part of one chunk that lies in a requested range of rows.
pub struct Segment<'c, 'a> {
    pub chunk: &'c Chunk<'a>,
    /// Positions in the chunk.
    pub rows: Range<usize>,
    /// Positions counted from the start of the requested range.
    pub out: Range<usize>,
}

impl<'a> Chunk<'a> {
    pub fn new(values: Values<'a>, length: usize, nulls: Option<Nulls<'a>>) -> Self {
        Self { start: 0, length, values, nulls }
    }

    pub fn is_null(&self, row: usize) -> bool {
        matches!(self.values, Values::Null) || self.nulls.is_some_and(|nulls| !nulls.is_valid(row))
    }

    #[inline]
    pub fn first_null(&self, mut rows: Range<usize>) -> Option<usize> {
        match self.values {
            Values::Null => rows.next(),
            _ => self.nulls.and_then(|_| rows.find(|&row| self.is_null(row))),
        }
    }

    /// A row's value, as a Python user would write it.
    fn describe(&self, row: usize) -> String {
        match &self.values {
            _ if self.is_null(row) => NULL.into(),
            Values::Integers(integers) => integers.get(row).to_string(),
            Values::F32(floats) => format!("{:?}", floats[row]),
            Values::F64(floats) => format!("{:?}", floats[row]),
            Values::Bools(bools) => if bools.get(row) { "True" } else { "False" }.into(),
            Values::Text(text) => match text.get(row) {
                Some(bytes) => format!("{:?}", String::from_utf8_lossy(&text.encoding.to_utf8(bytes))),
                None => "no text".into(),
            },
            Values::Dictionary(keys, entries) => match usize::try_from(keys.get(row)) {
                Ok(key) if key < entries.length => entries.describe(key),
                _ => format!("key {}", keys.get(row)),
            },
            Values::Null => unreachable!("every row of a null chunk is null"),
        }
    }

    /// Whether both are the very same string views, as the dictionaries of one column's chunks often are.
    pub fn is_same_text(&self, other: &Self) -> bool {
        let views = |chunk: &Self| match (&chunk.values, chunk.nulls) {
            (Values::Text(Text { strings: Strings::Views(views, _), .. }), None) => Some(views.as_ptr_range()),
            _ => None,
        };
        views(self).is_some() && views(self) == views(other)
    }

    /// The values themselves, looking through dictionary coding.
    pub fn plain_values(&self) -> &Values<'a> {
        match &self.values {
            Values::Dictionary(_, entries) => entries.plain_values(),
            values => values,
        }
    }
}

impl<'a> Column<'a> {
    pub fn new(name: &'a str, chunk: Chunk<'a>) -> Self {
        Self { name, blank: None, chunks: Chunks::One(chunk) }
    }

    pub fn chunked(name: &'a str, mut chunks: Vec<Chunk<'a>>) -> Self {
        chunks.retain(|chunk| chunk.length > 0);
        let mut start = 0;
        for chunk in &mut chunks {
            chunk.start = start;
            start += chunk.length;
        }
        Self { name, blank: None, chunks: Chunks::Many(chunks) }
    }

    pub fn of_floats(name: &'a str, values: &'a [f64]) -> Self {
        Self::new(name, Chunk::new(Values::F64(values), values.len(), None))
    }

    /// Flags in Arrow's order.
    pub fn of_bits(name: &'a str, bits: &'a [u8], length: usize) -> Self {
        Self::new(name, Chunk::new(Values::Bools(Bools::Bits(bits, 0)), length, None))
    }

    pub fn chunks(&self) -> &[Chunk<'a>] {
        match &self.chunks {
            Chunks::One(chunk) => std::slice::from_ref(chunk),
            Chunks::Many(chunks) => chunks,
        }
    }

    pub fn len(&self) -> usize {
        self.chunks().last().map_or(0, |chunk| chunk.start + chunk.length)
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The first chunk's plain values, which tell the column's type.
    pub fn example(&self) -> &Values<'a> {
        self.chunks().first().map_or(&Values::Null, Chunk::plain_values)
    }

    pub fn is_float32(&self) -> bool {
        matches!(self.example(), Values::F32(_))
    }

    #[inline]
    pub fn segments(&self, rows: Range<usize>) -> impl Iterator<Item = Segment<'_, 'a>> {
        let chunks = self.chunks();
        let first = chunks.partition_point(|chunk| chunk.start + chunk.length <= rows.start);
        chunks[first..].iter().take_while(move |chunk| chunk.start < rows.end).map(move |chunk| {
            let (from, to) = (rows.start.max(chunk.start), rows.end.min(chunk.start + chunk.length));
            Segment { chunk, rows: from - chunk.start..to - chunk.start, out: from - rows.start..to - rows.start }
        })
    }

    /// The memory of the first of these rows' segments, if it holds numbers.
    #[inline]
    pub fn bytes(&self, rows: Range<usize>) -> &'a [u8] {
        let Some(Segment { chunk, rows, .. }) = self.segments(rows).next() else { return &[] };
        match chunk.values {
            Values::Integers(integers) => with_slice!(integers, slice => bytemuck::cast_slice(&slice[rows])),
            Values::F32(floats) => bytemuck::cast_slice(&floats[rows]),
            Values::F64(floats) => bytemuck::cast_slice(&floats[rows]),
            _ => &[],
        }
    }

    pub fn expect_length(&self, expected: usize) -> Result<()> {
        match self.len() {
            length if length == expected => Ok(()),
            length => Err(Error::Length { column: self.name.into(), length, expected }),
        }
    }

    #[cold]
    pub fn fault(&self, row: usize, fault: Fault) -> Error {
        let segment = self.segments(row..row + 1).next();
        let value = segment.map(|segment| segment.chunk.describe(segment.rows.start)).unwrap_or_default();
        let value = if self.blank.is_some_and(|blank| blank.to_string() == value) { NULL.into() } else { value };
        Error::Row { column: self.name.into(), row, value, fault }
    }

    #[cold]
    pub fn wrong_type(&self, needs: &'static str) -> Error {
        let holds = match self.example() {
            Values::Integers(_) => "integers",
            Values::F32(_) | Values::F64(_) => "floats",
            Values::Bools(_) => "booleans",
            Values::Text(text) if text.encoding.is_binary() => "bytes",
            Values::Text(_) => "text",
            Values::Dictionary(..) | Values::Null => "nulls",
        };
        Error::Type { column: self.name.into(), holds, needs }
    }

    /// Fails with `fault` at the segment's first null, if it has one.
    #[inline]
    pub fn refuse_nulls(&self, segment: &Segment, fault: Fault) -> Result<()> {
        match segment.chunk.first_null(segment.rows.clone()) {
            Some(row) => Err(self.fault(segment.chunk.start + row, fault)),
            None => Ok(()),
        }
    }
}
