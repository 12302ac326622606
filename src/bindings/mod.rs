//! `fins_rs._core`: borrows arrays, releases the GIL, calls the core and maps its errors.

mod arguments;
mod arrays;
mod arrow;
mod audit;
mod lipschitz;
mod objects;
mod pool;
mod shortcut;
mod tally;

use std::panic::{AssertUnwindSafe, catch_unwind};

use pyo3::exceptions::{PyKeyboardInterrupt, PyMemoryError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;

use crate::error::{Error, Result};
use crate::machine::{interrupt, threads};

pyo3::create_exception!(fins_rs, InputError, PyValueError, "The input cannot be audited; the message says why.");

/// Below this many items a call is over sooner than another thread could use the GIL.
const ITEMS_TO_DETACH: usize = 1 << 14;

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        match error {
            // `signalled` left the signal handler's exception with the interpreter.
            Error::Interrupted => Python::attach(PyErr::take).unwrap_or_else(|| PyKeyboardInterrupt::new_err(())),
            Error::OutOfMemory => PyMemoryError::new_err(error.to_string()),
            _ => InputError::new_err(error.to_string()),
        }
    }
}

/// Runs core code that reads about `items` items.
fn run<T: Send>(py: Python<'_>, items: usize, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    let guarded = || catch_unwind(AssertUnwindSafe(work)).ok();
    match if items < ITEMS_TO_DETACH { guarded() } else { py.detach(guarded) } {
        Some(result) => Ok(result?),
        None => Err(PyRuntimeError::new_err("internal error in fins_rs; was an input changed during the call?")),
    }
}

fn signalled() -> bool {
    Python::try_attach(|py| py.check_signals().map_err(|error| error.restore(py)).is_err()).unwrap_or(false)
}

#[pyfunction]
fn set_threads(count: usize) {
    threads::set_cap(count);
}

#[pyfunction]
fn step_down_cpu(steps: usize) {
    crate::machine::cpu::step_down(steps);
}

#[pyfunction]
fn regular_lines(py: Python<'_>, text: &[u8], separator: u8, fields: u32) -> Option<usize> {
    py.detach(|| crate::delimited::regular_lines(text, separator, fields))
}

#[pymodule(name = "_core")]
mod core_module {
    use pyo3::prelude::*;

    #[pymodule_export]
    use super::{
        InputError,
        arguments::PyLayout,
        arrays::is_native,
        arrow::ArrowColumn,
        audit::{all_within, audit, audit_strata, distinct, equal_width_edges, numbers, score_range},
        lipschitz::{PairScan, statistical_distance},
        objects::{code_text, factorize, pack_text, unbox},
        pool::{PyPool, progression},
        regular_lines, set_threads,
        shortcut::Shortcut,
        step_down_cpu,
        tally::{PyGroups, PyTally},
    };
    use crate::{limits, measure::Measure};

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        super::interrupt::install(super::signalled);
        module.add("MEASURE_NAMES", Measure::NAMED.map(|(name, _)| name))?;
        module.add("MAX_GROUPS", limits::GROUPS)?;
        module.add("MAX_PARTS", limits::PARTS)?;
        module.add("MAX_BINS", limits::BINS)?;
        module.add("MAX_CELLS", limits::CELLS)?;
        module.add("MAX_RESULT_VALUES", limits::RESULT_VALUES)?;
        module.add("__version__", env!("CARGO_PKG_VERSION"))
    }
}
