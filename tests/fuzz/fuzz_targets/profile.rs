//! Any bytes give an error, or a trace whose times hold together once it is joined to its modules.

#![no_main]

use std::sync::Arc;

use hlofast::analysis::matching::partners;
use hlofast::analysis::{Caches, Model};
use hlofast::formats::profile::figures::Figures;
use hlofast::formats::profile::read;
use hlofast::formats::profile::trace::Trace;
use hlofast::formats::proto::read::load;
use hlofast::text::document::Document;
use hlofast::text::parser::Options;

fn document(trace: &Trace, program: u32) -> Option<(Document, Caches)> {
    let loaded = load(trace.protos.get(&program)?, Options::default()).ok()?;
    Some((Document::new(Arc::new(loaded.source), loaded.parsed.module), Caches::default()))
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut trace = Trace::default();
    if read::add(&mut trace, bytes, b"host").is_err() {
        return;
    }
    assert_eq!(read::modules(bytes).map(|all| all.len()).ok(), Some(trace.protos.len()));
    let documents: Vec<_> =
        (0..trace.programs.len() as u32).map(|program| document(&trace, program)).collect();
    let models: Vec<_> =
        documents.iter().map(|each| each.as_ref().map(|(it, caches)| Model::new(it, caches))).collect();
    let Ok(figures) = Figures::of(&mut trace, &models) else { return };
    for activity in &figures.join.activities {
        assert_ne!(activity.instruction.is_some(), activity.gap.is_some());
        assert!((1..=activity.count).contains(&activity.executions));
    }
    for time in figures.times.values() {
        assert!(time.own <= time.total && time.in_steps <= time.total);
    }
    for device in &figures.timelines {
        for load in device.steps.values().chain([&device.whole]) {
            assert!(load.hidden >= 0 && load.exposed >= 0 && load.hidden + load.exposed <= load.busy);
            assert!(load.busy <= device.whole.busy);
        }
    }
    for step in &figures.steps.each {
        let Some(host) = &step.host else { continue };
        assert!((0..=step.elapsed).contains(&host.idle));
        assert!(host.by_annotation.iter().all(|covered| (1..=host.idle).contains(&covered.1)));
    }
    if let [Some(first), .., Some(last)] = models[..] {
        partners::between(first, last);
    }
});
