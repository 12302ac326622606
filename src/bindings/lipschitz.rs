//! The pair scan, which Python advances a slab of rows at a time so that it can show progress.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray2, PyReadonlyArrayDyn, PyUntypedArrayMethods};
use pyo3::prelude::*;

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
    fn new(
        outcomes: PyReadonlyArray2<f64>,
        features: Option<(PyReadonlyArray2<f64>, Vec<f64>, Norm)>,
        settings: (f64, f64, usize),
    ) -> PyResult<Self> {
        let features = match features {
            Some((rows, weights, norm)) => Some(Space::new(rows.as_slice()?, weights, norm)?),
            None => None,
        };
        let counts = (0..outcomes.shape()[0]).map(|_| AtomicU32::new(0)).collect();
        let outcomes = Space::of_outcomes(outcomes.as_slice()?, outcomes.shape()[1])?;
        Ok(Self { outcomes, features, settings, counts, found: Findings::default() })
    }

    fn advance(
        &mut self,
        py: Python<'_>,
        start: usize,
        end: usize,
        distances: Option<PyReadonlyArrayDyn<f64>>,
    ) -> PyResult<()> {
        let mut found = std::mem::take(&mut self.found);
        self.with_test(py, distances, (end - start) * self.counts.len(), |test| {
            test.scan(start..end, &self.counts, &mut found)
        })?;
        self.found = found;
        Ok(())
    }

    /// Each person's violations, the smallest constant, and the worst pairs.
    fn findings<'py>(&self, py: Python<'py>) -> (Bound<'py, PyArray1<i64>>, f64, Worst) {
        let counts: Vec<i64> = self.counts.iter().map(|count| count.load(Relaxed).into()).collect();
        let worst = self.found.worst.iter().map(|v| (v.pair.0, v.pair.1, v.outcome_distance, v.distance, v.excess));
        (counts.into_pyarray(py), self.found.smallest_constant, worst.collect())
    }

    /// The outcome distance and d of each pair, whose first person must be the earlier.
    fn pairs(
        &self,
        py: Python<'_>,
        pairs: Vec<[usize; 2]>,
        distances: Option<PyReadonlyArrayDyn<f64>>,
    ) -> PyResult<Vec<[f64; 2]>> {
        self.with_test(py, distances, pairs.len(), |test| {
            Ok(pairs.iter().map(|&[first, second]| test.pair(first, second)).collect())
        })
    }
}

impl PairScan {
    fn with_test<T: Send>(
        &self,
        py: Python<'_>,
        given: Option<PyReadonlyArrayDyn<f64>>,
        pairs: usize,
        work: impl FnOnce(&Test) -> Result<T> + Send,
    ) -> PyResult<T> {
        let distances = match (&self.features, &given) {
            (Some(space), _) => Distances::Features(space),
            (None, Some(given)) if given.ndim() == 2 => Distances::Square(given.as_slice()?),
            (None, given) => Distances::Condensed(given.as_ref().map_or(Ok(&[][..]), |given| given.as_slice())?),
        };
        let (constant, tolerance, keep) = self.settings;
        let test = Test { people: self.counts.len(), outcomes: &self.outcomes, distances, constant, tolerance, keep };
        run(py, pairs, || work(&test))
    }
}

#[pyfunction]
pub fn statistical_distances<'py>(
    py: Python<'py>,
    p: PyReadonlyArray2<f64>,
    q: PyReadonlyArray2<f64>,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let (width, p, q) = (p.shape()[1], p.as_slice()?, q.as_slice()?);
    Ok(run(py, p.len(), || lipschitz::statistical_distances(p, q, width))?.into_pyarray(py))
}
