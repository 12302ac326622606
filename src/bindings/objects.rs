//! Reads lists and arrays of Python objects, which takes the GIL.

use arrow_array::{Array, LargeBinaryArray, LargeStringArray, UInt32Array};
use numpy::{Element, IntoPyArray, PyArray1, PyArrayMethods, PyUntypedArrayMethods};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString};

use super::InputError;
use super::arrow::ArrowColumn;
use crate::encode::{Aliases, Lexicon, Memo};
use crate::error::Limit;
use crate::machine::cpu::prefetch_at;
use crate::machine::{BLOCK, memory, runs};

const ITEMS_BETWEEN_SIGNAL_CHECKS: usize = 1 << 18;

type Item<'a, 'py> = Borrowed<'a, 'py, PyAny>;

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

    /// Visits the items, a block and its first row at a time, until `visit` says false. Says
    /// whether it saw them all.
    ///
    /// Counting references would take as long as all the rest, so the items are only borrowed:
    /// `visit` must take references of its own before it runs any Python code.
    #[inline]
    fn each(&self, mut visit: impl FnMut(usize, &[Item<'_, 'py>]) -> PyResult<bool>) -> PyResult<bool> {
        let (py, mut items) = (self.py(), Vec::with_capacity(self.len().min(BLOCK)));
        if matches!(self, Self::Array(array) if !array.is_c_contiguous() || !array.is_aligned()) {
            return Err(InputError::new_err("an array of objects must be contiguous"));
        }
        for rows in runs(0..self.len(), BLOCK) {
            if rows.end % ITEMS_BETWEEN_SIGNAL_CHECKS == 0 {
                py.check_signals()?;
            }
            items.clear();
            for row in rows.clone() {
                // SAFETY: the list checks the index itself, and the array has that many slots, as
                // it cannot be resized while it is referred to. With the GIL held, the container
                // keeps the item alive until Python code runs.
                let item = unsafe {
                    Borrowed::from_ptr_or_err(
                        py,
                        match self {
                            Self::List(list) => ffi::PyList_GetItem(list.as_ptr(), row as isize),
                            Self::Array(array) => *array.data().cast::<*mut ffi::PyObject>().add(row),
                        },
                    )
                }?;
                items.push(item);
            }
            if !visit(rows.start, &items)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Shows `keep` a value for every item, a block and its first row at a time. False if `read` gives up.
    ///
    /// `read` is given some items with their rows, and says about how many values differ so far.
    /// A column often repeats a few objects, and those are known again by their address.
    #[inline]
    fn map<T: Copy + Default>(
        &self,
        mut read: impl FnMut(&mut dyn Iterator<Item = usize>, &[Item<'_, 'py>], &mut [T]) -> PyResult<Option<usize>>,
        mut keep: impl FnMut(usize, &[T]) -> PyResult<()>,
    ) -> PyResult<bool> {
        let (mut addresses, mut aliases) = (Memo::<1>::for_rows(self.len())?, Aliases::default());
        let (mut keys, mut numbers, mut values) = (Vec::new(), Vec::new(), Vec::new());
        let (mut kept_alive, mut distinct) = (Vec::new(), Some(0));
        self.each(|first, items| {
            values.resize(items.len(), T::default());
            let values = values.as_mut_slice();
            if self.len() > BLOCK && distinct.is_some_and(|distinct| aliases.repeat(distinct)) {
                keys.clear();
                keys.extend(items.iter().map(|item| [item.as_ptr().addr() as u64]));
                numbers.resize(items.len(), 0);
                addresses.number_all(&keys, &[], &mut numbers)?;
                aliases.learn(&numbers, addresses.size(), |firsts, values| {
                    let new: Vec<_> = firsts.iter().map(|&index| items[index]).collect();
                    kept_alive.extend(new.iter().map(|item| Borrowed::to_owned(*item)));
                    read(&mut firsts.iter().map(|index| first + index), &new, values).map(|now| distinct = now)
                })?;
                aliases.resolve(&numbers, values);
            } else {
                distinct = read(&mut (first..), items, values)?;
            }
            distinct.map_or(Ok(false), |_| keep(first, values).map(|()| true))
        })
    }

    /// As `map`, but collects a code per item.
    fn code(
        &self,
        read: impl FnMut(&mut dyn Iterator<Item = usize>, &[Item<'_, 'py>], &mut [u32]) -> PyResult<Option<usize>>,
    ) -> PyResult<Option<Vec<u32>>> {
        let mut codes = memory::with_capacity(self.len())?;
        let keep =
            |_, some: &[u32]| Ok(memory::reserve(&mut codes, some.len()).map(|()| codes.extend_from_slice(some))?);
        Ok(self.map(read, keep)?.then_some(codes))
    }

    /// The values that `read` gives, and a mask if any are missing; `None` if it gives up on one.
    fn unbox<T: Element + Copy + Default>(&self, read: impl Fn(Item) -> Option<T>) -> PyResult<Option<Unboxed<'py>>> {
        let (mut values, mut missing) = (Vec::new(), Vec::new());
        let read_all = |_: &mut dyn Iterator<Item = usize>, items: &[Item], out: &mut [(T, bool)]| {
            let all_fit = items.iter().zip(out).all(|(&item, out)| {
                let value = read(item);
                *out = (value.unwrap_or_default(), value.is_none());
                value.is_some() || item.is_none()
            });
            // CPython shares one object for each integer up to 256.
            Ok(all_fit.then_some(64))
        };
        let complete = self.map(read_all, |first, block| {
            memory::reserve(&mut values, self.len().saturating_sub(first))?;
            values.extend(block.iter().map(|&(value, _)| value));
            if !missing.is_empty() || block.iter().fold(false, |any, &(_, missing)| any | missing) {
                memory::grow(&mut missing, self.len().max(values.len()))?;
                missing[first..].iter_mut().zip(block).for_each(|(flag, &(_, missing))| *flag = missing);
            }
            Ok(())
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
    let mut first = None;
    objects.each(|_, items| {
        first = items.iter().find(|item| !item.is_none()).map(|item| Borrowed::to_owned(*item));
        Ok(first.is_none())
    })?;
    match first {
        Some(first) if first.is_exact_instance_of::<PyBool>() => {
            objects.unbox(|item| Some(item.cast_exact::<PyBool>().ok()?.is_true()))
        }
        Some(first) if first.is_exact_instance_of::<PyFloat>() => {
            objects.unbox(|item| Some(item.cast_exact::<PyFloat>().ok()?.value()))
        }
        Some(first) if !first.is_exact_instance_of::<PyInt>() => Ok(None),
        _ => objects.unbox(integer),
    }
}

fn is_missing(item: &Bound<PyAny>) -> bool {
    item.is_none() || item.cast::<PyFloat>().is_ok_and(|float| float.value().is_nan())
}

/// The text of a `str`, or `Some(None)` for a missing item.
#[inline(always)]
fn text<'a>(item: &'a Bound<'_, PyAny>) -> Option<Option<&'a str>> {
    if !item.is_exact_instance_of::<PyString>() {
        return is_missing(item).then_some(None);
    }
    let mut length = 0;
    // SAFETY: the item is a `str`, which owns the UTF-8 that this gives for as long as it lives.
    // PyO3's `to_str` does the same, but is not inlined and takes twice as long.
    let text = unsafe {
        let start = ffi::PyUnicode_AsUTF8AndSize(item.as_ptr(), &mut length).cast::<u8>();
        (!start.is_null()).then(|| std::str::from_utf8_unchecked(std::slice::from_raw_parts(start, length as usize)))
    };
    // A lone surrogate has no UTF-8.
    text.map(Some).or_else(|| PyErr::take(item.py()).and(None))
}

/// The items as a text column, if all that are not missing are `str`.
#[pyfunction]
pub fn pack_text(objects: Objects) -> PyResult<Option<ArrowColumn>> {
    let mut builder = arrow_array::builder::LargeStringBuilder::new();
    let complete = objects
        .each(|_, items| Ok(items.iter().all(|item| text(item).map(|text| builder.append_option(text)).is_some())))?;
    Ok(complete.then(|| ArrowColumn::of(vec![builder.finish().into_data()])))
}

fn limit(for_parts: bool) -> Limit {
    if for_parts { Limit::Parts } else { Limit::Groups }
}

/// As `pack_text`, but dictionary-coded, since labels repeat.
#[pyfunction]
pub fn code_text(objects: Objects, for_parts: bool) -> PyResult<Option<ArrowColumn>> {
    let (mut lexicon, mut missing) = (Lexicon::for_rows(objects.len())?, Vec::new());
    let codes = objects.code(|_, items, codes| {
        let all_text = lexicon.number_each(
            #[inline(always)]
            |index: usize| {
                if let Some(later) = items.get(index + 48) {
                    // The object, and the text that follows its header.
                    [0, 64]
                        .into_iter()
                        .for_each(|offset| prefetch_at(later.as_ptr().cast::<u8>().wrapping_add(offset)));
                }
                Some(
                    text(&items[index])?
                        .unwrap_or_else(|| {
                            missing.push(index);
                            ""
                        })
                        .as_bytes(),
                )
            },
            codes,
        )?;
        if !all_text {
            return Ok(None);
        }
        missing.drain(..).for_each(|index| codes[index] = 0);
        // A missing item was numbered as the empty string.
        limit(for_parts).check(lexicon.size().saturating_sub(1))?;
        Ok(Some(lexicon.size()))
    })?;
    // Entry 0 is the missing label.
    let entries: LargeBinaryArray =
        (0..=lexicon.size() as u32).map(|code| (code > 0).then(|| lexicon.string(code))).collect();
    let (Some(codes), Ok(entries)) = (codes, LargeStringArray::try_from_binary(entries)) else { return Ok(None) };
    let [keys, entries] =
        [UInt32Array::from(codes).into_data(), entries.into_data()].map(|data| ArrowColumn::of(vec![data]));
    keys.keyed(&entries).map(Some)
}

type Factors<'py> = (Bound<'py, PyArray1<u32>>, Bound<'py, PyList>, Vec<usize>);

/// For labels of any other type: a code per item (0 if missing), the labels of codes 1 and up, and the
/// first row of each type. The types matter because equal objects, such as `1` and `True`, share a code.
#[pyfunction]
pub fn factorize<'py>(objects: Objects<'py>, for_parts: bool) -> PyResult<Factors<'py>> {
    let (known, mut types, mut type_rows) = (PyDict::new(objects.py()), Vec::new(), Vec::new());
    let codes = objects.code(|rows, items, codes| {
        let items: Vec<_> = items.iter().map(|item| Borrowed::to_owned(*item)).collect();
        for ((row, item), code) in rows.zip(&items).zip(codes) {
            if is_missing(item) {
                *code = 0;
                continue;
            }
            if !types.contains(&item.get_type_ptr()) {
                types.push(item.get_type_ptr());
                type_rows.push(row);
            }
            *code = match known.get_item(item)? {
                Some(code) => code.extract()?,
                None => {
                    limit(for_parts).check(known.len() + 1)?;
                    known.set_item(item, known.len() + 1).map(|()| known.len() as u32)?
                }
            };
        }
        Ok(Some(known.len()))
    })?;
    Ok((codes.unwrap_or_default().into_pyarray(objects.py()), known.keys(), type_rows))
}
