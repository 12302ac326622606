//! Codes strings without making an object for any of them.

use std::ops::Range;

use super::code_points::CodePoints;
use super::{Aliases, BATCH, Lexicon, Memo};
use crate::column::{Encoding, Strings, Text};
use crate::error::Result;
use crate::machine::runs;

pub struct TextCoder {
    pub lexicon: Lexicon,
    /// For NumPy's `U` strings, which the lexicon then holds in a narrowed form.
    code_points: Option<CodePoints>,
    views: Option<Views>,
    views_differ: bool,
}

/// After a gather, rows with one label share one string view, which is quicker to look up than its text.
struct Views {
    /// Where the views lie. One means something else in another chunk, unless it holds its string whole.
    address: usize,
    memo: Memo<2>,
    aliases: Aliases<u32>,
}

impl TextCoder {
    /// `rows` is how many this coder will see in all.
    pub fn new(rows: usize) -> Result<Self> {
        Ok(Self { lexicon: Lexicon::for_rows(rows)?, code_points: None, views: None, views_differ: false })
    }

    /// Gets ready for this many strings that all differ, as a dictionary's do.
    pub fn expect_distinct(&mut self, strings: usize) -> Result<()> {
        self.views_differ = true;
        self.lexicon.reserve(strings.saturating_sub(self.lexicon.size()))
    }

    /// UTF-8, unless the strings are binary.
    #[inline]
    pub fn string(&self, code: u32) -> &[u8] {
        self.code_points.as_ref().map_or_else(|| self.lexicon.string(code), |code_points| code_points.string(code))
    }

    /// Writes this coder's code for each of another's strings, if they are kept in the same form.
    pub fn twins(&self, other: &Self, out: &mut [u32]) -> Result<()> {
        let unit = |coder: &Self| coder.code_points.as_ref().map(|code_points| code_points.unit);
        if unit(self) == unit(other) { self.lexicon.twins(&other.lexicon, out) } else { Ok(()) }
    }

    pub fn encode(&mut self, text: &Text, rows: Range<usize>, out: &mut [u32]) -> Result<()> {
        if text.encoding == Encoding::PaddedUcs4 {
            return self.code_points.get_or_insert_with(CodePoints::new).number_all(&mut self.lexicon, text, rows, out);
        }
        let views = match text.strings {
            Strings::Views(views, _) => bytemuck::try_cast_slice(views).ok(),
            _ => None,
        };
        runs(rows, BATCH).zip(out.chunks_mut(BATCH)).try_for_each(|(rows, out)| match views {
            Some(views) if !self.views_differ => self.encode_views(text, views, rows, out),
            _ => self.lexicon.number_all(text, rows, out),
        })
    }

    fn encode_views(&mut self, text: &Text, views: &[[u64; 2]], rows: Range<usize>, out: &mut [u32]) -> Result<()> {
        let is_whole = |&view: &[u64; 2]| bytemuck::cast::<_, [u32; 4]>(view)[0] <= 12;
        self.views.take_if(|known| known.address != views.as_ptr().addr() && !known.memo.keys().iter().all(is_whole));
        let Views { address, memo, aliases } = match &mut self.views {
            Some(known) => known,
            none => none.insert(Views { address: 0, memo: Memo::for_rows(views.len())?, aliases: Aliases::default() }),
        };
        *address = views.as_ptr().addr();
        memo.number_all(&views[rows.clone()], text.following(rows.clone()), out)?;
        aliases.learn(out, memo.size(), |firsts, codes| {
            let mut pairs = codes.iter_mut().zip(firsts);
            pairs.try_for_each(|(code, first)| {
                self.lexicon.number(text, rows.start + first).map(|number| *code = number)
            })
        })?;
        aliases.resolve_in_place(out);
        self.views_differ = !aliases.repeat(self.lexicon.size());
        Ok(())
    }
}
