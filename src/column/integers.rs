//! Integer slices of any width.

#[derive(Clone, Copy)]
pub enum Integers<'a> {
    I8(&'a [i8]),
    I16(&'a [i16]),
    I32(&'a [i32]),
    I64(&'a [i64]),
    U8(&'a [u8]),
    U16(&'a [u16]),
    U32(&'a [u32]),
    U64(&'a [u64]),
}

/// Evaluates `$body` with `$slice` bound to the typed slice, so a kernel is written once.
macro_rules! with_slice {
    ($integers:expr, $slice:ident => $body:expr) => {
        match $integers {
            $crate::column::Integers::I8($slice) => $body,
            $crate::column::Integers::I16($slice) => $body,
            $crate::column::Integers::I32($slice) => $body,
            $crate::column::Integers::I64($slice) => $body,
            $crate::column::Integers::U8($slice) => $body,
            $crate::column::Integers::U16($slice) => $body,
            $crate::column::Integers::U32($slice) => $body,
            $crate::column::Integers::U64($slice) => $body,
        }
    };
}
pub(crate) use with_slice;

impl Integers<'_> {
    pub fn get(self, row: usize) -> i128 {
        with_slice!(self, slice => slice[row].into())
    }
}

pub trait Integer: bytemuck::Pod + Ord + Default + Into<i128> + Send + Sync + 'static {
    const MIN: Self;
    const MAX: Self;
    type Unsigned: Copy + Ord + Default + Into<u64>;

    /// `self - base`, wrapping, so a value below `base` comes out large.
    fn above(self, base: Self) -> Self::Unsigned;
    /// The low bits of `value`.
    fn truncate(value: i128) -> Self;
    fn to_f64(self) -> f64;
    /// Sign-extended, so a negative value comes out larger than any length.
    fn to_word(self) -> u64;
}

macro_rules! integer {
    ($($type:ty => $unsigned:ty),*) => {$(
        impl Integer for $type {
            const MIN: Self = <$type>::MIN;
            const MAX: Self = <$type>::MAX;
            type Unsigned = $unsigned;

            #[inline(always)]
            fn above(self, base: Self) -> $unsigned {
                self.wrapping_sub(base) as $unsigned
            }
            #[inline(always)]
            fn truncate(value: i128) -> Self {
                value as Self
            }
            #[inline(always)]
            fn to_f64(self) -> f64 {
                self as f64
            }
            #[inline(always)]
            fn to_word(self) -> u64 {
                self as u64
            }
        }
    )*};
}
integer!(i8 => u8, i16 => u16, i32 => u32, i64 => u64, u8 => u8, u16 => u16, u32 => u32, u64 => u64);
