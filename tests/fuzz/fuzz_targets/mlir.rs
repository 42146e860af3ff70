//! MLIR text: what parses can be read in full, is the same uncached, and prints to text that parses.

#![no_main]

use hlofast::formats::mlir::attribute::Attribute;
use hlofast::formats::mlir::ir::Program;
use hlofast::formats::mlir::{self, location, printer};
use hlofast::source::Source;
use libfuzzer_sys::fuzz_target;

fn printed(program: &Program, text: &[u8], custom_reduce: bool) -> Vec<u8> {
    printer::print(program, text, program.module(), custom_reduce)
}

fn read_literals(attribute: &Attribute) {
    match attribute {
        Attribute::List(items) => items.iter().for_each(read_literals),
        Attribute::Dictionary(entries) => entries.iter().for_each(|(_, value)| read_literals(value)),
        Attribute::Elements(elements) => {
            elements.scalars().expect("a literal that parsed has values");
            assert!(elements.to_hlo().is_ok() || elements.count() == 0);
        }
        _ => {}
    }
}

fuzz_target!(|data: &[u8]| {
    let mut source = Source::new(data.to_vec());
    let parsed = source.read(mlir::line_starts::start_of, |text| {
        let (cached, uncached) = (mlir::parse(text), mlir::parse_with(text, false));
        let [with, without] =
            [&cached, &uncached].map(|result| result.as_ref().ok().map(|one| printed(one, text, false)));
        assert_eq!(with, without);
        cached
    });
    let (program, text) = match parsed {
        Ok(program) => (program, source.bytes()),
        Err(error) => return drop(source.place(error.offset())),
    };
    for entry in &program.entries {
        read_literals(&program.attribute(text, entry.value).expect("an attribute that parsed has a value"));
    }
    for located in program.operations.iter().filter_map(|operation| operation.location) {
        location::names(&program.locations, text, located.id);
        location::frames(&program.locations, text, located.id, usize::MAX);
    }
    printed(&program, text, true);
    let generic = printed(&program, text, false);
    match mlir::parse(&generic) {
        Ok(again) => assert_eq!(again.operations.len(), program.operations.len()),
        // The generic form nests a little deeper than custom syntax.
        Err(error) => assert!(error.message().contains("more than"), "{}", error.message()),
    }
});
