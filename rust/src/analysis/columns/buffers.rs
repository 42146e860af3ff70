//! Columns as Arrow lays them out, and those of several modules joined into one.

use hashbrown::HashMap;

/// Stands for a number that is not known or does not fit, and for no word.
pub const ABSENT: i32 = -1;

/// It has only the buffers that its type needs. Workers send it to each other as a message.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Column {
    /// In a column of lists, row `i` has the numbers or strings `lists[i]..lists[i + 1]`.
    #[prost(sfixed64, repeated, tag = 1)]
    pub lists: Vec<i64>,
    #[prost(sfixed64, repeated, tag = 2)]
    pub numbers: Vec<i64>,
    /// In a column of words, which are strings that repeat, each row's place among the strings.
    #[prost(sfixed32, repeated, tag = 3)]
    pub codes: Vec<i32>,
    /// String `i` is `text[offsets[i]..offsets[i + 1]]`, in UTF-8.
    #[prost(sfixed64, repeated, tag = 4)]
    pub offsets: Vec<i64>,
    #[prost(bytes = "vec", tag = 5)]
    pub text: Vec<u8>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Table {
    #[prost(message, repeated, tag = 1)]
    pub columns: Vec<Column>,
}

/// Puts offsets that count from 0 after those that are there.
fn append_offsets(all: &mut Vec<i64>, more: &[i64]) {
    let end = all.pop().unwrap_or(0);
    all.extend(more.iter().map(|offset| end + offset));
}

impl Column {
    /// With no string yet.
    pub fn of_strings() -> Self {
        Self { offsets: vec![0], ..Self::default() }
    }

    /// Ends the string that has been written to `text`, and gives its place.
    #[inline]
    pub fn end_string(&mut self) -> i32 {
        self.offsets.push(self.text.len() as i64);
        self.offsets.len() as i32 - 2
    }

    fn strings(&self) -> impl Iterator<Item = &[u8]> {
        self.offsets.windows(2).map(|ends| &self.text[ends[0] as usize..ends[1] as usize])
    }

    pub fn byte_size(&self) -> usize {
        8 * (self.lists.len() + self.numbers.len() + self.offsets.len())
            + 4 * self.codes.len()
            + self.text.len()
    }

    /// The rows of one after those of another. Each word is then there once, as Parquet needs, and an empty one
    /// is absent.
    pub fn joined(parts: &[&Self]) -> Self {
        let room = |length: fn(&Self) -> usize| parts.iter().copied().map(length).sum();
        let mut all = Self {
            lists: Vec::with_capacity(room(|part| part.lists.len())),
            numbers: Vec::with_capacity(room(|part| part.numbers.len())),
            codes: Vec::with_capacity(room(|part| part.codes.len())),
            offsets: Vec::with_capacity(room(|part| part.offsets.len())),
            text: Vec::with_capacity(room(|part| part.text.len())),
        };
        let mut known: HashMap<_, _> = HashMap::from([(&b""[..], ABSENT)]);
        for part in parts {
            append_offsets(&mut all.lists, &part.lists);
            all.numbers.extend_from_slice(&part.numbers);
            if part.codes.is_empty() {
                append_offsets(&mut all.offsets, &part.offsets);
                all.text.extend_from_slice(&part.text);
                continue;
            }
            all.offsets.resize(all.offsets.len().max(1), 0);
            let mut codes = Vec::new();
            for word in part.strings() {
                codes.push(*known.entry(word).or_insert_with(|| {
                    all.text.extend_from_slice(word);
                    all.end_string()
                }));
            }
            all.codes.extend(part.codes.iter().map(|&code| codes[code as usize]));
        }
        all
    }

    /// A bit for each number or code, which is set unless it is absent. Empty if none is absent.
    pub fn validity(&self) -> Vec<u8> {
        fn bits<T: Copy + PartialEq>(values: &[T], absent: T) -> Vec<u8> {
            if !values.contains(&absent) {
                return Vec::new();
            }
            let byte =
                |eight: &[T]| eight.iter().rfold(0, |byte, &value| byte << 1 | u8::from(value != absent));
            let (whole, rest) = values.as_chunks::<8>();
            whole.iter().map(|eight| byte(eight)).chain([byte(rest)]).collect()
        }
        if self.codes.is_empty() { bits(&self.numbers, ABSENT.into()) } else { bits(&self.codes, ABSENT) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(strings: &[&str], codes: &[i32]) -> Column {
        let mut column = Column { codes: codes.to_vec(), ..Column::of_strings() };
        for string in strings {
            column.text.extend_from_slice(string.as_bytes());
            column.end_string();
        }
        column
    }

    #[test]
    fn joined_words_are_each_there_once_and_an_empty_one_is_absent() {
        let all = Column::joined(&[&words(&["add", ""], &[0, 1, 0]), &words(&["dot", "add"], &[1, 0])]);
        assert_eq!(all, words(&["add", "dot"], &[0, ABSENT, 0, 0, 1]));
        assert_eq!(all.validity(), [0b11101]);
    }

    #[test]
    fn joined_lists_go_on_counting() {
        let lists = |ends: &[i64], strings| Column { lists: ends.to_vec(), ..words(strings, &[]) };
        let parts = [&lists(&[0, 0, 2], &["a", "bc"]), &lists(&[0, 0], &[]), &lists(&[0, 1], &["a"])];
        assert_eq!(Column::joined(&parts), lists(&[0, 0, 2, 2, 3], &["a", "bc", "a"]));
    }
}
