//! Fairness audits of subset selections.
//!
//! Every measure is a function of a small table of counts and score sums, so items are read once:
//!
//! ```text
//! column --encode--> integer codes --count--> tally --measure--> ratios
//! ```
//!
//! [`batch`] fills many such tables from one pool, and [`lipschitz`] compares individuals. Only
//! `bindings` knows about Python.

pub mod batch;
pub mod column;
pub mod count;
pub mod delimited;
pub mod encode;
pub mod error;
pub mod limits;
pub mod lipschitz;
pub mod machine;
pub mod measure;
pub mod tally;

#[cfg(feature = "python")]
mod bindings;
