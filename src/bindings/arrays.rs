//! Borrows NumPy arrays and Arrow columns as core columns.

use numpy::npyffi::_PyArray_GET_ITEM_DATA;
use numpy::{PyArrayDescr, PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use super::arrow::ArrowColumn;
use crate::column::{Bools, Chunk, Column, Encoding, Integers, Nulls, Strings, Text, Values};

/// Keeps a column's memory alive. From Python it is an array, an `ArrowColumn`, or a tuple of an
/// array, its mask and its blank.
pub enum Held<'py> {
    Array(Array<'py>, Option<Array<'py>>, Option<i64>),
    Arrow(Bound<'py, ArrowColumn>),
}

/// Contiguous, aligned and in native byte order; any other array is copied into that form.
pub struct Array<'py> {
    object: Bound<'py, PyUntypedArray>,
    /// NumPy's letter for the kind of item, and the bytes in each.
    item: (u8, usize),
    length: usize,
}

impl<'py> Array<'py> {
    #[inline]
    fn new(object: &Bound<'py, PyUntypedArray>, dtype: Bound<PyArrayDescr>) -> PyResult<Self> {
        let is_ready = object.is_c_contiguous() && object.is_aligned() && dtype.is_native_byteorder() != Some(false);
        let object = if is_ready { object.clone() } else { Self::copied(object)? };
        Ok(Self { item: (dtype.kind(), dtype.itemsize()), length: object.len(), object })
    }

    /// `None` unless it is a plain array of float64.
    pub fn of_floats(object: &Bound<'py, PyAny>) -> PyResult<Option<Self>> {
        let array = object.cast_exact::<PyUntypedArray>().ok().map(|array| (array, array.dtype()));
        let floats = array.filter(|(_, dtype)| (dtype.kind(), dtype.itemsize()) == (b'f', 8));
        floats.map(|(array, dtype)| Self::new(array, dtype)).transpose()
    }

    #[cold]
    fn copied(object: &Bound<'py, PyUntypedArray>) -> PyResult<Bound<'py, PyUntypedArray>> {
        let native = object.dtype().call_method1("newbyteorder", ("=",))?;
        Ok(object.call_method1("astype", (native, "C"))?.cast_into()?)
    }
}

impl<'py> FromPyObject<'_, 'py> for Array<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let array = object.cast::<PyUntypedArray>()?;
        Self::new(&array, array.dtype())
    }
}

impl<'py> FromPyObject<'_, 'py> for Held<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        if let Ok(array) = object.cast::<PyUntypedArray>() {
            Ok(Self::Array(Array::new(&array, array.dtype())?, None, None))
        } else if let Ok(arrow) = object.cast::<ArrowColumn>() {
            Ok(Self::Arrow(arrow.to_owned()))
        } else {
            object.extract().map(|(values, mask, blank)| Self::Array(values, mask, blank))
        }
    }
}

impl Array<'_> {
    fn slice<T: bytemuck::Pod>(&self) -> &[T] {
        let length = self.length * self.item.1;
        if length == 0 {
            return &[];
        }
        // SAFETY: a contiguous array owns `length` bytes from its data pointer, and `self` keeps
        // it alive. The core only reads them, and is sound for any values that it finds there.
        bytemuck::cast_slice(unsafe {
            std::slice::from_raw_parts((*_PyArray_GET_ITEM_DATA(self.object.as_array_ptr())).data.cast::<u8>(), length)
        })
    }

    /// All the items, whatever the shape.
    pub fn floats(&self) -> PyResult<&[f64]> {
        if self.item == (b'f', 8) { Ok(self.slice()) } else { Err(PyTypeError::new_err("needs an array of float64")) }
    }

    pub fn positions(&self) -> PyResult<&[usize]> {
        let fits = self.item == (b'u', size_of::<usize>());
        if fits { Ok(self.slice()) } else { Err(PyTypeError::new_err("needs an array of uintp")) }
    }

    pub fn shape(&self) -> &[usize] {
        self.object.shape()
    }

    fn values(&self) -> PyResult<Values<'_>> {
        let text = |encoding| Values::Text(Text { strings: Strings::Fixed(self.item.1, self.slice()), encoding });
        Ok(match self.item {
            (b'b', 1) => Values::Bools(Bools::Bytes(self.slice())),
            (b'i', 1) => Values::Integers(Integers::I8(self.slice())),
            (b'i', 2) => Values::Integers(Integers::I16(self.slice())),
            (b'i', 4) => Values::Integers(Integers::I32(self.slice())),
            (b'i', 8) => Values::Integers(Integers::I64(self.slice())),
            (b'u', 1) => Values::Integers(Integers::U8(self.slice())),
            (b'u', 2) => Values::Integers(Integers::U16(self.slice())),
            (b'u', 4) => Values::Integers(Integers::U32(self.slice())),
            (b'u', 8) => Values::Integers(Integers::U64(self.slice())),
            (b'f', 4) => Values::F32(self.slice()),
            (b'f', 8) => Values::F64(self.slice()),
            (b'U', _) => text(Encoding::PaddedUcs4),
            (b'S', _) => text(Encoding::PaddedBinary),
            _ => return Err(PyTypeError::new_err(format!("cannot read an array of {}", self.object.dtype()))),
        })
    }
}

impl<'py> Held<'py> {
    /// `None` unless the column `is_native`.
    #[inline]
    pub fn native(column: &Bound<'py, PyAny>) -> PyResult<Option<Self>> {
        as_native(column).map(|(array, dtype)| Ok(Self::Array(Array::new(array, dtype)?, None, None))).transpose()
    }

    pub fn column<'a>(&'a self, name: &'a str) -> PyResult<Column<'a>> {
        match self {
            Self::Arrow(arrow) => arrow.get().column(name),
            Self::Array(array, mask, blank) => {
                let nulls = mask.as_ref().map(|mask| Nulls::Masked(Bools::Bytes(mask.slice())));
                let mut column = Column::new(name, Chunk::new(array.values()?, array.length, nulls));
                column.blank = *blank;
                Ok(column)
            }
        }
    }
}

pub fn optional<'a>(held: &'a Option<Held>, name: &'a str) -> PyResult<Option<Column<'a>>> {
    held.as_ref().map(|held| held.column(name)).transpose()
}

/// Whether it is a plain array of numbers, which the core reads as it is in any role.
#[pyfunction]
#[pyo3(signature = (column, /))]
pub fn is_native(column: &Bound<'_, PyAny>) -> bool {
    as_native(column).is_some()
}

#[inline]
fn as_native<'a, 'py>(
    column: &'a Bound<'py, PyAny>,
) -> Option<(&'a Bound<'py, PyUntypedArray>, Bound<'py, PyArrayDescr>)> {
    let array = column.cast_exact::<PyUntypedArray>().ok().filter(|array| array.ndim() == 1)?;
    let dtype = array.dtype();
    matches!((dtype.kind(), dtype.itemsize()), (b'b' | b'i' | b'u', _) | (b'f', 4 | 8)).then_some((array, dtype))
}
