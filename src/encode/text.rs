//! Codes strings without making an object for any of them. Where a row has a form that is quicker
//! to look up than its text, that form is an alias.

use std::ops::Range;

use super::memo::BATCH;
use super::{Aliases, Lexicon, Memo};
use crate::column::{Encoding, Strings, Text};
use crate::error::Result;
use crate::machine::runs;

pub struct TextCoder {
    pub lexicon: Lexicon,
    shortcut: Shortcut,
}

enum Shortcut {
    Untried,
    /// The string views at this address. After a gather, rows with one label share one view.
    Views(usize, Memo<2>, Aliases<u32>),
    /// NumPy's code points as they are, which saves converting each row to UTF-8.
    CodePoints(Box<Lexicon>, Aliases<u32>),
    None,
}

impl TextCoder {
    /// `rows` is how many this coder will see in all.
    pub fn new(rows: usize) -> Result<Self> {
        Ok(Self { lexicon: Lexicon::for_rows(rows)?, shortcut: Shortcut::Untried })
    }

    pub fn encode(&mut self, text: &Text, rows: Range<usize>, out: &mut [u32]) -> Result<()> {
        if let Strings::Views(views, _) = text.strings {
            // A view means something else in another chunk, unless it holds its string whole.
            let fits = |memo: &Memo<2>| memo.keys().iter().all(|&view| bytemuck::cast::<_, [u32; 4]>(view)[0] <= 12);
            match &mut self.shortcut {
                Shortcut::Views(address, memo, _) if *address == views.as_ptr().addr() || fits(memo) => {
                    *address = views.as_ptr().addr();
                }
                Shortcut::None => {}
                stale => {
                    *stale = Shortcut::Views(views.as_ptr().addr(), Memo::for_rows(views.len())?, Aliases::default())
                }
            }
        }
        runs(rows, BATCH).zip(out.chunks_mut(BATCH)).try_for_each(|(rows, out)| self.encode_batch(text, rows, out))
    }

    fn encode_batch(&mut self, text: &Text, rows: Range<usize>, out: &mut [u32]) -> Result<()> {
        let lexicon = &mut self.lexicon;
        let read = |firsts: &[usize], codes: &mut [u32]| {
            let number = |(code, first): (&mut u32, &usize)| {
                lexicon.number(text, rows.start + first).map(|number| *code = number)
            };
            codes.iter_mut().zip(firsts).try_for_each(number)
        };
        match (&mut self.shortcut, &text.strings) {
            (Shortcut::Views(_, memo, aliases), Strings::Views(views, _)) => {
                let Ok(keys) = bytemuck::try_cast_slice(&views[rows.clone()]) else {
                    return self.lexicon.number_all(text, rows, out).map(drop);
                };
                memo.number_all(keys, text.following(rows.clone()), out)?;
                aliases.learn(out, memo.size(), read)?;
                aliases.resolve_in_place(out);
                if !aliases.repeat(self.lexicon.size()) {
                    self.shortcut = Shortcut::None;
                }
            }
            (Shortcut::CodePoints(raw, aliases), strings) => {
                raw.number_all(&Text { strings: strings.clone(), encoding: Encoding::Binary }, rows.clone(), out)?;
                aliases.learn(out, raw.size(), read)?;
                aliases.resolve_in_place(out);
            }
            _ => {
                if !self.lexicon.number_all(text, rows, out)? {
                    self.shortcut = Shortcut::CodePoints(Lexicon::for_rows(usize::MAX)?.into(), Aliases::default());
                }
            }
        }
        Ok(())
    }
}
