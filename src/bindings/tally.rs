//! A finished tally: its labels, its counts, and the measures' details.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyList;

use super::arguments::{self, PyLayout};
use super::run;
use crate::count::Missing;
use crate::encode::{Label, Labels};
use crate::error::Error;
use crate::measure::{self, Undefined};
use crate::tally::{ALL, CONDITIONED, Counts, Groups, Tally};

#[pyclass(frozen, name = "Groups", module = "fins_rs._core")]
pub struct PyGroups(pub Groups);

#[pymethods]
impl PyGroups {
    #[getter]
    fn labelled(&self) -> usize {
        self.0.labelled
    }

    /// The attribute's label in every row, groups first.
    fn labels<'py>(&self, py: Python<'py>, attribute: usize) -> PyResult<Bound<'py, PyList>> {
        PyList::new(py, (0..self.0.rows()).map(|row| self.0.label(attribute, row)))
    }

    /// The same for labels that are positions in a list of the caller's, with -1 for a missing one.
    fn positions<'py>(&self, py: Python<'py>, attribute: usize) -> Bound<'py, PyArray1<i32>> {
        let position = |row| match self.0.label(attribute, row) {
            Some(Label::Integer(position)) => position as i32,
            _ => -1,
        };
        (0..self.0.rows()).map(position).collect::<Vec<_>>().into_pyarray(py)
    }

    /// The rank of those labels in the attribute's order.
    fn ranks<'py>(&self, py: Python<'py>, attribute: usize) -> Bound<'py, PyArray1<u32>> {
        PyArray1::from_slice(py, &self.0.ranks[attribute])
    }
}

#[pyclass(frozen, name = "Tally", module = "fins_rs._core")]
pub struct PyTally(pub Tally);

type Floats<'py> = Bound<'py, PyArray1<f64>>;
type Side<'py> = (Bound<'py, PyArray1<u64>>, Floats<'py>);
type SideArgument<'py> = (PyReadonlyArray1<'py, u64>, PyReadonlyArray1<'py, f64>);
/// The column; the value, lowest and highest group; or why there are none; and each group's
/// metric, numerator and denominator.
type Detail<'py> = (usize, Option<(f64, u32, u32)>, Option<&'static str>, [Floats<'py>; 3]);

#[pymethods]
impl PyTally {
    /// Adds up rows. Each attribute comes as its number of labels and every row's rank, where
    /// that number itself means missing.
    #[new]
    fn from_rows(
        attributes: Vec<(usize, PyReadonlyArray1<u32>)>,
        missing: Missing,
        layout: &PyLayout,
        pool: SideArgument,
        subset: SideArgument,
    ) -> PyResult<Self> {
        let read = |(counts, sums): SideArgument| {
            PyResult::Ok(Counts {
                width: layout.0.width(),
                counts: counts.as_slice()?.into(),
                sums: sums.as_slice()?.into(),
            })
        };
        let (py, pool, subset) = (pool.0.py(), read(pool)?, read(subset)?);
        let ranks = attributes.iter().map(|(_, ranks)| Ok(ranks.as_slice()?.to_vec())).collect::<PyResult<Vec<_>>>()?;
        let labels: Vec<_> = attributes.iter().map(|&(size, _)| Labels::numbered(size)).collect();
        run(py, pool.counts.len(), || {
            crate::tally::check_rows(&labels, &ranks, &layout.0, &pool, &subset)?;
            Tally::from_rows(labels, ranks, missing == Missing::Group, layout.0.clone(), [&pool, &subset]).map(Self)
        })
    }

    #[getter]
    fn groups(&self) -> PyGroups {
        PyGroups(self.0.population.groups.clone())
    }

    #[getter]
    fn layout(&self) -> PyLayout {
        PyLayout(self.0.population.layout.clone())
    }

    #[getter]
    fn rows(&self) -> usize {
        self.0.population.groups.rows()
    }

    #[getter]
    fn pool_size(&self) -> u64 {
        self.0.population.counts.total(ALL)
    }

    #[getter]
    fn subset_size(&self) -> u64 {
        self.0.subset_size()
    }

    #[getter]
    fn conditioned(&self) -> u64 {
        let population = &self.0.population;
        if population.layout.condition { population.counts.total(CONDITIONED) } else { 0 }
    }

    /// The pool's counts and sums, then the subset's, flat.
    fn sides<'py>(&self, py: Python<'py>) -> PyResult<[Side<'py>; 2]> {
        let side = |side: &Counts| (PyArray1::from_slice(py, &side.counts), PyArray1::from_slice(py, &side.sums));
        Ok([side(&self.0.population.counts), side(&*self.0.subset()?)])
    }

    fn values(&self, measures: &[u8]) -> PyResult<Vec<f64>> {
        let measures = arguments::measures(measures, &self.0.population.layout)?;
        Ok(self.0.compare(|comparison| measures.iter().map(|&measure| comparison.value(measure)).collect())?)
    }

    /// The measure in each of its columns if `every_column`, else in the one that gives its value.
    fn details<'py>(&self, py: Python<'py>, measure: u8, every_column: bool) -> PyResult<Vec<Detail<'py>>> {
        let measure = arguments::measure(measure, &self.0.population.layout)?;
        let (formula, groups) = (measure.definition().0, self.0.population.groups.labelled);
        Ok(self.0.compare(|comparison| {
            let outcomes: Vec<_> = match every_column {
                true => measure
                    .columns(comparison.pool.width)
                    .map(|column| (column, comparison.ratio(formula, column)))
                    .collect(),
                false => vec![comparison.outcome(measure)],
            };
            let detail = |(column, ratio): (usize, Result<measure::Ratio, Undefined>)| {
                let [mut metrics, mut numerators, mut denominators] =
                    [f64::NAN, 0.0, 0.0].map(|empty| vec![empty; groups]);
                if ratio != Err(Undefined::NoBin) {
                    comparison.write_metrics(formula, column, &mut metrics);
                    comparison
                        .each_metric(formula, column, |group, terms| (numerators[group], denominators[group]) = terms);
                }
                let arrays = [metrics, numerators, denominators].map(|floats| floats.into_pyarray(py));
                (
                    column,
                    ratio.ok().map(|ratio| (ratio.value, ratio.lowest, ratio.highest)),
                    ratio.err().map(reason),
                    arrays,
                )
            };
            outcomes.into_iter().map(detail).collect()
        })?)
    }

    /// The columns of `sides` that the measure reads, as a range.
    fn columns(&self, measure: u8) -> PyResult<(usize, usize)> {
        let layout = &self.0.population.layout;
        let columns = arguments::measure(measure, layout)?.columns(layout.width());
        Ok((columns.start, columns.end))
    }

    fn marginal(&self, attributes: Vec<usize>, missing: Missing) -> PyResult<Self> {
        Ok(Self(self.0.marginal(&attributes, missing == Missing::Group)?))
    }

    /// The sum of two tallies with the same kinds of label, or `None`.
    fn plus(&self, other: &Self, missing: Missing) -> PyResult<Option<Self>> {
        Ok(self.0.plus(&other.0, missing == Missing::Group)?.map(Self))
    }

    /// The measure's value for other subsets, given as draws x columns x colours of counts, where
    /// the first colours are the groups.
    fn replay<'py>(
        &self,
        py: Python<'py>,
        measure: u8,
        draws: PyReadonlyArray1<i64>,
        colours: usize,
    ) -> PyResult<Floats<'py>> {
        let (measure, draws) = (arguments::measure(measure, &self.0.population.layout)?, draws.as_slice()?);
        if colours < self.0.population.groups.labelled.max(1) {
            return Err(Error::Invalid("each draw needs a count per group").into());
        }
        Ok(run(py, draws.len(), || measure::replay(&self.0, measure, draws, colours))?.into_pyarray(py))
    }
}

fn reason(undefined: Undefined) -> &'static str {
    match undefined {
        Undefined::FewerThanTwo => "fewer than two groups have a metric",
        Undefined::HighestIsZero => "every group's metric is 0",
        Undefined::NoBin => "no bin has both a selected item and two groups to compare",
        Undefined::MeanNotPositive => "a group's mean score is zero or less",
        Undefined::NegativeTotal => "a total of selected scores is negative",
    }
}
