//! Checks the shape of delimited text, which fast CSV parsers do not: asked for some columns, they
//! pad a short row and cut a long one without a word.
//!
//! Each 64 bytes become bit masks of their quotes, separators and line ends. A running XOR of the
//! quotes marks the bytes inside quoted fields.

use fearless_simd::prelude::*;
use fearless_simd::u8x64;

use crate::machine::cpu::vectorized;

/// The number of lines in `text` if it is regular: it ends a line, every record has `fields`
/// fields and something in them, and quotes only enclose whole fields.
pub fn regular_lines(text: &[u8], separator: u8, fields: u32) -> Option<usize> {
    let (words, rest) = text.as_chunks::<64>();
    let mut last = [b' '; 64];
    last[..rest.len()].copy_from_slice(rest);
    // The bits that each mask carries into the next word.
    let (mut quoted, mut boundary_before, mut closed_before, mut return_before) = (0_u64, 1, 0, 0);
    let (mut lines, mut separators, mut filled) = (0, 0, false);
    vectorized!(simd => {
        for word in words.iter().chain([&last]) {
            let bytes = u8x64::load_array_ref(simd, word);
            let (quotes, feeds) = (bytes.simd_eq(b'"').to_bitmask(), bytes.simd_eq(b'\n').to_bitmask());
            let inside = [1, 2, 4, 8, 16, 32].iter().fold(quotes, |bits, shift| bits ^ bits << shift) ^ quoted;
            let (mut marks, returns) = (bytes.simd_eq(separator).to_bitmask() & !inside, bytes.simd_eq(b'\r').to_bitmask());
            let (mut ends, closing) = (feeds & !inside, quotes & !inside);
            let after_closing = closing << 1 | closed_before;
            let stray_opening = quotes & inside & !((marks | ends) << 1 | boundary_before | after_closing);
            let stray_closing = after_closing & !(marks | ends | returns | quotes);
            if stray_opening | stray_closing | (returns << 1 | return_before) & !feeds != 0 {
                return None;
            }
            (quoted, boundary_before) = ((inside as i64 >> 63) as u64, (marks | ends) >> 63);
            (closed_before, return_before) = (closing >> 63, returns >> 63);

            lines += feeds.count_ones() as usize;
            let mut content = bytes.simd_gt(b' ').to_bitmask() & !(marks | quotes);
            while ends != 0 {
                let record = ends ^ (ends - 1);
                if separators + (marks & record).count_ones() + 1 != fields || !(filled || content & record != 0) {
                    return None;
                }
                (separators, filled) = (0, false);
                (ends, marks, content) = (ends & !record, marks & !record, content & !record);
            }
            (separators, filled) = (separators + marks.count_ones(), filled || content != 0);
        }
        (quoted == 0 && text.ends_with(b"\n")).then_some(lines)
    })
}
