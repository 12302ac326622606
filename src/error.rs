//! What can go wrong, and how it is said.

use std::fmt;

use crate::limits;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, Clone, PartialEq)]
pub enum Error {
    /// The first bad row of a column.
    Row {
        column: String,
        row: usize,
        value: String,
        fault: Fault,
    },
    /// A fault in one subset of a batch.
    InSubset(usize, Box<Error>),
    Type {
        column: String,
        holds: &'static str,
        needs: &'static str,
    },
    Length {
        column: String,
        length: usize,
        expected: usize,
    },
    EmptyPool,
    SumOverflow,
    /// Two passes over a column disagree.
    Changed,
    TooLarge(Limit),
    /// A rule that has no position in the data.
    Invalid(&'static str),
    OutOfMemory,
    Interrupted,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fault {
    NotAFlag,
    NothingToMatch,
    NotFinite,
    Inexact,
    OutsideBins(f64, f64),
    NotACount,
    AboveCount,
    NoLabel,
    NotAPosition(usize),
    Repeated,
    UnknownId,
    NoId,
    Corrupt,
    NotANumber,
    NotAProbability,
    NotADistribution,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Limit {
    Groups,
    Parts,
    Bins,
    Cells,
    ResultValues,
    Items,
    Rows,
}

impl Error {
    /// Counts a bad row from where its subset starts in a longer column.
    pub fn counted_from(mut self, start: usize) -> Self {
        if let Self::Row { row, .. } = &mut self {
            *row -= start;
        }
        self
    }

    pub fn in_subset(self, subset: usize) -> Self {
        match self {
            Self::Interrupted | Self::OutOfMemory => self,
            _ => Self::InSubset(subset, Box::new(self)),
        }
    }
}

impl Limit {
    pub fn most(self) -> u64 {
        match self {
            Self::Groups => limits::GROUPS as u64,
            Self::Parts => limits::PARTS as u64,
            Self::Bins => limits::BINS as u64,
            Self::Cells => limits::CELLS as u64,
            Self::ResultValues => limits::RESULT_VALUES as u64,
            Self::Items => limits::ITEMS,
            Self::Rows => limits::ROWS as u64,
        }
    }

    pub fn check(self, size: usize) -> Result<()> {
        if size as u64 > self.most() { Err(Error::TooLarge(self)) } else { Ok(()) }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Row { column, row, value, fault } => {
                write!(f, "{column}: row {row} holds {value}, {fault}")
            }
            Self::InSubset(subset, error) => write!(f, "subset {subset}: {error}"),
            Self::Type { column, holds, needs } => write!(f, "{column} holds {holds}, but needs {needs}"),
            Self::Length { column, length, expected } => {
                write!(f, "{column} has {length} rows, but the pool has {expected}; every column needs the same length")
            }
            Self::EmptyPool => write!(f, "the pool is empty; an audit needs at least one item"),
            Self::SumOverflow => {
                write!(f, "scores: their sum overflows float64; divide them by a common factor")
            }
            Self::Changed => write!(f, "a column was changed by another thread while it was being read"),
            Self::TooLarge(limit) => limit.fmt(f),
            Self::Invalid(rule) => f.write_str(rule),
            Self::OutOfMemory => write!(f, "not enough memory for this audit"),
            Self::Interrupted => write!(f, "interrupted"),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotAFlag => write!(
                f,
                "which is not a flag; give booleans or 0/1, or name the value that counts with \
                 selected_value= or condition_value= (positions go in indices=)"
            ),
            Self::NothingToMatch => write!(f, "so whether it matches is unknown; fill it in or drop the row"),
            Self::NotFinite => {
                write!(f, "but every score must be a finite number; fill it in or drop the row")
            }
            Self::Inexact => {
                write!(f, "which float64 cannot hold exactly; subtract a common offset or convert the scores to floats")
            }
            Self::OutsideBins(low, high) => {
                write!(
                    f,
                    "outside the bins, which cover {low:?} to {high:?}; widen the edges (-inf and inf are allowed)"
                )
            }
            Self::NotACount => write!(f, "but a count must be a whole number from 0 to {}", limits::ITEMS),
            Self::AboveCount => write!(f, "which is more than that row's counts"),
            Self::NoLabel => {
                write!(f, "and missing=\"raise\"; fill it in, or use missing=\"exclude\" or \"group\"")
            }
            Self::NotAPosition(length) => {
                write!(f, "but positions run from 0 to {}", length.saturating_sub(1))
            }
            Self::Repeated => write!(f, "which is repeated; each may appear only once"),
            Self::UnknownId => write!(f, "which is not in the pool's ids"),
            Self::NotANumber => write!(f, "but must be a finite number; fill it in or drop the row"),
            Self::NotAProbability => write!(f, "but a probability runs from 0 to 1"),
            Self::NotADistribution => write!(f, "but they must sum to 1; divide each row by its sum"),
            Self::NoId => write!(f, "but every item needs an id"),
            Self::Corrupt => write!(f, "and points outside its Arrow buffers; the array is corrupt"),
        }
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (what, way_out) = match self {
            Self::Groups => ("groups", "is an id or a score being used as the group?"),
            Self::Parts => ("values of by", "is a row id being used as by?"),
            Self::Bins => ("bins", "use fewer"),
            Self::Cells => ("cells (groups x bins x condition x selected)", "use fewer groups or bins"),
            Self::ResultValues => ("values in the result", "ask for fewer measures, drop by_group or split the batch"),
            Self::Items => ("items", "check the counts"),
            Self::Rows => ("rows", "split the data"),
        };
        write!(f, "more than the limit of {} {what}; {way_out}", with_separators(self.most()))
    }
}

impl std::error::Error for Error {}

fn with_separators(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", with_separators(number / 1000), number % 1000),
    }
}
