//! How the lines of MLIR start, by which it is found in a log.

use logos::Logos;

use crate::source::surroundings::Start;

/// MLIR needs no header, and aliases stand above and below its module, so those count as headers too.
#[derive(Logos)]
#[logos(utf8 = false)]
#[logos(subpattern word = r"[A-Za-z_][A-Za-z0-9_$]*")]
#[logos(subpattern end = r"[ \t\r]*\n")]
enum Line {
    #[regex(r"(builtin\.)?module +(@[^ \n]+ +)?(\{|attributes )", priority = 40)]
    #[regex(r"(func\.)?func +((public|private|nested) +)?@|sdy\.mesh @", priority = 41)]
    #[regex(r#"[#!](?&word) = |"(builtin\.module|func\.func)"\(|\{-#"#, priority = 42)]
    Header,
    #[regex(r#"%[A-Za-z0-9_$:-]+ = |"(?&word)\.[a-z_.]+"\("#, priority = 30)]
    Operation,
    #[regex(
        r#"[%})"^]|#-\}|//|(?&word)\.(?&word)[ (\r\n]|(return|call|cond|do|reducer)[ (\r\n]"#,
        priority = 10
    )]
    Ambiguous,
}

pub fn start_of(text: &[u8]) -> Start {
    match Line::lexer(text).next() {
        Some(Ok(Line::Header)) => Start::Header,
        // Any operation may have a body.
        Some(Ok(Line::Operation)) => Start::Head,
        Some(Ok(Line::Ambiguous)) => Start::Ambiguous,
        _ => Start::Foreign,
    }
}
