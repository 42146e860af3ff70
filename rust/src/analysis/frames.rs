//! Which frame of a Python stack is the user's line: the innermost that is not a library's.
//!
//! In the stack `flax/nnx/nn/linear.py:422`, `model.py:18`, `train.py:40`, that is `model.py:18`. A stack that
//! is all libraries has the innermost frame outside the frameworks, since the user's model may be installed too.

use memchr::memmem;

use crate::ir::metadata::StackFrames;

/// The folders of frameworks, which are often checked out and not installed. Each names a folder inside the
/// package, so that a user's `~/flax/train.py` is not taken for one.
const FRAMEWORKS: &[&str] = &[
    "/aqt/jax/",
    "/chex/_src/",
    "/diffrax/_",
    "/einops/einops.py",
    "/einops/_",
    "/equinox/_",
    "/equinox/internal/",
    "/equinox/nn/",
    "/flax/core/",
    "/flax/linen/",
    "/flax/nnx/",
    "/flax/training/",
    "/haiku/_src/",
    "/jax/_src/",
    "/jax/example_libraries/",
    "/jax/experimental/",
    "/jaxtyping/_",
    "/keras/src/",
    "/lineax/_",
    "/optax/_src/",
    "/optax/contrib/",
    "/optax/losses/",
    "/optax/schedules/",
    "/optax/transforms/",
    "/optax/tree_utils/",
    "/optimistix/_",
    "/praxis/layers/",
    "/qwix/_src/",
    "/tensorflow/python/",
    "/tokamax/_src/",
    "/torch/nn/",
    "/torch/optim/",
    "/torch_xla/core/",
    "/torchax/ops/",
    "/transformer_engine/jax/",
];

/// Where packages are installed, and Python's own modules.
const INSTALLED: &[&str] =
    &["/site-packages/", "/dist-packages/", "/lib/python3", "/lib64/python3", "/<frozen "];

/// Whose a file is. The user's line is in the first of these that the stack has.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Owner {
    User,
    InstalledPackage,
    Framework,
}

fn owner(file: &[u8], libraries: &[String]) -> Owner {
    let mut path = [b"/", file, b"/"].concat();
    path.iter_mut().filter(|byte| **byte == b'\\').for_each(|byte| *byte = b'/');
    let has = |part: &str| memmem::find(&path, part.as_bytes()).is_some();
    let is_given = |library: &String| has(&format!("/{}/", library.replace('\\', "/").trim_matches('/')));
    // The script that pip writes for a package's command.
    let is_launcher = path.rsplit(|&byte| byte == b'/').nth(2) == Some(b"bin") && !file.ends_with(b".py");
    if FRAMEWORKS.iter().copied().any(has) || libraries.iter().any(is_given) {
        Owner::Framework
    } else if is_launcher || INSTALLED.iter().copied().any(has) {
        Owner::InstalledPackage
    } else {
        Owner::User
    }
}

/// The frame that stands for a stack.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct UsersFrame {
    pub id: i32,
    /// How many frames of libraries lie inside it.
    pub depth: usize,
    owner: Owner,
}

/// By the id of a stack's innermost frame, less one.
pub struct UsersFrames(Vec<Option<UsersFrame>>);

impl UsersFrames {
    pub fn new(tables: &StackFrames, text: &[u8], libraries: &[String]) -> Self {
        let owners: Vec<_> =
            tables.file_names.iter().map(|file| owner(&file.decode(text), libraries)).collect();
        let mut chosen = Self(vec![None; tables.frames.len()]);
        let (mut is_visited, mut path) = (vec![false; tables.frames.len()], Vec::new());
        for innermost in 1..=tables.frames.len() as i32 {
            let mut id = innermost;
            while let Some(frame) = tables.frame(id) {
                if std::mem::replace(&mut is_visited[id as usize - 1], true) {
                    break;
                }
                let Some((location, ..)) = tables.resolve(frame) else { break };
                path.push(UsersFrame { id, depth: 0, owner: owners[location.file_name_id as usize - 1] });
                id = frame.parent_id;
            }
            let mut outer = chosen.of(id);
            while let Some(own) = path.pop() {
                outer = Some(match outer {
                    Some(outer) if outer.owner < own.owner => UsersFrame { depth: outer.depth + 1, ..outer },
                    _ => own,
                });
                chosen.0[own.id as usize - 1] = outer;
            }
        }
        chosen
    }

    pub fn of(&self, innermost: i32) -> Option<UsersFrame> {
        *self.0.get(usize::try_from(innermost).ok()?.checked_sub(1)?)?
    }
}

#[cfg(test)]
mod tests {
    use super::{Owner, owner};

    #[test]
    fn a_file_is_known_by_whole_folders_of_its_path() {
        let libraries = ["our/layers/".to_owned(), "common.py".to_owned()];
        for (file, expected) in [
            ("model.py", Owner::User),
            ("/home/me/flax/train.py", Owner::User),
            ("/home/me/bin/train.py", Owner::User),
            ("/src/your/layers/mlp.py", Owner::User),
            ("/src/uncommon.py", Owner::User),
            ("/venv/bin/train", Owner::InstalledPackage),
            ("site-packages/maxtext/layers.py", Owner::InstalledPackage),
            (r"C:\venv\Lib\site-packages\mine\a.py", Owner::InstalledPackage),
            ("<frozen runpy>", Owner::InstalledPackage),
            ("/opt/flax/flax/linen/linear.py", Owner::Framework),
            ("/src/our/layers/mlp.py", Owner::Framework),
            ("common.py", Owner::Framework),
        ] {
            assert_eq!(owner(file.as_bytes(), &libraries), expected, "{file}");
        }
    }
}
