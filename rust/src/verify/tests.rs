//! One sound module for each family of rules, and the one change that XLA refuses.

use super::{Options, verify};
use crate::analysis::tests::Parsed;
use crate::source::diagnostic::Code;

/// The name of each instruction at fault, with the code.
fn faults(text: &str) -> Vec<(String, Code)> {
    let parsed = Parsed::new(text);
    let document = parsed.model().document;
    let name = |id| String::from_utf8_lossy(document.instruction_name(id)).into_owned();
    let findings = verify(document, Options { mixed_precision: false }).into_iter();
    findings
        .map(|finding| (finding.instruction.map(name).unwrap_or_default(), finding.diagnostic.code()))
        .collect()
}

#[track_caller]
fn assert_fault(sound: &str, (old, new): (&str, &str), name: &str, code: Code) {
    assert_eq!(faults(sound), []);
    assert_eq!(faults(&sound.replace(old, new)), [(name.to_owned(), code)]);
}

#[test]
fn a_wrong_shape_is_reported_once_and_not_at_its_users() {
    let sound = "ENTRY e { x = f32[8] parameter(0)  a = f32[8] negate(x)  ROOT b = f32[8] abs(a) }";
    assert_fault(sound, ("a = f32[8]", "a = f32[9]"), "a", Code::Shape);
    let twice = sound.replace("a = f32[8]", "a = f32[9]").replace("b = f32[8]", "b = f32[7]");
    assert_eq!(faults(&twice).into_iter().map(|fault| fault.0).collect::<Vec<_>>(), ["a", "b"]);
}

#[test]
fn a_start_needs_its_done() {
    let sound = "ENTRY e { x = f32[8] parameter(0)  s = (f32[8], f32[8], u32[]) copy-start(x)
        ROOT d = f32[8] copy-done(s) }";
    assert_fault(sound, ("copy-done(s)", "negate(x)"), "s", Code::AsyncPairing);
}

#[test]
fn a_sharding_has_the_rank_of_its_shape_and_the_devices_of_its_module() {
    let sound = "HloModule m, num_partitions=4
        ENTRY e { x = f32[8,8] parameter(0), sharding={devices=[4,1]<=[4]} }";
    assert_fault(sound, ("[4,1]", "[4]"), "x", Code::Sharding);
    assert_fault(sound, ("[4,1]<=[4]", "[8,1]<=[8]"), "x", Code::Sharding);
}

#[test]
fn on_several_slices_a_sharding_counts_the_devices_of_whole_slices() {
    let sound = r#"HloModule m, num_partitions=4
        ENTRY e { x = f32[12] parameter(0), sharding={devices=[12]<=[12]}  t = token[] after-all()
          r = (f32[12], u32[], token[]) recv(t), channel_id=1, is_host_transfer=true,
            frontend_attributes={_xla_megascale_transfer_type="ALL_REDUCE"}
          ROOT d = (f32[12], token[]) recv-done(r), channel_id=1, is_host_transfer=true }"#;
    assert_fault(sound, ("[12]<=[12]", "[6]<=[6]"), "x", Code::Sharding);
    assert_fault(sound, ("_xla_megascale_transfer_type", "other"), "x", Code::Sharding);
}
