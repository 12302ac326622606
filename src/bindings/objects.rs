//! Reads lists and arrays of Python objects, which takes the GIL.

use arrow_array::types::Int32Type;
use arrow_array::{Array, DictionaryArray, Int32Array, LargeBinaryArray, LargeStringArray};
use numpy::{Element, IntoPyArray, PyArray1, PyArrayMethods, PyUntypedArrayMethods};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString};

use super::InputError;
use super::arrow::ArrowColumn;
use crate::encode::{Memo, TextBook};
use crate::error::Limit;
use crate::machine::memory;

const ITEMS_BETWEEN_SIGNAL_CHECKS: usize = 1 << 18;
const ADDRESSES_KEPT: usize = 64;

/// A list, or a contiguous 1-D array of objects.
#[derive(FromPyObject)]
pub enum Objects<'py> {
    List(Bound<'py, PyList>),
    Array(Bound<'py, PyArray1<Py<PyAny>>>),
}

impl<'py> Objects<'py> {
    fn py(&self) -> Python<'py> {
        match self {
            Self::List(list) => list.py(),
            Self::Array(array) => array.py(),
        }
    }

    fn len(&self) -> usize {
        match self {
            Self::List(list) => list.len(),
            Self::Array(array) => array.len(),
        }
    }

    /// Visits the items until `visit` says false, and says whether it saw them all.
    ///
    /// Counting references would take as long as all the rest, so each item is only borrowed:
    /// `visit` must take a reference of its own before it runs any Python code.
    #[inline]
    fn each(&self, mut visit: impl FnMut(usize, Borrowed<'_, 'py, PyAny>) -> PyResult<bool>) -> PyResult<bool> {
        let (py, length) = (self.py(), self.len());
        if matches!(self, Self::Array(array) if !array.is_c_contiguous() || !array.is_aligned()) {
            return Err(InputError::new_err("an array of objects must be contiguous"));
        }
        for row in 0..length {
            if (row + 1) % ITEMS_BETWEEN_SIGNAL_CHECKS == 0 {
                py.check_signals()?;
            }
            // SAFETY: the list checks the index itself, and the array has `length` slots, as it
            // cannot be resized while it is referred to. With the GIL held, the container keeps
            // the item alive until Python code runs.
            let item = unsafe {
                Borrowed::from_ptr_or_err(
                    py,
                    match self {
                        Self::List(list) => ffi::PyList_GetItem(list.as_ptr(), row as isize),
                        Self::Array(array) => *array.data().cast::<*mut ffi::PyObject>().add(row),
                    },
                )
            }?;
            if !visit(row, item)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// A code of -1 or more per item; `None` if `code_of` gives up on one. A column of labels tends
    /// to repeat a few objects, and those are known again by their address.
    fn code(
        &self,
        mut code_of: impl FnMut(usize, Borrowed<'_, 'py, PyAny>) -> PyResult<Option<i32>>,
    ) -> PyResult<Option<Vec<i32>>> {
        let (mut by_address, mut kept_alive) = (Memo::<1>::for_rows(self.len())?, Vec::new());
        let mut codes = memory::with_capacity(self.len())?;
        let complete = self.each(|row, item| {
            let address = [item.as_ptr().addr() as u64];
            if let shifted @ 1.. = by_address.get(&address) {
                codes.push(shifted as i32 - 2);
                return Ok(true);
            }
            let keep = kept_alive.len() < ADDRESSES_KEPT;
            kept_alive.extend(keep.then(|| item.to_owned()));
            let Some(code) = code_of(row, item)? else { return Ok(false) };
            if keep {
                by_address.insert(address, (code + 2) as u32)?;
            }
            codes.push(code);
            Ok(true)
        })?;
        Ok(complete.then_some(codes))
    }

    /// The values that `read` gives, and a mask if any are missing; `None` if it gives up on one.
    fn unbox<T: Element + Default>(
        &self,
        read: impl Fn(Borrowed<PyAny>) -> Option<T>,
    ) -> PyResult<Option<Unboxed<'py>>> {
        let (mut values, mut missing) = (Vec::new(), Vec::new());
        let complete = self.each(|row, item| {
            let value = read(item);
            if value.is_none() && !item.is_none() {
                return Ok(false);
            } else if value.is_none() {
                memory::grow(&mut missing, self.len())?;
                missing[row] = true;
            }
            if values.is_empty() {
                memory::reserve(&mut values, self.len())?;
            }
            values.push(value.unwrap_or_default());
            Ok(true)
        })?;
        let mask = (!missing.is_empty()).then(|| missing.into_pyarray(self.py()));
        Ok(complete.then(|| (values.into_pyarray(self.py()).into_any(), mask, None)))
    }
}

/// Values, their mask, and no blank: a column as the core takes it.
type Unboxed<'py> = (Bound<'py, PyAny>, Option<Bound<'py, PyArray1<bool>>>, Option<i64>);

/// The items as an array if, `None` aside, they are all `int`, all `bool` or all `float`.
#[pyfunction]
pub fn unbox<'py>(objects: Objects<'py>) -> PyResult<Option<Unboxed<'py>>> {
    let integer = |item: Borrowed<PyAny>| {
        let mut overflow = 0;
        // SAFETY: the item is a live `int`, so this runs no Python code and sets no error.
        let read = || unsafe { ffi::PyLong_AsLongLongAndOverflow(item.as_ptr(), &mut overflow) };
        item.is_exact_instance_of::<PyInt>().then(read).filter(|_| overflow == 0)
    };
    if let Some(integers) = objects.unbox(integer)? {
        Ok(Some(integers))
    } else if let Some(flags) = objects.unbox(|item| Some(item.cast_exact::<PyBool>().ok()?.is_true()))? {
        Ok(Some(flags))
    } else {
        objects.unbox(|item| Some(item.cast_exact::<PyFloat>().ok()?.value()))
    }
}

fn is_missing(item: Borrowed<PyAny>) -> bool {
    item.is_none() || item.cast::<PyFloat>().is_ok_and(|float| float.value().is_nan())
}

/// The text of a `str`, or `Some(None)` for a missing item.
#[inline]
fn text<'a>(item: Borrowed<'a, '_, PyAny>) -> Option<Option<&'a str>> {
    if item.is_exact_instance_of::<PyString>() {
        item.extract().ok().map(Some)
    } else {
        is_missing(item).then_some(None)
    }
}

/// The items as a text column, if all that are not missing are `str`.
#[pyfunction]
pub fn pack_text(objects: Objects) -> PyResult<Option<ArrowColumn>> {
    let mut builder = arrow_array::builder::LargeStringBuilder::new();
    let complete = objects.each(|_, item| Ok(text(item).map(|text| builder.append_option(text)).is_some()))?;
    Ok(complete.then(|| ArrowColumn::of(vec![builder.finish().into_data()])))
}

fn limit(for_parts: bool) -> Limit {
    if for_parts { Limit::Parts } else { Limit::Groups }
}

/// As `pack_text`, but dictionary-coded, since labels repeat.
#[pyfunction]
pub fn code_text(objects: Objects, for_parts: bool) -> PyResult<Option<ArrowColumn>> {
    let mut coder = TextBook::default();
    let codes = objects.code(|_, item| {
        let Some(text) = text(item) else { return Ok(None) };
        limit(for_parts).check(coder.size())?;
        Ok(Some(text.map_or(Ok(0), |text| coder.code(text.as_bytes()))? as i32))
    })?;
    let Some(codes) = codes else { return Ok(None) };
    // Entry 0 is the missing label.
    let entries: LargeBinaryArray =
        (0..=coder.size() as u32).map(|code| (code > 0).then(|| coder.string(code))).collect();
    let column = LargeStringArray::try_from_binary(entries).and_then(|entries| {
        DictionaryArray::<Int32Type>::try_new(Int32Array::from(codes), std::sync::Arc::new(entries))
    });
    Ok(column.ok().map(|column| ArrowColumn::of(vec![column.into_data()])))
}

type Factors<'py> = (Bound<'py, PyArray1<i32>>, Bound<'py, PyList>, Vec<usize>);

/// For labels of any other type: a code per item (-1 if missing), the distinct labels, and the
/// first row of each type. The types matter because equal objects, such as `1` and `True`, share a code.
#[pyfunction]
pub fn factorize<'py>(objects: Objects<'py>, for_parts: bool) -> PyResult<Factors<'py>> {
    let (known, mut types, mut type_rows) = (PyDict::new(objects.py()), Vec::new(), Vec::new());
    let codes = objects.code(|row, item| {
        if is_missing(item) {
            return Ok(Some(-1));
        }
        let item = item.to_owned();
        if !types.contains(&item.get_type_ptr()) {
            types.push(item.get_type_ptr());
            type_rows.push(row);
        }
        if let Some(code) = known.get_item(&item)? {
            return code.extract().map(Some);
        }
        limit(for_parts).check(known.len() + 1)?;
        known.set_item(&item, known.len())?;
        Ok(Some(known.len() as i32 - 1))
    })?;
    Ok((codes.unwrap_or_default().into_pyarray(objects.py()), known.keys(), type_rows))
}
