//! Reads lists of Python objects, which takes the GIL.

use arrow_array::Array;
use arrow_array::builder::LargeStringBuilder;
use numpy::{Element, IntoPyArray, PyArray1};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString};

use super::arrow::ArrowColumn;
use crate::encode::Memo;
use crate::error::Limit;
use crate::machine::memory;

const ITEMS_BETWEEN_SIGNAL_CHECKS: usize = 1 << 18;
/// Enough for the few objects that a column of labels tends to repeat.
const ADDRESSES_KEPT: usize = 1 << 10;

fn each<'py>(
    list: &Bound<'py, PyList>,
    mut visit: impl FnMut(usize, Bound<'py, PyAny>) -> PyResult<bool>,
) -> PyResult<bool> {
    for (row, item) in list.iter().enumerate() {
        if (row + 1) % ITEMS_BETWEEN_SIGNAL_CHECKS == 0 {
            list.py().check_signals()?;
        }
        if !visit(row, item)? {
            return Ok(false);
        }
    }
    Ok(true)
}

fn collect<'py, T: Element>(
    list: &Bound<'py, PyList>,
    read: impl Fn(&Bound<'py, PyAny>) -> Option<T>,
) -> PyResult<Option<Bound<'py, PyAny>>> {
    if list.iter().next().is_some_and(|first| read(&first).is_none()) {
        return Ok(None);
    }
    let mut values = memory::with_capacity(list.len())?;
    let complete = each(list, |_, item| Ok(read(&item).map(|value| values.push(value)).is_some()))?;
    Ok(complete.then(|| values.into_pyarray(list.py()).into_any()))
}

/// An array of the list's values if they are all `int`, all `bool` or all `float`.
#[pyfunction]
pub fn unbox<'py>(list: &Bound<'py, PyList>) -> PyResult<Option<Bound<'py, PyAny>>> {
    if let Some(integers) = collect(list, |item| item.cast_exact::<PyInt>().ok()?.extract::<i64>().ok())? {
        Ok(Some(integers))
    } else if let Some(flags) = collect(list, |item| Some(item.cast_exact::<PyBool>().ok()?.is_true()))? {
        Ok(Some(flags))
    } else {
        collect(list, |item| Some(item.cast_exact::<PyFloat>().ok()?.value()))
    }
}

/// A text column of the list's values if they are all `str` or `None`.
#[pyfunction]
pub fn pack_text(list: &Bound<'_, PyList>) -> PyResult<Option<ArrowColumn>> {
    let mut builder = LargeStringBuilder::with_capacity(list.len(), 0);
    let complete = each(list, |_, item| {
        let text = item.cast::<PyString>().ok().and_then(|text| text.to_str().ok());
        builder.append_option(text);
        Ok(text.is_some() || item.is_none())
    })?;
    Ok(complete.then(|| ArrowColumn::of(vec![builder.finish().into_data()])))
}

type Factors<'py> = (Bound<'py, PyArray1<i32>>, Bound<'py, PyList>, Vec<usize>);

/// A code per item (-1 for `None` and NaN), the distinct labels, and the first row of each type.
/// The types matter because equal objects, such as `1` and `True`, share a code.
#[pyfunction]
pub fn factorize<'py>(list: &Bound<'py, PyList>, for_parts: bool) -> PyResult<Factors<'py>> {
    let limit = if for_parts { Limit::Parts } else { Limit::Groups };
    let (known, mut codes) = (PyDict::new(list.py()), memory::with_capacity(list.len())?);
    let (mut by_address, mut kept_alive) = (Memo::<1>::for_rows(list.len())?, Vec::new());
    let (mut types, mut type_rows) = (Vec::new(), Vec::new());
    each(list, |row, item| {
        let address = [item.as_ptr().addr() as u64];
        if let shifted @ 1.. = by_address.get(&address) {
            codes.push(shifted as i32 - 2);
            return Ok(true);
        }
        let mut code = -1;
        if !item.is_none() && !item.cast::<PyFloat>().is_ok_and(|float| float.value().is_nan()) {
            if !types.contains(&item.get_type_ptr()) {
                types.push(item.get_type_ptr());
                type_rows.push(row);
            }
            code = match known.get_item(&item)? {
                Some(code) => code.extract()?,
                None => {
                    limit.check(known.len() + 1)?;
                    known.set_item(&item, known.len())?;
                    known.len() as i32 - 1
                }
            };
        }
        codes.push(code);
        if kept_alive.len() < ADDRESSES_KEPT {
            by_address.insert(address, (code + 2) as u32)?;
            kept_alive.push(item);
        }
        Ok(true)
    })?;
    Ok((codes.into_pyarray(list.py()), known.keys(), type_rows))
}
