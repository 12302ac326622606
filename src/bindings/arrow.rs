//! Imports a column through the Arrow PyCapsule interface, without copying it.

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi_and_data_type};
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_data::ArrayData;
use arrow_schema::DataType;
use numpy::{IntoPyArray, PyArray1};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use super::InputError;
use crate::column::{Bools, Chunk, Column, Encoding, Integers, Nulls, Strings, Text, Values};

#[pyclass(frozen, module = "fins_rs._core")]
pub struct ArrowColumn {
    chunks: Vec<ArrayData>,
    /// Arrow's format string for the values, looking through dictionary coding.
    #[pyo3(get)]
    format: String,
    #[pyo3(get)]
    is_dictionary: bool,
}

fn unreadable(error: impl std::fmt::Display) -> PyErr {
    InputError::new_err(format!("cannot read the Arrow column: {error}"))
}

#[pymethods]
impl ArrowColumn {
    #[new]
    fn import(source: &Bound<'_, PyAny>) -> PyResult<Self> {
        if let Some(export) = source.getattr_opt(intern!(source.py(), "__arrow_c_stream__"))? {
            let capsule = export.call0()?.cast_into::<PyCapsule>()?;
            let pointer = capsule.pointer_checked(Some(c"arrow_array_stream"))?;
            // SAFETY: a capsule of this name holds a stream, which this moves out of it.
            return Self::from_stream(unsafe { FFI_ArrowArrayStream::from_raw(pointer.as_ptr().cast()) });
        }
        let (schema, array): (Bound<PyCapsule>, Bound<PyCapsule>) =
            source.call_method0("__arrow_c_array__")?.extract()?;
        let (schema, array) =
            (schema.pointer_checked(Some(c"arrow_schema"))?, array.pointer_checked(Some(c"arrow_array"))?);
        // SAFETY: capsules of these names hold a schema and an array. Both capsules are still
        // alive, as they are only shadowed, and this moves their contents out.
        let (schema, array) = unsafe {
            (FFI_ArrowSchema::from_raw(schema.as_ptr().cast()), FFI_ArrowArray::from_raw(array.as_ptr().cast()))
        };
        Self::from_parts(&schema, vec![array])
    }

    /// This column's integers as keys into `entries`, a column of one chunk.
    pub fn keyed(&self, entries: &Self) -> PyResult<Self> {
        let [entry_data] = entries.chunks.as_slice() else { return Err(unreadable("its dictionary is in pieces")) };
        let chunks = self.chunks.iter().map(|keys| {
            let data_type =
                DataType::Dictionary(keys.data_type().clone().into(), entry_data.data_type().clone().into());
            let builder = keys.clone().into_builder().data_type(data_type).child_data(vec![entry_data.clone()]);
            // SAFETY: the buffers are those of two whole arrays, and each key is checked as it is used.
            unsafe { builder.build_unchecked() }
        });
        Ok(Self { chunks: chunks.collect(), format: entries.format.clone(), is_dictionary: true })
    }

    fn __len__(&self) -> usize {
        self.chunks.iter().map(ArrayData::len).sum()
    }

    /// For a column of lists: all their elements, and where each list ends, after a leading 0.
    fn flatten<'py>(&self, py: Python<'py>) -> PyResult<(Self, Bound<'py, PyArray1<usize>>)> {
        let (mut chunks, mut ends) = (Vec::new(), vec![0]);
        for data in self.chunks.iter().filter(|data| !data.is_empty()) {
            if let Some(row) = (0..data.len()).find(|&row| data.is_null(row)) {
                return Err(InputError::new_err(format!(
                    "subset {}: is null; give an empty list for no items",
                    ends.len() - 1 + row
                )));
            }
            let offsets: Vec<usize> = match data.data_type() {
                DataType::List(_) => data.buffer::<i32>(0)[..=data.len()].iter().map(|&end| end as usize).collect(),
                DataType::LargeList(_) => {
                    data.buffer::<i64>(0)[..=data.len()].iter().map(|&end| end as usize).collect()
                }
                &DataType::FixedSizeList(_, size) => {
                    (0..=data.len()).map(|row| (data.offset() + row) * size as usize).collect()
                }
                other => return Err(unreadable(format!("it holds {other}, but needs a list per subset"))),
            };
            let (elements, first, last) = (&data.child_data()[0], offsets[0], offsets[data.len()]);
            if !offsets.is_sorted() || last > elements.len() {
                return Err(unreadable("its list offsets are corrupt"));
            }
            let before = ends[ends.len() - 1];
            ends.extend(offsets[1..].iter().map(|end| before + end - first));
            chunks.push(elements.slice(first, last - first));
        }
        Ok((Self::of(chunks), ends.into_pyarray(py)))
    }
}

impl ArrowColumn {
    /// A column that Python will not ask the type of.
    pub fn of(chunks: Vec<ArrayData>) -> Self {
        Self { chunks, format: String::new(), is_dictionary: false }
    }

    fn from_stream(mut stream: FFI_ArrowArrayStream) -> PyResult<Self> {
        let (Some(get_schema), Some(get_next), Some(_)) = (stream.get_schema(), stream.get_next(), stream.release())
        else {
            return Err(unreadable("its stream was already consumed"));
        };
        let check = |status| {
            if status == 0 { Ok(()) } else { Err(unreadable(std::io::Error::from_raw_os_error(status))) }
        };
        let (mut schema, mut arrays) = (FFI_ArrowSchema::empty(), Vec::new());
        // SAFETY: the stream is live, and is handed to its own callback with room for the result.
        check(unsafe { get_schema(&mut stream, &mut schema) })?;
        loop {
            let mut array = FFI_ArrowArray::empty();
            // SAFETY: as above.
            check(unsafe { get_next(&mut stream, &mut array) })?;
            if array.is_released() {
                return Self::from_parts(&schema, arrays);
            }
            arrays.push(array);
        }
    }

    fn from_parts(schema: &FFI_ArrowSchema, arrays: Vec<FFI_ArrowArray>) -> PyResult<Self> {
        if schema.release().is_none() || arrays.iter().any(FFI_ArrowArray::is_released) {
            return Err(unreadable("it was already consumed"));
        }
        let data_type = DataType::try_from(schema).map_err(unreadable)?;
        let import = |array: FFI_ArrowArray| match data_type {
            // Producers disagree on how many buffers this type has.
            DataType::Null => Ok(ArrayData::new_null(&data_type, array.len())),
            // SAFETY: the producer promises an array that agrees with its schema. That fixes the
            // buffers' sizes; the offsets and keys in them are checked as they are used.
            _ => unsafe { from_ffi_and_data_type(array, data_type.clone()) }.map_err(unreadable),
        };
        let format = schema.dictionary().unwrap_or(schema).format().into();
        let chunks = arrays.into_iter().map(import).collect::<PyResult<_>>()?;
        Ok(Self { chunks, format, is_dictionary: schema.dictionary().is_some() })
    }

    pub fn column<'a>(&'a self, name: &'a str) -> PyResult<Column<'a>> {
        let chunks = self.chunks.iter().filter(|data| !data.is_empty()).map(|data| {
            chunk(data)
                .ok_or_else(|| InputError::new_err(format!("{name}: cannot read a column of {}", data.data_type())))
        });
        Ok(Column::chunked(name, chunks.collect::<PyResult<_>>()?))
    }
}

fn chunk(data: &ArrayData) -> Option<Chunk<'_>> {
    let bytes = |buffer: usize| data.buffers()[buffer].as_slice();
    let encoding = if data.data_type().is_string() { Encoding::Utf8 } else { Encoding::Binary };
    let text = |strings| Values::Text(Text { strings, encoding });
    let values = match data.data_type() {
        _ if data.is_empty() => Values::Null,
        DataType::Null => Values::Null,
        DataType::Boolean => Values::Bools(Bools::Bits(bytes(0), data.offset())),
        DataType::Float32 => Values::F32(typed(data, 0)?),
        DataType::Float64 => Values::F64(typed(data, 0)?),
        DataType::Utf8 | DataType::Binary => text(Strings::Offsets32(typed(data, 1)?, bytes(1))),
        DataType::LargeUtf8 | DataType::LargeBinary => text(Strings::Offsets64(typed(data, 1)?, bytes(1))),
        DataType::Utf8View | DataType::BinaryView => {
            let views: &[[u32; 4]] = typed(data, 0)?;
            let buffers = [bytemuck::cast_slice(views)].into_iter().chain((1..data.buffers().len()).map(bytes));
            text(Strings::Views(views, buffers.collect()))
        }
        DataType::Dictionary(key, _) => {
            Values::Dictionary(integers(data, key)?, Box::new(chunk(&data.child_data()[0])?))
        }
        other => Values::Integers(integers(data, other)?),
    };
    let nulls = data.nulls().filter(|nulls| nulls.null_count() > 0);
    Some(Chunk::new(values, data.len(), nulls.map(|nulls| Nulls::Valid(Bools::Bits(nulls.validity(), nulls.offset())))))
}

/// Dates and times are read as the integers they are stored as.
fn integers<'a>(data: &'a ArrayData, data_type: &DataType) -> Option<Integers<'a>> {
    Some(match data_type {
        DataType::Int8 => Integers::I8(typed(data, 0)?),
        DataType::Int16 => Integers::I16(typed(data, 0)?),
        DataType::Int32 | DataType::Date32 => Integers::I32(typed(data, 0)?),
        DataType::Int64 | DataType::Timestamp(..) | DataType::Duration(_) => Integers::I64(typed(data, 0)?),
        DataType::UInt8 => Integers::U8(typed(data, 0)?),
        DataType::UInt16 => Integers::U16(typed(data, 0)?),
        DataType::UInt32 => Integers::U32(typed(data, 0)?),
        DataType::UInt64 => Integers::U64(typed(data, 0)?),
        _ => return None,
    })
}

/// The array's part of its first buffer, and `extra` values after it.
fn typed<T: bytemuck::Pod>(data: &ArrayData, extra: usize) -> Option<&[T]> {
    let (start, length) = (data.offset() * size_of::<T>(), (data.len() + extra) * size_of::<T>());
    bytemuck::try_cast_slice(data.buffers().first()?.get(start..start + length)?).ok()
}
