//! Python's arguments as the core's types. Option strings become enums here.

use std::borrow::Cow;

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::{PyBool, PyBytes, PyFloat, PyInt, PyList, PyString};

use super::InputError;
use super::arrays::{Held, optional};
use crate::column::Column;
use crate::count::{Flags, Missing, Source, Ties, Weights};
use crate::encode::Label;
use crate::lipschitz::Norm;
use crate::measure::Measure;
use crate::tally::Layout;

#[pyclass(frozen, name = "Layout", module = "fins_rs._core")]
pub struct PyLayout(pub Layout);

#[pymethods]
impl PyLayout {
    #[new]
    fn new(condition: bool, sums: bool, threshold: Option<f64>, edges: Vec<f64>, float32: bool) -> PyResult<Self> {
        Ok(Self(Layout::new(condition, sums, threshold, edges, float32)?))
    }

    /// What `new` takes, less `float32`, which only matters while items are read.
    #[getter]
    fn settings(&self) -> (bool, bool, Option<f64>, Vec<f64>) {
        (self.0.condition, self.0.sums, self.0.threshold, self.0.edges.clone())
    }

    #[getter]
    fn cuts(&self) -> Vec<f64> {
        self.0.cuts.clone()
    }

    #[getter]
    fn bounds(&self) -> (f64, f64) {
        (self.0.bounds.low, self.0.bounds.high)
    }
}

/// The columns of `groups` or `by`. From Python they are a plain array, or a list of columns, each
/// with the name that errors call it by.
pub enum Named<'py> {
    Alone(Held<'py>),
    Several(Vec<(PyBackedStr, Held<'py>)>),
}

impl<'py> FromPyObject<'_, 'py> for Named<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        match Held::native(&object)? {
            Some(held) => Ok(Self::Alone(held)),
            None => {
                object.cast::<PyList>()?.iter().map(|pair| pair.extract()).collect::<PyResult<_>>().map(Self::Several)
            }
        }
    }
}

impl Named<'_> {
    #[inline]
    pub fn with<T>(&self, argument: &str, body: impl FnOnce(&[Column]) -> PyResult<T>) -> PyResult<T> {
        let (alone, several): (_, Vec<_>);
        body(match self {
            Self::Alone(held) => {
                alone = [held.column(argument)?];
                &alone
            }
            Self::Several(all) => {
                several = all.iter().map(|(name, held)| held.column(name)).collect::<PyResult<_>>()?;
                &several
            }
        })
    }
}

/// Groups, scores, condition, the condition's value, counts, score totals, layout and `missing`.
pub struct SourceArgument<'py>(
    pub Named<'py>,
    pub Option<Held<'py>>,
    pub Option<Held<'py>>,
    pub Option<Label<'static>>,
    pub Option<Held<'py>>,
    pub Option<Held<'py>>,
    pub Bound<'py, PyLayout>,
    pub Missing,
);

/// Not derived, as that would turn an `InputError` from a field into a `TypeError`.
impl<'py> FromPyObject<'_, 'py> for SourceArgument<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let (groups, scores, condition, wanted, counts, totals, layout, missing) = object.extract()?;
        Ok(Self(groups, scores, condition, wanted, counts, totals, layout, missing))
    }
}

impl SourceArgument<'_> {
    pub fn with<T>(&self, body: impl FnOnce(&Source) -> PyResult<T>) -> PyResult<T> {
        let Self(groups, scores, condition, wanted, counts, totals, layout, missing) = self;
        let (scores, condition) = (optional(scores, "scores")?, optional(condition, "condition")?);
        let (counts, totals) = (optional(counts, "counts")?, optional(totals, "scores")?);
        groups.with("groups", |groups| {
            body(&Source {
                groups,
                scores: scores.as_ref(),
                condition: condition.as_ref().map(|column| Flags { column, wanted: wanted.as_ref() }),
                weights: counts.as_ref().map(|counts| Weights { counts, totals: totals.as_ref() }),
                layout: &layout.get().0,
                missing: *missing,
            })
        })
    }
}

/// How a subset is given. From Python it is the argument's name, its value, and a detail.
pub enum Way<'py> {
    Nothing,
    Flags(Held<'py>, Option<Label<'static>>),
    Counts(Held<'py>),
    Positions(Held<'py>),
    Ids(Held<'py>),
    Top(usize, Ties),
}

impl<'py> FromPyObject<'_, 'py> for Way<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let (name, value, detail): (Bound<PyString>, Bound<PyAny>, Bound<PyAny>) = object.extract()?;
        Ok(match name.to_str()? {
            "selected" => Self::Flags(value.extract()?, detail.extract()?),
            "selected_counts" => Self::Counts(value.extract()?),
            "indices" => Self::Positions(value.extract()?),
            "ids" => Self::Ids(value.extract()?),
            "top_k" => Self::Top(value.extract()?, detail.extract()?),
            _ => Self::Nothing,
        })
    }
}

fn choose<T: Copy>(argument: &str, object: Borrowed<PyAny>, choices: [(&str, T); 3]) -> PyResult<T> {
    let given = object.extract::<&str>().ok();
    choices.iter().find(|(name, _)| Some(*name) == given).map(|&(_, choice)| choice).ok_or_else(|| {
        InputError::new_err(format!("{argument} is {object:?}, but must be one of {:?}", choices.map(|(name, _)| name)))
    })
}

impl FromPyObject<'_, '_> for Missing {
    type Error = PyErr;

    fn extract(object: Borrowed<PyAny>) -> PyResult<Self> {
        choose("missing", object, [("exclude", Self::Exclude), ("group", Self::Group), ("raise", Self::Raise)])
    }
}

impl FromPyObject<'_, '_> for Ties {
    type Error = PyErr;

    fn extract(object: Borrowed<PyAny>) -> PyResult<Self> {
        choose("ties", object, [("first", Self::First), ("include", Self::Include), ("exclude", Self::Exclude)])
    }
}

impl FromPyObject<'_, '_> for Norm {
    type Error = PyErr;

    fn extract(object: Borrowed<PyAny>) -> PyResult<Self> {
        choose(
            "metric",
            object,
            [("euclidean", Self::Euclidean), ("manhattan", Self::Manhattan), ("chebyshev", Self::Chebyshev)],
        )
    }
}

impl FromPyObject<'_, '_> for Label<'static> {
    type Error = PyErr;

    fn extract(object: Borrowed<PyAny>) -> PyResult<Self> {
        Ok(if let Ok(text) = object.cast::<PyString>() {
            Self::Utf8(Cow::Owned(text.to_str()?.into()))
        } else if let Ok(bytes) = object.cast::<PyBytes>() {
            Self::Binary(Cow::Owned(bytes.as_bytes().into()))
        } else if let Ok(integer) = object.extract() {
            Self::Integer(integer)
        } else {
            Self::Float(object.extract()?)
        })
    }
}

impl<'py> IntoPyObject<'py> for Label<'_> {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        Ok(match self {
            Self::Bool(flag) => PyBool::new(py, flag).to_owned().into_any(),
            Self::Integer(integer) => match i64::try_from(integer) {
                Ok(small) => PyInt::new(py, small).into_any(),
                Err(_) => PyInt::new(py, integer).into_any(),
            },
            Self::Float(float) => PyFloat::new(py, float).into_any(),
            Self::Binary(bytes) => PyBytes::new(py, &bytes).into_any(),
            Self::Utf8(bytes) => match std::str::from_utf8(&bytes) {
                Ok(text) => PyString::new(py, text).into_any(),
                Err(_) => {
                    return Err(InputError::new_err(format!("a label is not valid Unicode: {}", bytes.escape_ascii())));
                }
            },
        })
    }
}

/// From Python a measure is its position in `MEASURE_NAMES`.
pub fn measure(index: u8, layout: &Layout) -> PyResult<Measure> {
    let found = Measure::NAMED.get(usize::from(index)).filter(|(_, measure)| measure.fits(layout));
    found.map(|&(_, measure)| measure).ok_or_else(|| InputError::new_err("the tally lacks what a measure needs"))
}

pub fn measures(indices: &[u8], layout: &Layout) -> PyResult<Vec<Measure>> {
    indices.iter().map(|&index| measure(index, layout)).collect()
}
