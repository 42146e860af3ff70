//! Where the lines of the user's program went. An edit shifts all those below it, and they are known again
//! by the primitives that they use.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use hashbrown::HashMap;

use super::longest_ascending;
use crate::analysis::Model;
use crate::analysis::backends::jax;
use crate::analysis::origins::written_op_name;
use crate::source::diagnostic::Result;

/// How often the stretches between matched lines are searched again. Each round is one pass over the lines.
const MAX_ROUNDS: u32 = 8;

/// By line, the numbers of the primitives that it uses.
type Lines = BTreeMap<i32, BTreeSet<usize>>;

pub struct MovedLine<'d> {
    pub file: Cow<'d, [u8]>,
    pub before: i32,
    pub after: i32,
}

pub fn moved<'d>(before: Model<'d>, after: Model<'d>) -> Result<Vec<MovedLine<'d>>> {
    let mut files: BTreeMap<Cow<'d, [u8]>, [Lines; 2]> = BTreeMap::new();
    let mut primitives: HashMap<Vec<u8>, usize> = HashMap::new();
    for (side, model) in [before, after].into_iter().enumerate() {
        for id in model.calls()?.running().flat_map(|(computation, _)| model.module.body(computation)) {
            let Some((file, line)) = model.origins().users_line(model.document, id) else { continue };
            let (op_name, next) = (written_op_name(model.document, id), primitives.len());
            let primitive = *primitives.entry_ref(jax::primitive(&op_name)).or_insert(next);
            files.entry(file).or_default()[side].entry(line).or_default().insert(primitive);
        }
    }
    let mut found = Vec::new();
    for (file, [old, new]) in files.iter().filter(|(_, [old, new])| !are_in_place(old, new)) {
        let numbers = [old, new].map(|lines| lines.keys().copied().collect::<Vec<_>>());
        let mut contents = HashMap::new();
        let [old, new] = [old, new].map(|lines| {
            let number = |work| {
                let next = contents.len();
                *contents.entry(work).or_insert(next)
            };
            lines.values().map(number).collect::<Vec<_>>()
        });
        let lines = align(&old, &new).into_iter().map(|(i, j)| (numbers[0][i], numbers[1][j]));
        let shifted = lines.filter(|(before, after)| before != after);
        found.extend(shifted.map(|(before, after)| MovedLine { file: file.clone(), before, after }));
    }
    Ok(found)
}

/// Fusion leaves other operations on a line from one compilation to the next, so a likeness is enough.
fn are_in_place(old: &Lines, new: &Lines) -> bool {
    let is_within = |some: &Lines, all: &Lines| some.keys().all(|line| all.contains_key(line));
    let are_alike = old.iter().all(|(line, work)| new.get(line).is_none_or(|now| !work.is_disjoint(now)));
    are_alike && (is_within(old, new) || is_within(new, old))
}

/// Pairs the positions of two sequences, as patience diff does, in near-linear time.
///
/// Equal ends are paired first. Then the items that occur equally often on both sides are paired in turn, and
/// the longest run of them that is in order splits the rest. A stretch with none is paired if its sides are
/// equally long. So `a a b a` against `x a a b y a` gives (0,1), (1,2), (2,3) and (3,5).
fn align(old: &[usize], new: &[usize]) -> Vec<(usize, usize)> {
    let (mut pairs, mut pending) = (Vec::new(), vec![(0..old.len(), 0..new.len(), 0)]);
    while let Some((mut ours, mut theirs, round)) = pending.pop() {
        while !ours.is_empty() && !theirs.is_empty() && old[ours.start] == new[theirs.start] {
            pairs.extend(ours.next().zip(theirs.next()));
        }
        while !ours.is_empty() && !theirs.is_empty() && old[ours.end - 1] == new[theirs.end - 1] {
            pairs.extend(ours.next_back().zip(theirs.next_back()));
        }
        let mut places: HashMap<usize, [Vec<usize>; 2]> = HashMap::new();
        ours.clone().for_each(|at| places.entry(old[at]).or_default()[0].push(at));
        theirs.clone().for_each(|at| places.entry(new[at]).or_default()[1].push(at));
        let balanced = places.into_values().filter(|[a, b]| a.len() == b.len() && round < MAX_ROUNDS);
        let mut anchors: Vec<_> = balanced.flat_map(|[a, b]| a.into_iter().zip(b)).collect();
        anchors.sort_unstable();
        if anchors.is_empty() {
            if ours.len() == theirs.len() {
                pairs.extend(ours.zip(theirs));
            }
            continue;
        }
        let is_kept = longest_ascending(anchors.iter().map(|anchor| anchor.1));
        for ((i, j), _) in anchors.into_iter().zip(is_kept).filter(|each| each.1) {
            pending.push((ours.start..i, theirs.start..j, round + 1));
            pairs.push((i, j));
            (ours.start, theirs.start) = (i + 1, j + 1);
        }
        pending.push((ours, theirs, round + 1));
    }
    pairs.sort_unstable();
    pairs
}

#[cfg(test)]
mod tests {
    use super::align;

    #[test]
    fn alike_lines_are_paired_around_those_that_were_inserted() {
        assert_eq!(align(&[1, 1, 2, 1], &[8, 1, 1, 2, 9, 1]), [(0, 1), (1, 2), (2, 3), (3, 5)]);
        let old = vec![1; 100_000];
        let new = [&[7], &old[..50_000], &[8], &old[50_000..], &[9]].concat();
        let expected = (0..100_000).map(|at| (at, at + 1 + usize::from(at >= 50_000)));
        assert!(align(&old, &new).into_iter().eq(expected));
    }

    #[test]
    fn changed_lines_are_paired_only_one_for_one() {
        assert_eq!(align(&[1, 2, 3], &[1, 7, 3]), [(0, 0), (1, 1), (2, 2)]);
        assert_eq!(align(&[1, 2, 3], &[1, 7, 8, 3]), [(0, 0), (2, 3)]);
    }
}
