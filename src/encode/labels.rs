//! The sorted labels of one attribute.

use std::borrow::Cow;

use super::numbers::{float_of_key, integer_key};
use crate::column::{Encoding, Integers, Values};
use crate::error::Result;
use crate::machine::memory;

#[derive(Clone, Debug, PartialEq)]
pub enum Label<'a> {
    Bool(bool),
    Integer(i128),
    Float(f64),
    Utf8(Cow<'a, [u8]>),
    Binary(Cow<'a, [u8]>),
}

impl<'a> Label<'a> {
    pub(super) fn text(encoding: Encoding, bytes: Cow<'a, [u8]>) -> Self {
        if encoding.is_binary() { Self::Binary(bytes) } else { Self::Utf8(bytes) }
    }

    /// Equality as Python has it, where `1`, `1.0` and `True` are the same.
    pub fn matches(&self, other: &Label) -> bool {
        let whole = |label: &Label| match *label {
            Label::Bool(flag) => Some(i128::from(flag)),
            Label::Integer(integer) => Some(integer),
            Label::Float(float) if float as i128 as f64 == float => Some(float as i128),
            _ => None,
        };
        self == other || whole(self).is_some_and(|number| whole(other) == Some(number))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Bool,
    Signed,
    Unsigned,
    Float,
    Text(Encoding),
}

impl Kind {
    pub(super) fn of(values: &Values) -> Self {
        match values {
            Values::Bools(_) => Self::Bool,
            Values::Integers(Integers::U64(_)) => Self::Unsigned,
            Values::F32(_) | Values::F64(_) => Self::Float,
            Values::Text(text) => Self::Text(text.encoding),
            Values::Integers(_) | Values::Dictionary(..) | Values::Null => Self::Signed,
        }
    }

    pub(super) fn label(self, key: u64) -> Label<'static> {
        match self {
            Self::Bool => Label::Bool(key & 1 != 0),
            Self::Float => Label::Float(float_of_key(key)),
            Self::Unsigned => Label::Integer(key.into()),
            Self::Signed | Self::Text(_) => Label::Integer(((key ^ 1 << 63) as i64).into()),
        }
    }
}

/// A label's rank is its position here; a missing label ranks last, at `size()`. Some labels may
/// belong to no item.
#[derive(Clone, Debug, PartialEq)]
pub struct Labels {
    pub(super) kind: Kind,
    /// The keys of numbers, or where each string ends in `bytes`.
    pub(super) keys: Vec<u64>,
    pub(super) bytes: Vec<u8>,
}

impl Labels {
    /// The integers `0..size`, for labels that the caller keeps itself.
    pub fn numbered(size: usize) -> Self {
        Self { kind: Kind::Signed, keys: (0..size as i64).map(integer_key).collect(), bytes: Vec::new() }
    }

    pub fn size(&self) -> usize {
        self.keys.len()
    }

    pub fn get(&self, rank: u32) -> Option<Label<'_>> {
        self.entry(rank as usize).map(|entry| match (self.kind, entry) {
            (Kind::Text(encoding), (_, Some(text))) => Label::text(encoding, text.into()),
            (kind, (key, _)) => kind.label(key),
        })
    }

    /// Whether labels of the two can be compared.
    pub fn is_like(&self, other: &Self) -> bool {
        self.kind == other.kind
    }

    /// Merges two like lists, each with some ranks in it. If they differ, it keeps only the labels that
    /// those use, so that a long stream's list does not grow. Returns the new ranks, one side after the other.
    pub fn union(sides: [(&Self, &[u32]); 2]) -> Result<(Self, Vec<u32>)> {
        let [(ours, our_ranks), (theirs, their_ranks)] = sides;
        if ours == theirs {
            return Ok((ours.clone(), [our_ranks, their_ranks].concat()));
        }
        let mut moved = sides.map(|(labels, ranks)| {
            let mut used = vec![0; labels.size() + 1];
            ranks.iter().for_each(|&rank| used[rank as usize] = 1);
            used
        });
        let mut merged =
            Self { kind: ours.kind, keys: memory::with_capacity(ours.size() + theirs.size())?, bytes: Vec::new() };
        let mut next = [0, 0];
        while next[0] < ours.size() || next[1] < theirs.size() {
            let entries = [ours.entry(next[0]), theirs.entry(next[1])];
            let Some(least @ (key, text)) = entries.into_iter().flatten().min() else { break };
            let mut used = false;
            for side in (0..2).filter(|&side| entries[side] == Some(least)) {
                used |= std::mem::replace(&mut moved[side][next[side]], merged.size() as u32) == 1;
                next[side] += 1;
            }
            if used {
                merged.bytes.extend_from_slice(text.unwrap_or_default());
                merged.keys.push(text.map_or(key, |_| merged.bytes.len() as u64));
            }
        }
        moved.iter_mut().zip(next).for_each(|(moved, missing)| moved[missing] = merged.size() as u32);
        let ranks =
            sides.iter().zip(&moved).flat_map(|((_, ranks), moved)| ranks.iter().map(|&rank| moved[rank as usize]));
        Ok((merged, ranks.collect()))
    }

    /// A number's key, or a string, in a form that sorts as the labels do.
    #[inline]
    fn entry(&self, rank: usize) -> Option<(u64, Option<&[u8]>)> {
        let &key = self.keys.get(rank)?;
        let Kind::Text(_) = self.kind else { return Some((key, None)) };
        let start = rank.checked_sub(1).map_or(0, |previous| self.keys[previous]);
        Some((0, Some(&self.bytes[start as usize..key as usize])))
    }
}
