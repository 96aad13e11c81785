//! Decodes and checks IDs independently of the extension's code.

const DEFAULT_EPOCH_UNIX_MS: i64 = 1_636_560_000_000;

/// Returns the timestamp of an ID in the default layout.
pub fn decode_unix_ms(id: i64) -> i64 {
    (id >> 22) + DEFAULT_EPOCH_UNIX_MS
}

/// Returns the worker id of an ID in the default layout.
pub fn decode_worker_id(id: i64) -> i64 {
    (id >> 12) & 31
}

/// Returns the first adjacent pair that is not strictly increasing.
pub(crate) fn find_order_violation(ids: &[i64]) -> Option<[i64; 2]> {
    ids.array_windows()
        .copied()
        .find(|[earlier, later]| earlier >= later)
}

#[track_caller]
pub fn assert_increasing(ids: &[i64]) {
    if let Some([earlier, later]) = find_order_violation(ids) {
        panic!("IDs are not strictly increasing: {later} follows {earlier}");
    }
}

/// Asserts that every ID in `earlier_ids` is less than every ID in `later_ids`.
#[track_caller]
pub fn assert_precedes(earlier_ids: &[i64], later_ids: &[i64]) {
    let earlier_max = earlier_ids.iter().max().expect("earlier_ids is empty");
    let later_min = later_ids.iter().min().expect("later_ids is empty");
    assert_increasing(&[*earlier_max, *later_min]);
}

pub fn count_duplicates(mut ids: Vec<i64>) -> usize {
    // The input consists of sorted runs, which the stable sort merges instead of sorting again.
    ids.sort();
    ids.array_windows()
        .filter(|[left, right]| left == right)
        .count()
}

/// Asserts that no list is empty and that no ID occurs twice.
#[track_caller]
pub fn assert_unique(id_lists: impl IntoIterator<Item = Vec<i64>>) {
    let id_lists: Vec<Vec<i64>> = id_lists.into_iter().collect();
    for (index, ids) in id_lists.iter().enumerate() {
        assert!(!ids.is_empty(), "ID list {index} is empty");
    }
    assert_eq!(count_duplicates(id_lists.concat()), 0, "duplicate count");
}
