//! The pair scan, which Python advances a slab of rows at a time so that it can show progress.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;
use pyo3::types::PyFloat;

use super::arrays::Array;
use super::run;
use crate::error::Result;
use crate::lipschitz::{self, Distances, Findings, Norm, Space, Test};

#[pyclass(module = "fins_rs._core")]
pub struct PairScan {
    outcomes: Space,
    features: Option<Space>,
    /// The constant, the tolerance and how many pairs to keep.
    settings: (f64, f64, usize),
    counts: Vec<AtomicU32>,
    found: Findings,
}

type Worst = Vec<(usize, usize, f64, f64, f64)>;

#[pymethods]
impl PairScan {
    #[new]
    fn new(outcomes: Array, features: Option<(Array, Vec<f64>, Norm)>, settings: (f64, f64, usize)) -> PyResult<Self> {
        let features = match features {
            Some((rows, weights, norm)) => Some(Space::new(rows.floats()?, weights, norm)?),
            None => None,
        };
        let counts = (0..outcomes.shape()[0]).map(|_| AtomicU32::new(0)).collect();
        let outcomes = Space::of_outcomes(outcomes.floats()?, outcomes.shape()[1])?;
        Ok(Self { outcomes, features, settings, counts, found: Findings::default() })
    }

    fn advance(&mut self, py: Python<'_>, start: usize, end: usize, distances: Option<Array>) -> PyResult<()> {
        let mut found = std::mem::take(&mut self.found);
        self.with_test(py, distances, (end - start) * self.counts.len(), |test| {
            test.scan(start..end, &self.counts, &mut found)
        })?;
        self.found = found;
        Ok(())
    }

    /// Each person's violations, the pairs that violate, the smallest constant, and the worst pairs.
    fn findings<'py>(&self, py: Python<'py>) -> (Bound<'py, PyArray1<i64>>, i64, f64, Worst) {
        let counts: Vec<i64> = self.counts.iter().map(|count| count.load(Relaxed).into()).collect();
        let worst = self.found.worst.iter().map(|v| (v.pair.0, v.pair.1, v.outcome_distance, v.distance, v.excess));
        let pairs = counts.iter().sum::<i64>() / 2;
        (counts.into_pyarray(py), pairs, self.found.smallest_constant, worst.collect())
    }

    /// The outcome distance and d of each pair, whose first person must be the earlier.
    fn pairs(&self, py: Python<'_>, pairs: Vec<[usize; 2]>, distances: Option<Array>) -> PyResult<Vec<[f64; 2]>> {
        self.with_test(py, distances, pairs.len(), |test| {
            Ok(pairs.iter().map(|&[first, second]| test.pair(first, second)).collect())
        })
    }
}

impl PairScan {
    fn with_test<T: Send>(
        &self,
        py: Python<'_>,
        given: Option<Array>,
        pairs: usize,
        work: impl FnOnce(&Test) -> Result<T> + Send,
    ) -> PyResult<T> {
        let distances = match (&self.features, &given) {
            (Some(space), _) => Distances::Features(space),
            (None, Some(given)) if given.shape().len() == 2 => Distances::Square(given.floats()?),
            (None, given) => Distances::Condensed(given.as_ref().map_or(Ok(&[][..]), |given| given.floats())?),
        };
        let (constant, tolerance, keep) = self.settings;
        let test = Test { people: self.counts.len(), outcomes: &self.outcomes, distances, constant, tolerance, keep };
        run(py, pairs, || work(&test))
    }
}

/// A float for two distributions, or an array for two arrays with one per row. `None` unless they
/// are plain float64 arrays, shaped alike.
#[pyfunction]
#[pyo3(signature = (p, q, /))]
pub fn statistical_distance<'py>(p: &Bound<'py, PyAny>, q: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyAny>>> {
    let (py, Some(p), Some(q)) = (p.py(), Array::of_floats(p)?, Array::of_floats(q)?) else { return Ok(None) };
    let width = match *p.shape() {
        [width] | [_, width] if width > 0 && p.shape() == q.shape() => width,
        _ => return Ok(None),
    };
    let (is_one, p, q) = (p.shape().len() == 1, p.floats()?, q.floats()?);
    let distances = run(py, p.len(), || lipschitz::statistical_distances(p, q, width))?;
    Ok(Some(if is_one { PyFloat::new(py, distances[0]).into_any() } else { distances.into_pyarray(py).into_any() }))
}
