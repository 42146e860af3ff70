//! Any bytes give an error that is placed within them, or a pattern that finds the same as its choice with itself.

#![no_main]

use std::sync::{Arc, LazyLock};

use hlofast::analysis::patterns::{Pattern, Reading, find};
use hlofast::analysis::{Caches, Model};
use hlofast::source::Source;
use hlofast::text::document::Document;
use hlofast::text::parser::{self, Options};

static SEARCHED: LazyLock<(Document, Caches)> = LazyLock::new(|| {
    let text = include_bytes!("../../analysis/spellings.hlo");
    let parsed = parser::parse(text, Options::default()).expect("the module parses");
    (Document::new(Arc::new(Source::new(text)), parsed.module), Caches::default())
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let pattern = match Pattern::parse(bytes) {
        Ok(pattern) => pattern,
        Err(error) => return assert!(error.span().is_some() && error.offset() <= bytes.len()),
    };
    let twice = Pattern::parse(&[bytes, b" | ", bytes].concat()).expect("a choice of patterns parses");
    let model = Model::new(&SEARCHED.0, &SEARCHED.1);
    for reading in [Reading::Logical, Reading::Exact] {
        assert_eq!(find(model, &pattern, reading), find(model, &twice, reading));
    }
});
