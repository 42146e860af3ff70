//! Matches a list against one in which some entries stand for any number of items.

#[derive(Debug, Clone, PartialEq)]
pub enum Entry<T> {
    One(T),
    /// `...`
    AnyNumber,
}

/// Whether the entries fit the items `0..count`. `fits` is called at most `entries.len() * count` times:
/// after a mismatch only the latest `...` takes one more item, since it can take all that an earlier one could.
pub fn fit_list<T>(entries: &[Entry<T>], count: usize, mut fits: impl FnMut(&T, usize) -> bool) -> bool {
    let (mut entry, mut item, mut retry) = (0, 0, None);
    while item < count {
        match entries.get(entry) {
            Some(Entry::AnyNumber) => {
                entry += 1;
                retry = Some((entry, item));
            }
            Some(Entry::One(one)) if fits(one, item) => (entry, item) = (entry + 1, item + 1),
            _ => {
                let Some((after, taken)) = retry else { return false };
                (entry, item) = (after, taken + 1);
                retry = Some((entry, item));
            }
        }
    }
    entries[entry..].iter().all(|rest| matches!(rest, Entry::AnyNumber))
}

/// `*` stands for any text.
pub fn fit_text(glob: &[u8], text: &[u8]) -> bool {
    let mut pieces = glob.split(|&byte| byte == b'*');
    let Some(mut rest) = text.strip_prefix(pieces.next().unwrap_or_default()) else { return false };
    let Some(last) = pieces.next_back() else { return rest.is_empty() };
    for piece in pieces {
        let Some(at) = memchr::memmem::find(rest, piece) else { return false };
        rest = &rest[at + piece.len()..];
    }
    rest.ends_with(last)
}
