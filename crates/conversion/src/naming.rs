//! The naming conventions by which a column or a variable refers to a table.

/// Splits `deleted_by_id`, `deletedByID` or `user2Id` into lowercase words, without digits.
pub fn split_words(name: &str) -> Vec<String> {
    let mut words = vec![String::new()];
    let mut is_after_lowercase = false;
    for character in name.chars() {
        if !character.is_alphabetic() || (character.is_uppercase() && is_after_lowercase) {
            words.push(String::new());
        }
        if let Some(word) = words.last_mut().filter(|_| character.is_alphabetic()) {
            word.extend(character.to_lowercase());
        }
        is_after_lowercase = character.is_lowercase();
    }
    words.retain(|word| !word.is_empty());
    words
}

/// Returns a form that is equal for the singular and the plural of an English name.
pub fn normalize_words(words: &[String]) -> String {
    let name = words
        .concat()
        .replace("people", "person")
        .replace("children", "child");
    let stem = name.trim_end_matches(['s', 'e']);
    stem.strip_suffix('y')
        .map_or_else(|| stem.to_owned(), |stem| format!("{stem}i"))
}

/// Returns the words that describe the referenced row, if the name is marked as a reference:
/// `user_id`, `user_ids`, `id_user`, `user_fk` or `created_by`.
pub fn find_reference_stem(name: &str) -> Option<Vec<String>> {
    let is_marker = |word: &String| matches!(word.as_str(), "id" | "ids" | "fk");
    match split_words(name).as_slice() {
        [_] => None,
        [stem @ .., last] if is_marker(last) => Some(stem.to_vec()),
        [first, stem @ ..] if is_marker(first) => Some(stem.to_vec()),
        words @ [.., last] if last == "by" => Some(words.to_vec()),
        _ => None,
    }
}

/// Returns `user` for `userid`. Since `paid` has that form too, it counts only if a table matches.
pub fn find_unseparated_stem(name: &str) -> Option<Vec<String>> {
    let mut words = split_words(name);
    let last = words.pop()?;
    let stem = last
        .strip_suffix("id")
        .or_else(|| last.strip_suffix("ids"))?;
    words.push(stem.to_owned());
    (!stem.is_empty()).then_some(words)
}

/// Returns the normalized table names that `stem` may mean, the longest first.
pub fn list_table_names(stem: &[String]) -> impl Iterator<Item = String> {
    (0..stem.len()).map(|start| normalize_words(&stem[start..]))
}
