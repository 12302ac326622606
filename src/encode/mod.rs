//! Turns labels into small integer codes, a block at a time.
//!
//! Each thread has its own coders. Code 0 is a missing label, and a code never changes once it is
//! given, so a table of counts only ever grows at its end. Codes follow no order; at the end
//! [`Sorted`] ranks the labels of all threads, which keeps hash order out of results.

mod aliases;
mod book;
mod code_points;
mod coder;
mod grouper;
mod joint;
mod keys;
mod labels;
mod lexicon;
mod memo;
mod numbers;
mod rank;
mod sorted;
mod text;

pub use aliases::Aliases;
pub use coder::Coder;
pub use grouper::Grouper;
pub use labels::{Label, Labels};
pub use lexicon::{CORRUPT, Lexicon};
pub use memo::{BATCH, Memo};
pub use numbers::float_key;
pub use rank::{ascends, rank_keys, rank_tuples};
pub use sorted::Sorted;
