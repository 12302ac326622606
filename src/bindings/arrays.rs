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
pub struct Array<'py>(Bound<'py, PyUntypedArray>);

impl<'py> FromPyObject<'_, 'py> for Array<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let array = object.cast::<PyUntypedArray>()?.to_owned();
        if array.is_c_contiguous() && array.is_aligned() && array.dtype().is_native_byteorder() != Some(false) {
            return Ok(Self(array));
        }
        let native = array.dtype().call_method1("newbyteorder", ("=",))?;
        Ok(Self(array.call_method1("astype", (native, "C"))?.cast_into()?))
    }
}

impl<'py> FromPyObject<'_, 'py> for Held<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        if object.is_instance_of::<PyUntypedArray>() {
            Ok(Self::Array(object.extract()?, None, None))
        } else if let Ok(arrow) = object.cast::<ArrowColumn>() {
            Ok(Self::Arrow(arrow.to_owned()))
        } else {
            object.extract().map(|(values, mask, blank)| Self::Array(values, mask, blank))
        }
    }
}

impl Array<'_> {
    fn slice<T: bytemuck::Pod>(&self) -> &[T] {
        let length = self.0.len() * self.0.dtype().itemsize();
        if length == 0 {
            return &[];
        }
        // SAFETY: a contiguous array owns `length` bytes from its data pointer, and `self` keeps
        // it alive. The core only reads them, and is sound for any values that it finds there.
        bytemuck::cast_slice(unsafe {
            std::slice::from_raw_parts((*_PyArray_GET_ITEM_DATA(self.0.as_array_ptr())).data.cast::<u8>(), length)
        })
    }

    fn values(&self) -> PyResult<Values<'_>> {
        let dtype = self.0.dtype();
        let text = |encoding| Values::Text(Text { strings: Strings::Fixed(dtype.itemsize(), self.slice()), encoding });
        Ok(match (dtype.kind(), dtype.itemsize()) {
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
            _ => return Err(PyTypeError::new_err(format!("cannot read an array of {dtype}"))),
        })
    }
}

impl Held<'_> {
    pub fn column<'a>(&'a self, name: &'a str) -> PyResult<Column<'a>> {
        match self {
            Self::Arrow(arrow) => arrow.get().column(name),
            Self::Array(array, mask, blank) => {
                let nulls = mask.as_ref().map(|mask| Nulls::Masked(Bools::Bytes(mask.slice())));
                let mut column = Column::new(name, Chunk::new(array.values()?, array.0.len(), nulls));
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
    let is_number = |dtype: Bound<PyArrayDescr>| {
        matches!((dtype.kind(), dtype.itemsize()), (b'b' | b'i' | b'u', _) | (b'f', 4 | 8))
    };
    column.is_exact_instance_of::<PyUntypedArray>()
        && column.cast::<PyUntypedArray>().is_ok_and(|array| array.ndim() == 1 && is_number(array.dtype()))
}
