//! Any bytes give an error or a usable module, the same with and without skimming and its second thread.

#![no_main]

use std::sync::Arc;

use hlofast::source::Source;
use hlofast::text::document::Document;
use hlofast::text::parser::{self, Options};
use hlofast::text::printer;

fn printed(document: &Document, options: printer::Options) -> Option<Vec<u8>> {
    document.printer(options).print_module().ok()
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut source = Source::new(bytes.to_vec());
    let _ =
        source.read(hlofast::text::line_starts::start_of, |text| parser::parse_all(text, Options::default()));
    let source = Arc::new(source);
    let read = |memoize, has_helper| {
        let parsed = parser::parse(source.bytes(), Options { strict: false, memoize, has_helper });
        parsed.map(|parsed| Document::new(source.clone(), parsed.module))
    };
    // A thread costs more than a small parse does, so half of the inputs go without.
    let has_helper = bytes.len().is_multiple_of(2);
    let (document, plain) = match (read(true, has_helper), read(false, false)) {
        (Ok(document), Ok(plain)) => (document, plain),
        (Err(error), Err(other)) => {
            assert_eq!(error, other);
            source.place(error.offset());
            let _ = parser::parse_all(source.bytes(), Options::default());
            return;
        }
        (Ok(_), Err(error)) | (Err(error), Ok(_)) => {
            // A limit is spent only on what the memo has not seen.
            return assert!(error.message().contains("limit"), "the memo changed the outcome: {error:?}");
        }
    };
    let whole = printer::Options { print_large_constants: true, ..Default::default() };
    assert_eq!(printed(&document, whole), printed(&plain, whole));
    let sugared = printer::Options { compact_gte: true, print_only_essential_constants: true, ..whole };
    printed(&document, sugared);
    document.fingerprints().expect("a fingerprint has no limit");
    for id in document.module.instruction_ids() {
        document.users(id);
        document.stack(&document.metadata(id)).count();
        assert!(document.instruction_named(document.instruction_name(id), 0..u32::MAX).is_some());
    }
});
