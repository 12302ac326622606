//! The calls that read columns once.

use numpy::npyffi::{_PyArray_GET_ITEM_DATA, NPY_ARRAY_WRITEABLE};
use numpy::{Element, IntoPyArray, PyArray1, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyList;

use super::arguments::{self, Named, SourceArgument, Way};
use super::arrays::Held;
use super::run;
use super::tally::{PyGroups, PyTally};
use crate::batch::{self, Batch, Chosen, Request};
use crate::column::{Bounds, Column};
use crate::count::{self, Cut, Flags, Missing, Room, Scan, Selection, Source};
use crate::error::{Error, Fault};
use crate::measure::Comparison;
use crate::tally;

/// The tally of one subset, the measures' values, and how many items tie at a top-k's cut.
#[pyfunction]
pub fn audit(
    py: Python<'_>,
    source: SourceArgument,
    way: Way,
    measures: &[u8],
) -> PyResult<(PyTally, Vec<f64>, usize)> {
    source.with(|source| {
        let measures = arguments::measures(measures, source.layout)?;
        audit_with(py, source, &way, |found| measures.iter().map(|&measure| found.value(measure)).collect())
    })
}

/// The same with whatever `read` makes of the subset in place of the values.
pub fn audit_with<T: Send>(
    py: Python<'_>,
    source: &Source,
    way: &Way,
    read: impl Fn(&Comparison) -> T + Sync,
) -> PyResult<(PyTally, T, usize)> {
    let rows = source.rows();
    let (bits, column);
    let selection = match way {
        Way::Flags(held, wanted) => {
            column = held.column("selected")?;
            Selection::Flags(Flags { column: &column, wanted: wanted.as_ref() })
        }
        Way::Counts(held) => {
            column = held.column("selected_counts")?;
            Selection::Counts(&column)
        }
        Way::Positions(held) => {
            let positions = &held.column("indices")?;
            bits = run(py, positions.len(), || batch::position_flags(positions, rows))?;
            column = Column::of_bits("indices", bytemuck::cast_slice(&bits), rows);
            Selection::Flags(Flags { column: &column, wanted: None })
        }
        &Way::Top(k, ties) => {
            let scores = source.required_scores()?;
            scores.expect_length(rows)?;
            Selection::Top(run(py, rows, || Cut::of_column(scores, k, ties))?)
        }
        Way::Ids(_) | Way::Nothing => return Err(Error::Invalid("no subset was given").into()),
    };
    run(py, rows, || {
        let tally = source.tally(selection)?;
        let values = tally.compare(&read)?;
        Ok((PyTally(tally), values, if let Selection::Top(cut) = selection { cut.tied } else { 0 }))
    })
}

/// Each measure's values, each measure's flat metrics if there are any, subset sizes, and ties if there are any.
pub type BatchArrays<'py> = (Bound<'py, PyList>, Bound<'py, PyList>, Frozen<'py, i64>, Option<Frozen<'py, i64>>);
type Frozen<'py, T> = Bound<'py, PyArray1<T>>;

pub fn batch_arrays(py: Python<'_>, Batch { measures, sizes, tied }: Batch) -> PyResult<BatchArrays<'_>> {
    fn frozen<T: Element>(py: Python<'_>, entries: Vec<T>) -> Frozen<'_, T> {
        let array = entries.into_pyarray(py);
        // SAFETY: the array is new, so nothing else has seen its flags. The safe way to do this
        // registers a borrow, which takes longer than a small audit's counting.
        unsafe { (*_PyArray_GET_ITEM_DATA(array.as_array_ptr())).flags &= !NPY_ARRAY_WRITEABLE };
        array
    }
    let signed = |counts| frozen(py, bytemuck::cast_vec::<u64, i64>(counts));
    let (values, metrics) = (PyList::empty(py), PyList::empty(py));
    for [own, by_group] in measures {
        values.append(frozen(py, own))?;
        if !by_group.is_empty() {
            metrics.append(frozen(py, by_group))?;
        }
    }
    Ok((values, metrics, signed(sizes), (!tied.is_empty()).then(|| signed(tied))))
}

type StrataResult<'py> = (BatchArrays<'py>, PyGroups, PyTally, Option<Vec<usize>>, u64);

/// Audits each value of `by`: as a part of the pool if there is no `way`, else within itself.
#[pyfunction]
#[pyo3(signature = (source, by, way, measures, by_group, /))]
pub fn audit_strata<'py>(
    py: Python<'py>,
    source: SourceArgument,
    by: Named,
    way: Way,
    measures: &[u8],
    #[pyo3(from_py_with = PyAnyMethods::is_truthy)] by_group: bool,
) -> PyResult<StrataResult<'py>> {
    let strata = source.with(|source| {
        let measures = arguments::measures(measures, source.layout)?;
        let request = Request { measures: &measures, by_group };
        let column;
        let chosen = match &way {
            Way::Flags(held, wanted) => {
                column = held.column("selected")?;
                Some(Chosen::Flags(Flags { column: &column, wanted: wanted.as_ref() }))
            }
            Way::Counts(held) => {
                column = held.column("selected_counts")?;
                Some(Chosen::Counts(&column))
            }
            &Way::Top(k, ties) => Some(Chosen::Top(k, ties)),
            Way::Nothing => None,
            Way::Positions(_) | Way::Ids(_) => {
                return Err(Error::Invalid("by= takes flags or top_k, not positions").into());
            }
        };
        by.with("by", |by| run(py, source.rows(), || batch::audit_strata(source, by, chosen, request)))
    })?;
    Ok((
        batch_arrays(py, strata.batch)?,
        PyGroups(strata.labels),
        PyTally(strata.pooled),
        strata.kept,
        strata.unassigned,
    ))
}

/// The labels that occur in a column.
#[pyfunction]
pub fn distinct(py: Python<'_>, held: Held) -> PyResult<PyGroups> {
    let columns = [held.column("the column")?];
    let source = Source::plain(&columns, Missing::Exclude);
    let tally = run(py, source.rows(), || Ok(Scan::new(&source, Selection::Nothing, Room::PARTS)?.tally))?;
    Ok(PyGroups(tally.population.groups.clone()))
}

/// A column of finite numbers as float64.
#[pyfunction]
pub fn numbers<'py>(py: Python<'py>, held: Held, name: &str) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let (column, bounds) = (held.column(name)?, Bounds { fault: Fault::NotANumber, ..Bounds::RANKED });
    Ok(run(py, column.len(), || column.copy_numbers(bounds))?.into_pyarray(py))
}

/// Whether no number is missing, NaN, or further than `limit` from 0.
#[pyfunction]
#[pyo3(signature = (numbers, limit = f64::MAX))]
pub fn all_within(py: Python<'_>, numbers: Held, limit: f64) -> PyResult<bool> {
    let (column, bounds) = (numbers.column("the column")?, Bounds { low: -limit, high: limit, ..Bounds::RANKED });
    run(py, column.len(), || match column.fold_numbers(bounds, || (), |(), _| ()) {
        Err(Error::Row { .. }) => Ok(false),
        checked => checked.map(|_| true),
    })
}

#[pyfunction]
pub fn score_range(py: Python<'_>, scores: Held) -> PyResult<(f64, f64)> {
    let scores = scores.column("scores")?;
    run(py, scores.len(), || count::score_range(&scores))
}

#[pyfunction]
pub fn equal_width_edges(low: f64, high: f64, bins: usize) -> PyResult<Vec<f64>> {
    Ok(tally::equal_width_edges(low, high, bins)?)
}
