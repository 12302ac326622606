//! Puts the labels that several coders found in one column into one order.

use super::labels::Kind;
use super::{Coder, Labels, rank_keys};
use crate::column::Encoding;
use crate::error::Result;
use crate::machine::cpu::vectorized;
use crate::machine::{interrupt, memory, threads};

pub struct Sorted {
    pub labels: Labels,
    ranks: Ranks,
}

enum Ranks {
    /// A label's rank is its key less this one. Keys out of range are missing labels.
    From(u64),
    /// The rank of codes 1 and up, one coder after another.
    Listed(Vec<u32>),
}

impl Ranks {
    fn listed(mut places: Vec<u32>, ranks: &[u32]) -> Self {
        places.iter_mut().for_each(|place| *place = ranks[*place as usize]);
        Self::Listed(places)
    }
}

/// The labels to sort, and the place among them of codes 1 and up, one coder after another. Most
/// that the first coder shares with others are listed only once.
fn gather<'a, T>(
    coders: impl Iterator<Item = &'a Coder<'a>>,
    codes: usize,
    label: impl Fn(&'a Coder<'a>, u32) -> T,
) -> Result<(Vec<T>, Vec<u32>)> {
    let (mut labels, mut places, mut first) = (memory::with_capacity(codes)?, memory::zeroed(codes)?, None::<&Coder>);
    let mut rest = places.as_mut_slice();
    for coder in coders {
        let places = rest.split_off_mut(..coder.size() - 1).unwrap_or_default();
        first.map_or(Ok(()), |first| first.twins(coder, places))?;
        first.get_or_insert(coder);
        for (place, code) in places.iter_mut().zip(1..) {
            *place = place.checked_sub(1).unwrap_or_else(|| {
                labels.push(label(coder, code));
                labels.len() as u32 - 1
            });
        }
    }
    Ok((labels, places))
}

impl Sorted {
    pub fn of<'a>(coders: impl Iterator<Item = &'a Coder<'a>> + Clone) -> Result<Self> {
        let first = coders.clone().next();
        let (kind, missing_key) = first.map_or((Kind::Signed, None), |coder| (coder.kind, coder.missing_key()));
        let codes = coders.clone().map(|coder| coder.size() - 1).sum();
        if let Kind::Text(encoding) = kind {
            return Self::of_text(encoding, coders, codes);
        }
        let mut windows = coders.clone().map(|coder| coder.numbers.window());
        let widen = |(low, high): (u64, u64), other: Option<(u64, u64)>| {
            other.map(|other| (low.min(other.0), high.max(other.1)))
        };
        match windows.try_fold((u64::MAX, 0), widen) {
            Some((low, high))
                if low <= high
                    && high - low < 2 * codes as u64
                    && missing_key.is_none_or(|key| key <= low || key > high) =>
            {
                let skipped = u64::from(missing_key == Some(low));
                let mut keys = memory::with_capacity((high - low) as usize + 1)?;
                vectorized!(keys.extend((skipped..high - low + 1).map(|offset| low + offset)));
                Ok(Self {
                    labels: Labels { kind, keys, bytes: Vec::new() },
                    ranks: Ranks::From(low.wrapping_add(skipped)),
                })
            }
            _ => Self::of_numbers(kind, coders, codes, missing_key),
        }
    }

    /// Whether a coder's codes rise with their labels, none of which is missing.
    pub fn follows(&self, coder: &Coder) -> bool {
        matches!(self.ranks, Ranks::From(_)) && coder.lowest_code() == 1 && coder.missing_key().is_none()
    }

    /// Replaces codes by ranks. `earlier` is how many codes, 0 aside, the coders before this one have.
    pub fn rank(&self, coder: &Coder, earlier: usize, codes: &mut [u32]) {
        let missing = self.labels.size() as u32;
        match &self.ranks {
            &Ranks::From(first) => {
                let shift = coder.numbers.key(1).wrapping_sub(first).wrapping_sub(1) as u32;
                vectorized!(shift_codes(codes, shift, missing));
            }
            Ranks::Listed(ranks) => {
                let ranks = &ranks[earlier..];
                codes
                    .iter_mut()
                    .for_each(|code| *code = code.checked_sub(1).map_or(missing, |index| ranks[index as usize]));
            }
        }
    }

    fn of_numbers<'a>(
        kind: Kind,
        coders: impl Iterator<Item = &'a Coder<'a>>,
        codes: usize,
        missing_key: Option<u64>,
    ) -> Result<Self> {
        let (all, places) = gather(coders, codes, |coder, code| coder.numbers.key(code))?;
        let (mut ranks, mut keys) = rank_keys(all)?;
        if let Some(missing) = missing_key.and_then(|key| keys.binary_search(&key).ok()) {
            keys.remove(missing);
            let (missing, last) = (missing as u32, keys.len() as u32);
            for rank in &mut ranks {
                *rank = if *rank == missing { last } else { *rank - u32::from(*rank > missing) };
            }
        }
        Ok(Self { labels: Labels { kind, keys, bytes: Vec::new() }, ranks: Ranks::listed(places, &ranks) })
    }

    fn of_text<'a>(encoding: Encoding, coders: impl Iterator<Item = &'a Coder<'a>>, codes: usize) -> Result<Self> {
        let (strings, places) =
            gather(coders, codes, |coder, code| coder.text.as_ref().map_or(&[][..], |text| text.string(code)))?;
        // Most comparisons are settled by the few bytes that follow what all strings share. The
        // empty string, which is also what lies under a null, sorts first whatever that is.
        let mut filled = strings.iter().filter(|string| !string.is_empty());
        let first = filled.next().copied().unwrap_or_default();
        let shared = filled.fold(first.len(), |shared, string| {
            string.iter().zip(&first[..shared]).take_while(|(ours, theirs)| ours == theirs).count()
        });
        let mut order = memory::with_capacity(strings.len())?;
        order.extend(
            strings.iter().zip(0_u32..).map(|(string, index)| (string.get(shared..).map_or(0, leading_word), index)),
        );
        threads::sort_by_key(&mut order, |&(word, _)| word)?;

        let bytes = memory::with_capacity(strings.iter().map(|string| string.len()).sum())?;
        let mut labels = Labels { kind: Kind::Text(encoding), keys: memory::with_capacity(order.len())?, bytes };
        let mut ranks = memory::zeroed(strings.len())?;
        let string = |&(_, index): &(u64, u32)| strings[index as usize];
        let mut add = |same: &[(u64, u32)]| {
            same.iter().for_each(|&(_, index)| ranks[index as usize] = labels.size() as u32);
            labels.bytes.extend_from_slice(string(&same[0]));
            labels.keys.push(labels.bytes.len() as u64);
        };
        for alike in order.chunk_by_mut(|a, b| a.0 == b.0) {
            if alike[0].0 as u8 == LONGER {
                interrupt::checkpoint(16 * alike.len())?;
                alike.sort_unstable_by_key(string);
                alike.chunk_by(|a, b| string(a) == string(b)).for_each(&mut add);
            } else {
                add(alike);
            }
        }
        Ok(Self { labels, ranks: Ranks::listed(places, &ranks) })
    }
}

#[inline(always)]
fn shift_codes(codes: &mut [u32], shift: u32, missing: u32) {
    for code in codes {
        *code = (code.wrapping_add(shift) | u32::from(*code == 0).wrapping_neg()).min(missing);
    }
}

/// Ends a leading word that does not hold all of its string.
const LONGER: u8 = 9;

/// Seven bytes of the string, and then its length plus one, or [`LONGER`].
fn leading_word(string: &[u8]) -> u64 {
    match string.first_chunk::<8>() {
        Some(&bytes) => u64::from_be_bytes(bytes) & !0xFF | u64::from(LONGER),
        None => {
            (0..7).fold(0, |word, index| (word | u64::from(string.get(index).copied().unwrap_or(0))) << 8)
                + string.len() as u64
                + 1
        }
    }
}
