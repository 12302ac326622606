//! Every kernel path against a naive count: each CPU level, few and many cells, every block tail,
//! and either side of the cut-off for threads.

use std::collections::BTreeMap;
use std::sync::Mutex;

use fins_rs::column::{Bools, Chunk, Column, Integers, Nulls, Values};
use fins_rs::count::{Cut, Flags, Missing, Selection, Source, Ties, ranking};
use fins_rs::delimited::regular_lines;
use fins_rs::encode::Label;
use fins_rs::error::Error;
use fins_rs::machine::{BLOCK, cpu, threads};
use fins_rs::tally::{ALL, CONDITIONED, FIRST_BIN, Layout, QUALIFIED};

/// The level and the cap are global, so tests that set them take turns.
fn on_every_machine(test: impl Fn()) {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock();
    for (steps, cap) in [(0, 2), (1, 1), (2, 3), (3, 2)] {
        cpu::step_down(steps);
        threads::set_cap(cap);
        test();
    }
}

fn bytes<'a>(name: &'a str, flags: &'a [u8]) -> Column<'a> {
    Column::new(name, Chunk::new(Values::Bools(Bools::Bytes(flags)), flags.len(), None))
}

fn packed(flags: impl Iterator<Item = bool>, offset: usize) -> Vec<u8> {
    let mut bits = vec![0; offset / 8 + 1];
    for (index, flag) in (offset..).zip(flags) {
        bits.resize(index / 8 + 1, 0);
        bits[index / 8] |= u8::from(flag) << (index % 8);
    }
    bits
}

fn check_scan(rows: usize, label: impl Fn(usize) -> i32, bins: usize, nulls: bool) {
    let mut random = fastrand::Rng::with_seed(rows as u64);
    let labels: Vec<i32> = (0..rows).map(label).collect();
    let [selected, condition, valid] = [(); 3].map(|()| (0..rows).map(|_| random.u8(0..3) * 100).collect::<Vec<_>>());
    let scores: Vec<f64> = (0..rows).map(|_| f64::from(random.u8(0..=200))).collect();
    let edges: Vec<f64> = (0..=bins).map(|edge| (200 * edge / bins.max(1)) as f64).filter(|_| bins > 0).collect();
    let layout = Layout::new(bins > 0, bins > 0, (bins > 0).then_some(120.0), edges.clone(), false).unwrap();

    let mut expected = BTreeMap::new();
    for row in 0..rows {
        let label = (nulls && valid[row] == 0, if nulls && valid[row] == 0 { 0 } else { labels[row] });
        let sides = expected.entry(label).or_insert_with(|| vec![(vec![0_u64; layout.width()], 0.0); 2]);
        for (counts, sum) in sides.iter_mut().take(1 + usize::from(selected[row] != 0)) {
            counts[ALL] += 1;
            if bins > 0 {
                counts[CONDITIONED] += u64::from(condition[row] != 0);
                counts[QUALIFIED] += u64::from(scores[row] >= 120.0);
                counts[FIRST_BIN + edges[1..].iter().position(|&edge| scores[row] <= edge).unwrap()] += 1;
                *sum += scores[row];
            }
        }
    }

    let validity = packed(valid.iter().map(|&valid| valid != 0), rows % 11);
    let nulls = nulls.then_some(Nulls::Valid(Bools::Bits(&validity, rows % 11)));
    let groups = [Column::new("groups", Chunk::new(Values::Integers(Integers::I32(&labels)), rows, nulls))];
    let (scores, selected) = (Column::of_floats("scores", &scores), bytes("selected", &selected));
    let (condition, mut source) = (bytes("condition", &condition), Source::plain(&groups, Missing::Exclude));
    if bins > 0 {
        let condition = Some(Flags { column: &condition, wanted: None });
        source = Source { scores: Some(&scores), condition, layout: &layout, ..source };
    }
    let tally = source.tally(Selection::Flags(Flags { column: &selected, wanted: None })).unwrap();
    let (population, subset) = (&tally.population, tally.subset().unwrap());
    assert_eq!(population.groups.rows(), expected.len());
    for (row, ((missing, label), sides)) in expected.into_iter().enumerate() {
        assert_eq!(population.groups.label(0, row), (!missing).then_some(Label::Integer(label.into())));
        for (side, (counts, sum)) in [&population.counts, &subset].into_iter().zip(sides) {
            assert_eq!(
                (&side.counts[row * side.width..][..side.width], side.sum(row)),
                (&counts[..], sum),
                "{rows} rows"
            );
        }
    }
}

fn scattered(row: usize, groups: usize) -> i32 {
    ((row.wrapping_mul(0x9E37_79B9) >> 7) % groups) as i32
}

#[test]
fn every_tail_length() {
    on_every_machine(|| {
        for rows in (1..=330).chain([BLOCK, 4 * BLOCK].into_iter().flat_map(|block| block - 2..block + 3)) {
            check_scan(rows, |row| scattered(row, 5), 0, rows % 3 == 0);
            check_scan(rows, |row| scattered(row, 5), 4, rows % 2 == 0);
        }
    });
}

#[test]
fn few_and_many_cells_and_cuts() {
    on_every_machine(|| {
        for groups in [1, 2, 30, 31, 32, 33, 127, 128, 300, 5000] {
            for (bins, nulls) in [(0, false), (0, true), (1, false), (48, true), (60, false)] {
                check_scan(20_000, |row| scattered(row, groups), bins, nulls);
            }
        }
    });
}

#[test]
fn rows_that_keep_to_a_few_cells() {
    let patterns: [fn(usize) -> i32; 4] = [
        |row| row as i32 / 1500 + 120,
        |row| row as i32 / 700 * 3,
        |row| 100 + (row % 40) as i32 * i32::from(row % 293 < 200),
        // The rows that are probed agree, and one between them does not.
        |row| if row % BLOCK == 7 { scattered(row, 300) } else { 250 },
    ];
    on_every_machine(|| {
        for (label, bins) in patterns.into_iter().flat_map(|label| [(label, 0), (label, 1)]) {
            check_scan(20_000, label, bins, false);
        }
    });
}

#[test]
fn the_earliest_failure_is_reported_whichever_end_a_thread_starts_from() {
    on_every_machine(|| {
        for first in [0, 17, 62] {
            let task =
                |job: usize| if job < first || job % 5 == 4 { Ok(job) } else { Err(Error::EmptyPool.in_subset(job)) };
            assert_eq!(threads::map(0..64, usize::MAX, task), Err(Error::EmptyPool.in_subset(first)));
        }
    });
}

#[test]
fn labels_that_leave_the_window() {
    let patterns: [fn(usize) -> i32; 6] = [
        |row| if row == 12_345 { -1 } else { scattered(row, 4) },
        |row| if row == 12_345 { 200 } else { scattered(row, 4) },
        |row| if row == 12_345 { i32::MIN } else { i32::MAX - scattered(row, 4) },
        |row| [i32::MIN, i32::MAX, 0][row % 3],
        |row| 1_000_000 - row as i32 / 7,
        |row| scattered(row, 900) * 1_000_003,
    ];
    on_every_machine(|| {
        patterns
            .iter()
            .for_each(|&label| [false, true].into_iter().for_each(|nulls| check_scan(20_000, label, 0, nulls)))
    });
}

#[test]
fn either_side_of_the_cut_offs_for_pieces_and_threads() {
    on_every_machine(|| {
        for rows in [(1 << 16) - 1, 1 << 16, 119_000, 121_000, 599_000, 601_000, (1 << 20) + 1] {
            check_scan(rows, |row| scattered(row, 8), 0, false);
            check_scan(rows, |row| scattered(row, 8), 3, true);
        }
    });
}

#[test]
fn top_k_equals_a_stable_sort() {
    on_every_machine(|| {
        let mut random = fastrand::Rng::with_seed(1);
        for length in (1..150).chain([300, 1024, 1999, BLOCK, BLOCK + 1, 30_000]) {
            for (distinct, cycle) in [(3, 1), (40, 1), (u32::MAX, 1), (u32::MAX, 32), (1, length)] {
                // A cycle puts the evenly spaced sample out of step with the rest.
                let score = |row| f64::from(random.u32(0..distinct)) - 1.0 + (row % cycle) as f64 * 1e10;
                let scores: Vec<f64> = (0..length).map(score).collect();
                let mut order: Vec<usize> = (0..length).collect();
                order.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
                for k in [0, 1, 12, 13, 24, 25, length / 7, length / 2, length - 1, length].map(|k| k.min(length)) {
                    let mut flags = vec![0; length];
                    Cut::of_column(&Column::of_floats("scores", &scores), k, Ties::First)
                        .unwrap()
                        .mark(&scores, 0, &mut flags);
                    assert!(
                        order.iter().enumerate().all(|(rank, &row)| flags[row] == u8::from(rank < k)),
                        "{k} of {length}"
                    );
                    assert!(
                        ranking(&scores, k).unwrap()[..k]
                            .iter()
                            .zip(&order)
                            .all(|(&found, &row)| found as usize == row)
                    );
                }
            }
        }
    });
}

#[test]
fn only_regular_text_is_regular_at_any_offset() {
    let cases = [
        ("a,b\n", Some(1)),
        ("a,\r\n,b\r\n", Some(2)),
        ("\"a,\n\"\"\",\"b\"\r\n", Some(2)),
        ("a\n", None),
        ("a,b,c\nd\n", None),
        ("\n", None),
        (" ,\"\"\n", None),
        ("a,b", None),
        ("a\"b,c\"d,e\n", None),
        ("\"a\"b,c\n", None),
        ("a,\"b\n", None),
        ("a\rb,c\n", None),
    ];
    on_every_machine(|| {
        for padding in 1..140 {
            for (text, lines) in cases {
                let padded = format!("{},\n{text}", "x".repeat(padding));
                assert_eq!(regular_lines(padded.as_bytes(), b',', 2), lines.map(|lines| lines + 1), "{padded:?}");
            }
        }
    });
}
