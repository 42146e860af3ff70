//! How the lines of HLO start, by which it is found in a log.

use logos::Logos;

use crate::source::surroundings::Start;

#[derive(Logos)]
#[logos(utf8 = false)]
#[logos(subpattern name = r"%?[A-Za-z_][A-Za-z0-9_.-]*")]
#[logos(subpattern array = r"(pred|token|opaque|[a-z]+[0-9][a-z0-9]*)\[")]
#[logos(subpattern end = r"[ \t\r]*\n")]
enum Line {
    #[regex(r"HloModule[ \t]+(?&name)(,?(?&end)|, *[a-z_]+=| +ENTRY )", priority = 40)]
    Header,
    #[regex(r"ENTRY +(?&name) *[({]|(?&name) *(\((?&name): *\(*(?&array)|\(\) *->)", priority = 31)]
    Head,
    #[regex(r"(?&name) *\{((?&end)| *ROOT | *(?&name) =)", priority = 30)]
    BareHead,
    #[regex(r"(ROOT +)?(?&name) *= *\(*((?&array)|\(\))", priority = 20)]
    #[regex(r"(?&array)[0-9,<=?]*\](\{[0-9A-Z,:()*#]*\})? [a-z][a-z0-9-]*\(", priority = 21)]
    Instruction,
    #[regex(r"[%},]|ROOT |ENTRY |HloModule |\{(?&end)|/[/*]|[\[(<]?(\.\.\.|\u{2026})", priority = 10)]
    #[regex(
        r#"(FileNames|FunctionNames|FileLocations|StackFrames)(?&end)|[0-9]+ ("|\{[a-z_]+=)"#,
        priority = 11
    )]
    #[regex(r"(?&name)(=\{| = *[a-z-]+\(| +(?&array))", priority = 12)]
    Ambiguous,
}

pub fn start_of(text: &[u8]) -> Start {
    match Line::lexer(text).next() {
        Some(Ok(Line::Header)) => Start::Header,
        Some(Ok(Line::Head)) => Start::Head,
        Some(Ok(Line::BareHead)) => Start::BareHead,
        Some(Ok(Line::Instruction)) => Start::Instruction,
        Some(Ok(Line::Ambiguous)) => Start::Ambiguous,
        _ => Start::Foreign,
    }
}
