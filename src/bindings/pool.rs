//! The reusable pool.

use std::sync::Arc;

use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;

use super::arguments::{self, SourceArgument, Way};
use super::arrays::{Array, Held, optional};
use super::audit::{BatchArrays, batch_arrays};
use super::run;
use super::tally::PyTally;
use crate::batch::{Members, Pool, Request, Subsets};
use crate::count::Flags;
use crate::encode::Label;
use crate::error::{Error, Result};
use crate::machine::cpu::vectorized;
use crate::machine::memory;
use crate::tally::Tally;

#[pyclass(frozen, name = "Pool", module = "fins_rs._core")]
pub struct PyPool(Pool);

type Floats<'py> = Bound<'py, PyArray1<f64>>;
/// Each item's row of the tally, condition and score; then counts, ids, and whether scores rank.
type Contents<'py, 'a> = (
    Bound<'py, PyArray1<u32>>,
    Bound<'py, PyArray1<bool>>,
    Floats<'py>,
    Option<Floats<'py>>,
    Option<Vec<Label<'a>>>,
    bool,
);

#[pymethods]
impl PyPool {
    #[new]
    fn new(py: Python<'_>, source: SourceArgument, ids: Option<Held>, rankable: bool) -> PyResult<Self> {
        let ids = optional(&ids, "ids")?;
        source.with(|source| run(py, source.rows(), || Pool::new(source, ids.as_ref(), rankable))).map(Self)
    }

    fn __len__(&self) -> usize {
        self.0.rows()
    }

    /// The pool with nothing selected.
    fn tally(&self) -> PyResult<PyTally> {
        Ok(PyTally(Tally::unselected(Arc::clone(self.0.population()))?))
    }

    fn audit(&self, py: Python<'_>, way: Way, measures: &[u8]) -> PyResult<(PyTally, Vec<f64>, u64)> {
        let measures = arguments::measures(measures, &self.0.population().layout)?;
        let (tally, values, tied) = self.with_subsets(py, &way, None, 0, |subsets| self.0.audit(subsets, &measures))?;
        Ok((PyTally(tally), values, tied))
    }

    /// `marks` says where listed subsets end, or gives the cut-offs, or has an entry per mask.
    fn audit_many<'py>(
        &self,
        py: Python<'py>,
        way: Way,
        marks: Array,
        measures: &[u8],
        by_group: bool,
    ) -> PyResult<BatchArrays<'py>> {
        let (measures, marks) = (arguments::measures(measures, &self.0.population().layout)?, marks.positions()?);
        let request = Request { measures: &measures, by_group };
        let work = marks.len().saturating_mul(64);
        batch_arrays(py, self.with_subsets(py, &way, Some(marks), work, |subsets| self.0.audit_many(subsets, request))?)
    }

    /// What a copy of the pool can be built from.
    fn contents<'py>(&self, py: Python<'py>) -> PyResult<Contents<'py, '_>> {
        let contents = self.0.contents()?;
        let (rows, conditioned) = (contents.rows.into_pyarray(py), contents.conditioned.into_pyarray(py));
        let counts = contents.counts.map(|counts| PyArray1::from_slice(py, counts));
        Ok((rows, conditioned, PyArray1::from_slice(py, contents.scores), counts, contents.ids, contents.rankable))
    }
}

impl PyPool {
    fn with_subsets<T: Send>(
        &self,
        py: Python<'_>,
        way: &Way,
        marks: Option<&[usize]>,
        work: usize,
        audit: impl FnOnce(Subsets) -> Result<T> + Send,
    ) -> PyResult<T> {
        let (column, whole);
        let subsets = match way {
            Way::Positions(held) | Way::Ids(held) => {
                let by_id = matches!(way, Way::Ids(_));
                column = held.column(if by_id { "ids" } else { "indices" })?;
                whole = [0, column.len()];
                let members = if by_id { Members::Ids(&column) } else { Members::Positions(&column) };
                Subsets::Listed { members, ends: marks.unwrap_or(&whole) }
            }
            Way::Flags(held, wanted) => {
                column = held.column("selected")?;
                Subsets::Masks {
                    flags: Flags { column: &column, wanted: wanted.as_ref() },
                    count: marks.map_or(1, <[_]>::len),
                }
            }
            Way::Top(k, ties) => Subsets::Top { cutoffs: marks.unwrap_or(std::slice::from_ref(k)), ties: *ties },
            Way::Counts(_) | Way::Nothing => return Err(Error::Invalid("no subset was given").into()),
        };
        run(py, work.saturating_add(self.0.items_in(subsets)), || audit(subsets))
    }
}

/// `count` positions or cut-offs, a step apart. NumPy's `arange` takes five times as long.
#[pyfunction]
#[pyo3(signature = (first, step, count, /))]
pub fn progression(py: Python<'_>, first: usize, step: isize, count: usize) -> PyResult<Bound<'_, PyArray1<usize>>> {
    let mut terms = memory::with_capacity(count)?;
    vectorized!(terms.extend((0..count).map(
        #[inline(always)]
        move |index| first.wrapping_add(index.wrapping_mul(step as usize))
    )));
    Ok(terms.into_pyarray(py))
}
