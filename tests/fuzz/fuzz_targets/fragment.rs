//! Any bytes give an error, or a fragment that prints and that every analysis takes.

#![no_main]

use std::sync::Arc;

use hlofast::analysis::costs::shares::Label;
use hlofast::analysis::costs::{Costs, Measure};
use hlofast::analysis::matching::changes;
use hlofast::analysis::{Caches, Model, collectives, tensors};
use hlofast::source::Source;
use hlofast::text::document::Document;
use hlofast::text::parser::{self, Options};
use hlofast::text::{line_starts, printer};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut source = Source::new(bytes.to_vec());
    let parsed = source.read(line_starts::start_of, |text| parser::parse_fragment(text, Options::default()));
    let Ok(parsed) = parsed else { return };
    let (document, caches) = (Document::new(Arc::new(source), parsed.module), Caches::default());
    let model = Model::new(&document, &caches);
    let _ = document.printer(printer::Options::default()).print_module();
    document.fingerprints().expect("a fingerprint has no limit");
    for id in document.module.instruction_ids() {
        let _ = document.printer(printer::Options::default()).print_instruction(id);
        assert!(document.module[id].text.end as usize <= document.text().len());
        model.origins().source(&document, id);
    }
    for measure in [Measure::Flops, Measure::BytesAccessed] {
        let _ = Costs::new(model, measure, true).and_then(|costs| costs.shares(Label::OpName));
    }
    let _ = (tensors::largest(model, None), collectives::find(model, None, &[]));
    changes::between(model, model);
});
