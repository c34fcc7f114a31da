//! What is said about rules that are wrong, doubtful or too large.

use slotwise_slots::*;

use crate::{codes, lay_out, machine, sizes, types};

/// The one diagnostic's code, and the text that it marks.
#[track_caller]
fn only(rules: &str, severity: Severity) -> (String, String) {
    let diagnostics = lay_out(&machine(""), rules).diagnostics;
    let [found] = &diagnostics[..] else { panic!("{rules}: {diagnostics:#?}") };
    assert_eq!(found.severity, severity, "{rules}");
    let marked = found.excerpt.chars().take(found.end_column - 1).skip(found.column - 1);
    (found.code.clone(), marked.collect())
}

#[test]
fn an_error_marks_its_cause() {
    let share = |share| types(&[share]);
    for (rules, code, marked) in [
        (share("cpus=1,\u{a0}GPU=1"), "unknown-name", "GPU"),
        (share("GPUs=1 : Capabilty > 8"), "unknown-name", "Capabilty"),
        (share("GPUs=1 : ECCEnabled"), "unsupported", "ECCEnabled"),
        (share("GPUs=1 : Capability = 8"), "syntax", "= 8"),
        (share("GPUs=1 : Regexp(\"[\", Id)"), "bad-pattern", "\"[\""),
        (share("cpus=$(NUM_CPUS)/2"), "bad-share", "$(NUM_CPUS)/2"),
        (share("cpus=8 - 1"), "bad-share", "8 - 1"),
        (share("ram=1/0"), "bad-share", "1/0"),
        (share("ram=5PB"), "bad-share", "5PB"),
        (share("4"), "bad-share", "4"),
        (share("cpus=$(UNSET)"), "bad-share", "cpus="),
        (share("cpus=$(N)") + "N = many", "bad-share", "many"),
        (share("cpus=$ENV(N)"), "unsupported", "ENV"),
        (types(&["ram=60%", "ram=1/2"]), "over-100-percent", "ram=1/2"),
        (types(&["cpus=20", "cpus=5"]), "does-not-fit", "cpus=5"),
        (share("auto") + "SLOT_TYPE_1_PARTITIONABLE = Ture", "bad-value", "Ture"),
        (share("auto") + "SLOT1_CPU_AFFINITY = 3-1", "bad-value", "3-1"),
        ("NUM_SLOTS = $(A)\nA = 1$(NUM_SLOTS)".into(), "macro-cycle", "$(NUM_SLOTS)"),
        ("NUM_SLOTS = 1 - 2".into(), "bad-value", "1 - 2"),
        ("NUM_SLOTS = 1 / 0".into(), "bad-value", "1 / 0"),
        ("SLOT_TYPE_1 @=a\n@b".into(), "unclosed", "SLOT_TYPE_1"),
        ("if true\n".into(), "unclosed", "if"),
        ("endif".into(), "syntax", "endif"),
        ("> NUM_SLOTS = 2".into(), "syntax", "> NUM_SLOTS = 2"),
        ("use FEATURE : StaticSlot".into(), "unknown-name", "StaticSlot"),
        ("error : stop".into(), "stated", "error : stop"),
    ] {
        assert_eq!(only(&rules, Severity::Error), (code.into(), marked.into()), "{rules}");
    }
}

#[test]
fn a_slot_setting_that_has_no_effect_is_named() {
    for (rules, code, marked) in [
        ("SLOT_TYPE_1 = 50%", "unused", "SLOT_TYPE_1"),
        ("NUM_SLOT_TYPE_1 = 2", "unknown-name", "NUM_SLOT_TYPE_1"),
        ("SLOT_TYPE_1_START = false", "unsupported", "SLOT_TYPE_1_START"),
        ("MACHINE_RESOURCE_Fpgas = 2", "unsupported", "MACHINE_RESOURCE_Fpgas"),
        ("GPU_DISCOVERY_EXTRA = -repeat 2", "unsupported", "GPU_DISCOVERY_EXTRA"),
        (
            "NUM_SLOTS_TYPE_1 = 1\nSLOT_TYPE_1_BACKFILL = true",
            "unsupported",
            "SLOT_TYPE_1_BACKFILL",
        ),
        ("SLOT2_CPU_AFFINITY = 1", "unused", "1"),
        ("OFFLINE_MACHINE_RESOURCE_GPUS = \"CUDA7\"", "no-such-gpu", "CUDA7"),
        (&types(&["cpus=1 $(SHRAES)"]), "undefined", "$(SHRAES)"),
        (&types(&["GPU=0"]), "unknown-name", "GPU"),
        (&types(&["swap=10%"]), "unsupported", "swap=10%"),
    ] {
        assert_eq!(only(rules, Severity::Warning), (code.into(), marked.into()), "{rules}");
    }
    let own_macro =
        types(&["cpus=$(SLOT1_CORES)"]) + "SLOT1_CORES = 2\nGPU_DISCOVERY_EXTRA = -extra";
    assert_eq!(lay_out(&machine(""), &own_macro).diagnostics, []);
}

#[test]
fn a_node_has_slots_to_run_with_whatever_the_error() {
    let too_much = lay_out(&machine(""), &types(&["c=8, r=90000", "c=8, r=30000"]));
    assert_eq!((&*sizes(&too_much), too_much.has_errors()), ("8/72000 8/24000", true));
    assert_eq!(lay_out(&machine("hH"), "what?").slots, layout(&machine("hH"), None).slots);
}

#[test]
fn rules_for_many_machines_are_checked_without_one() {
    for (rules, expected) in [
        (&*types(&["cpus=900, GPUs=8 : Index > 3"]), ""),
        ("NUM_SLOTS_TYPE_1 = $(NUM_CPUS) / 16\nSLOT_TYPE_1 = 25%", ""),
        (&types(&["ram=60%", "ram=60%"]), "over-100-percent"),
        (&types(&["cpus=$(NUM_CPUS)/2"]), "bad-share"),
        ("include command : true", "include-refused"),
        ("include ifexist : /etc/hostname", "include-refused"),
    ] {
        assert_eq!(codes(&check(&Rules::inline("pool", rules))), expected, "{rules}");
    }
}

#[test]
fn whatever_goes_past_a_limit_is_refused() {
    let doubling = |first| {
        (0..25).fold(format!("M0 = {first}\n"), |text, n| {
            format!("{text}M{} = $(M{n})$(M{n})\n", n + 1)
        })
    };
    let chain: String = (0..40).map(|n| format!("M{n} = $(M{})\n", n + 1)).collect();
    let patterns = vec!["regexp(\"a\", Id)"; 150].join("||");
    for rules in [
        "#".repeat(limits::MAX_RULE_BYTES + 1),
        doubling("1") + "NUM_SLOTS = $(M25)",
        doubling("$(UNSET)") + "NUM_SLOTS = $(M25)",
        "A = x\n".to_owned() + &"A = $(A)$(A)\n".repeat(40),
        chain + "NUM_SLOTS = $(M0)",
        format!("NUM_SLOTS = {}1", "(".repeat(5000)),
        format!("NUM_SLOTS = {}1", "!".repeat(5000)),
        format!("NUM_SLOTS = {}1", "1+".repeat(5000)),
        "if true\n".repeat(40) + &"endif\n".repeat(40),
        "include ifexist : absent\n".repeat(70),
        "NUM_SLOTS = 1025".to_owned(),
        types(&["c=1"; 65]),
        types(&[&*format!("GPUs=1 : {patterns}"); 2]),
    ] {
        let found = codes(&lay_out(&machine("h"), &rules).diagnostics);
        assert!(found.starts_with("past-limit"), "{rules:.60}: {found}");
    }
    let vast = types(&["GPUs=1 : regexp(\"(a{999}){999}\", Id)"]);
    assert_eq!(codes(&lay_out(&machine("h"), &vast).diagnostics), "bad-pattern");
}

#[test]
fn a_very_long_include_is_named_by_its_end() {
    let text = format!("include : {}/last.conf", "é".repeat(3000));
    let message = crate::lay_out(&crate::machine(""), &text).diagnostics.remove(0).message;
    assert!(message.starts_with("cannot read …é") && message.len() < 600, "{message}");
    assert!(message.ends_with("/last.conf: it does not exist"), "{message}");
}
