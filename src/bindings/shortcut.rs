//! One measure of plain arrays, straight from a call's own arguments.
//!
//! What plain arrays mean follows from their arguments' names alone, and on a small input working
//! that out takes as long as the audit. So Python is asked once for each set of names.

use std::sync::OnceLock;

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::{PyDict, PyInt, PyList, PyString};

use super::InputError;
use super::arguments::{self, Named, PyLayout, SourceArgument, Way};
use super::arrays::Held;
use super::audit::audit_with;
use super::tally::PyTally;
use crate::count::{Missing, Ties};
use crate::measure::Measure;

const NAMES: [&str; 7] = ["selected", "indices", "top_k", "selected_counts", "scores", "condition", "counts"];

#[pyclass(frozen, module = "fins_rs._core")]
pub struct Shortcut {
    /// Takes the names. Gives the layout, the measure and what builds a report, or None if they do not fit together.
    interpret: Py<PyAny>,
    /// By a bit for each name.
    known: [OnceLock<Option<Meaning>>; 1 << NAMES.len()],
}

type Meaning = (Py<PyLayout>, Measure, Py<PyAny>);
/// What builds the report, and its arguments: the value, the tally, how many items tie at a top-k's
/// cut, that k, and the attributes' names if they have any.
type Found<'a, 'py> = (&'a Py<PyAny>, f64, PyTally, usize, Option<usize>, Option<Bound<'py, PyList>>);

#[pymethods]
impl Shortcut {
    #[new]
    fn new(interpret: Py<PyAny>) -> Self {
        Self { interpret, known: [const { OnceLock::new() }; _] }
    }

    /// `None` unless the arguments are plain arrays or a plain `top_k`, and sound. Whatever is wrong
    /// with them is met again, and named, by the usual route.
    #[pyo3(signature = (groups, selected, options, /))]
    fn audit<'py>(
        &self,
        groups: &Bound<'py, PyAny>,
        selected: &Bound<'py, PyAny>,
        options: &Bound<'py, PyDict>,
    ) -> PyResult<Option<Found<'_, 'py>>> {
        let (columns, names) = match (Held::native(groups)?, groups.cast_exact::<PyDict>()) {
            (Some(held), _) => (Named::Alone(held), None),
            (None, Ok(several)) => match plain_columns(several)? {
                Some(columns) => (Named::Several(columns), Some(several.keys())),
                None => return Ok(None),
            },
            (None, Err(_)) => return Ok(None),
        };
        let (mut scores, mut condition, mut counts, mut way, mut given) = (None, None, None, Way::Nothing, 0);
        let mut take = |name: &str, value: &Bound<'py, PyAny>| {
            match (name, Held::native(value)?) {
                ("selected", Some(held)) => way = Way::Flags(held, None),
                ("indices", Some(held)) => way = Way::Positions(held),
                ("top_k", _) if value.is_exact_instance_of::<PyInt>() => match value.extract() {
                    Ok(k) => way = Way::Top(k, Ties::First),
                    Err(_) => return Ok(false),
                },
                ("selected_counts", Some(held)) => way = Way::Counts(held),
                ("scores", Some(held)) => scores = Some(held),
                ("condition", Some(held)) => condition = Some(held),
                ("counts", Some(held)) => counts = Some(held),
                _ => return Ok(false),
            }
            given |= NAMES.iter().position(|&known| known == name).map_or(0, |bit| 1 << bit);
            PyResult::Ok(true)
        };
        if !(selected.is_none() || take("selected", selected)?) {
            return Ok(None);
        }
        for (name, value) in options {
            if !take(name.cast::<PyString>()?.to_str()?, &value)? {
                return Ok(None);
            }
        }
        let py = options.py();
        let Some((layout, measure, build)) = self.meaning(py, given)? else { return Ok(None) };
        let source =
            SourceArgument(columns, scores, condition, None, counts, None, layout.bind(py).clone(), Missing::Exclude);
        match source.with(|source| audit_with(py, source, &way, |found| found.value(*measure))) {
            Ok((tally, value, tied)) if tally.0.population.groups.rows() > 0 => {
                Ok(Some((build, value, tally, tied, if let Way::Top(k, _) = way { Some(k) } else { None }, names)))
            }
            Err(error) if !error.is_instance_of::<InputError>(py) => Err(error),
            _ => Ok(None),
        }
    }
}

impl Shortcut {
    fn meaning(&self, py: Python<'_>, given: usize) -> PyResult<&Option<Meaning>> {
        if let Some(known) = self.known[given].get() {
            return Ok(known);
        }
        // Python runs outside the lock, which is then never held for long, even across a fork.
        let names: Vec<_> = (0..NAMES.len()).filter(|bit| given >> bit & 1 != 0).map(|bit| NAMES[bit]).collect();
        let meaning = match self.interpret.call1(py, (names,))?.extract::<Option<(Py<PyLayout>, u8, _)>>(py)? {
            Some((layout, code, build)) => {
                let measure = arguments::measure(code, &layout.get().0)?;
                Some((layout, measure, build))
            }
            None => None,
        };
        Ok(self.known[given].get_or_init(|| meaning))
    }
}

/// `None` unless they are all plain arrays, named by plain text.
fn plain_columns<'py>(several: &Bound<'py, PyDict>) -> PyResult<Option<Vec<(PyBackedStr, Held<'py>)>>> {
    let plain = |(name, column): (Bound<PyAny>, _)| {
        let name = name.cast_into_exact::<PyString>().ok().and_then(|name| name.try_into().ok());
        Ok(name.zip(Held::native(&column)?))
    };
    several.iter().map(plain).collect()
}
