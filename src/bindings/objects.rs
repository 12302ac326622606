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

/// Visits each `str`, or `None` for a missing item. False if there is anything else.
fn each_text(objects: &Objects, mut visit: impl FnMut(Option<&str>) -> PyResult<()>) -> PyResult<bool> {
    objects.each(|_, item| match item.is_exact_instance_of::<PyString>().then(|| item.extract::<&str>()) {
        Some(Ok(text)) => visit(Some(text)).map(|()| true),
        None if is_missing(item) => visit(None).map(|()| true),
        _ => Ok(false),
    })
}

/// The items as a text column, if all that are not missing are `str`.
#[pyfunction]
pub fn pack_text(objects: Objects) -> PyResult<Option<ArrowColumn>> {
    let mut builder = arrow_array::builder::LargeStringBuilder::new();
    let complete = each_text(&objects, |text| {
        builder.append_option(text);
        Ok(())
    })?;
    Ok(complete.then(|| ArrowColumn::of(vec![builder.finish().into_data()])))
}

fn limit(for_parts: bool) -> Limit {
    if for_parts { Limit::Parts } else { Limit::Groups }
}

/// As `pack_text`, but dictionary-coded, since labels repeat.
#[pyfunction]
pub fn code_text(objects: Objects, for_parts: bool) -> PyResult<Option<ArrowColumn>> {
    let (mut coder, mut codes) = (TextBook::default(), memory::with_capacity(objects.len())?);
    let complete = each_text(&objects, |text| {
        codes.push(text.map_or(Ok(0), |text| coder.code(text.as_bytes()))? as i32);
        Ok(limit(for_parts).check(coder.size())?)
    })?;
    if !complete {
        return Ok(None);
    }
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
    // Enough for the few objects that a column of labels tends to repeat.
    const ADDRESSES_KEPT: usize = 1 << 10;
    let (known, mut codes) = (PyDict::new(objects.py()), memory::with_capacity(objects.len())?);
    let (mut by_address, mut kept_alive) = (Memo::<1>::for_rows(objects.len())?, Vec::new());
    let (mut types, mut type_rows) = (Vec::new(), Vec::new());
    objects.each(|row, item| {
        let address = [item.as_ptr().addr() as u64];
        if let shifted @ 1.. = by_address.get(&address) {
            codes.push(shifted as i32 - 2);
            return Ok(true);
        }
        let (item, mut code) = (item.to_owned(), -1);
        if !is_missing(item.as_borrowed()) {
            if !types.contains(&item.get_type_ptr()) {
                types.push(item.get_type_ptr());
                type_rows.push(row);
            }
            code = match known.get_item(&item)? {
                Some(code) => code.extract()?,
                None => {
                    limit(for_parts).check(known.len() + 1)?;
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
    Ok((codes.into_pyarray(objects.py()), known.keys(), type_rows))
}
