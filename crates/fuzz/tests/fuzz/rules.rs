//! Slot rules, on a machine that they may include themselves from.

use std::sync::LazyLock;

use fastrand::Rng;
use slotwise_plan::read_machine;
use slotwise_slots::limits::{MAX_DIAGNOSTICS, MAX_SLOTS};
use slotwise_slots::{Fetched, Include, Layout, Machine, Rules, layout};
use slotwise_units::{Bytes, MilliCpus};

static MACHINE: LazyLock<Machine> = LazyLock::new(|| {
    let text = include_str!("../../../../examples/slots/two-sockets.yaml");
    read_machine(text).value.unwrap().machine
});

pub fn check(text: &str, rng: &mut Rng) -> Vec<String> {
    let machine = &*MACHINE;
    let mut fetch = |include: &Include| match include {
        Include::File(name) if name.ends_with("self") => Fetched::Text(text.to_owned()),
        Include::File(_) => Fetched::Missing,
        Include::Command(_) => Fetched::Failed("it is not run".to_owned()),
    };
    let rules = Rules::gather("rules", text.to_owned(), machine, &mut fetch);
    let Layout { slots, unassigned, mut diagnostics } = layout(machine, Some(&rules));

    assert!((1..=MAX_SLOTS as usize).contains(&slots.len()), "there are no slots, or too many");
    let in_slots = slots.iter().flat_map(|slot| &slot.gpus);
    let mut gpus: Vec<_> = in_slots.chain(unassigned.iter().map(|left| &left.gpu)).collect();
    gpus.sort_by_key(|gpu| &gpu.bus_id);
    assert!(gpus.into_iter().eq(&machine.gpus), "a GPU is lost, or is there twice");
    let memory: Bytes = slots.iter().map(|slot| slot.memory).sum();
    assert!(memory <= machine.memory, "slots have more memory than the machine");
    let cpu: MilliCpus = slots.iter().map(|slot| slot.cpu).sum();
    let may_overcommit = text.to_uppercase().contains("NUM_CPUS");
    assert!(may_overcommit || cpu <= machine.cpu, "slots have more CPUs than the machine");
    let exists = |core| machine.numa.iter().any(|numa| numa.cores.contains(core));
    assert!(slots.iter().flat_map(|slot| &slot.cores).all(exists), "a slot's core does not exist");

    assert!(diagnostics.len() <= 2 * (MAX_DIAGNOSTICS + 1), "there are too many diagnostics");
    let is_valid = !diagnostics.iter().any(|it| it.is_error());
    if rng.u8(..4) == 0 {
        diagnostics.extend(slotwise_slots::check(&Rules::inline("rules", text)));
    }
    let one_ending = text.replace("\r\n", "\n");
    let lines: Vec<_> = one_ending.split(['\r', '\n']).collect();
    for it in &diagnostics {
        let line = it.line.checked_sub(1).and_then(|at| lines.get(at));
        let fits =
            |line: &&str| [1, it.column, it.end_column, line.chars().count() + 1].is_sorted();
        assert!(line.is_some_and(fits), "a diagnostic is outside the text: {it:?}");
        let is_a_line = it.message.len() < 2000 && !it.message.contains(['\n', '\r']);
        assert!(is_a_line, "a message is not one line: {it:?}");
    }
    let words = |message: &str| {
        message.split('`').step_by(2).collect::<String>().replace(char::is_numeric, "")
    };
    let kinds = diagnostics.iter().map(|it| it.code.clone() + &words(&it.message));
    kinds.chain(is_valid.then(|| "valid".to_owned())).collect()
}
