//! Reading past errors fails exactly where plain reading does, and whatever it leaves can be verified.

#![no_main]

use std::sync::Arc;

use hlofast::source::Source;
use hlofast::text::document::Document;
use hlofast::text::parser::{self, Options};
use hlofast::verify;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut source = Source::new(bytes.to_vec());
    let _ =
        source.read(hlofast::text::line_starts::start_of, |text| parser::parse_all(text, Options::default()));
    let source = Arc::new(source);
    let (modules, errors) = parser::parse_past_errors(source.bytes(), Options::default());
    match parser::parse_all(source.bytes(), Options::default()) {
        Ok(plain) => assert!(errors.is_empty() && plain.len() == modules.len()),
        Err(_) => assert!(!errors.is_empty()),
    }
    let mut placer = source.placer();
    for error in &errors {
        placer.place(error.offset());
    }
    for parsed in modules {
        let document = Document::new(source.clone(), parsed.module);
        for mixed_precision in [true, false] {
            for finding in verify::verify(&document, verify::Options { mixed_precision }) {
                placer.place(finding.diagnostic.offset());
            }
        }
    }
});
