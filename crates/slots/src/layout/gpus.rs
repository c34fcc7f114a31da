//! Puts GPUs in slots, and says why the others are in none.

use slotwise_units::count;

use super::UnassignedGpu;
use super::matching::{Matching, Want};
use crate::classad::{Device, Value};
use crate::config::Report;
use crate::diagnostic::{Span, shown};
use crate::rules::{Settings, Share, Shares, SlotType};
use crate::{Machine, Slot};

pub const OFFLINE: &str = "the slot rules list it as offline";

fn devices(machine: &Machine) -> impl Iterator<Item = Device<'_>> {
    machine.gpus.iter().enumerate().map(|(index, gpu)| Device { gpu, index })
}

/// For each GPU, whether the rules leave it in service.
pub fn in_service(machine: &Machine, offline: &[(String, Span)], report: &mut Report) -> Vec<bool> {
    let mut in_service = vec![true; machine.gpus.len()];
    for (id, at) in offline {
        let called: Vec<_> = devices(machine).filter(|device| device.is_called(id)).collect();
        called.iter().for_each(|device| in_service[device.index] = false);
        if called.is_empty() {
            report.add(at.warning("no-such-gpu", format!("the machine has no GPU {}", shown(id))));
        }
    }
    in_service
}

pub fn assign(
    slots: &mut [Slot],
    machine: &Machine,
    settings: &Settings,
    report: &mut Report,
) -> Vec<UnassignedGpu> {
    let in_service = in_service(machine, &settings.offline, report);
    let admitted: Vec<_> =
        settings.types.iter().map(|t| admitted(&t.shares, machine, report)).collect();
    let wants = settings.types.iter().zip(&admitted).flat_map(|(kind, admits)| {
        std::iter::repeat_n(Want { share: kind.shares.gpus.share, admits }, kind.count as usize)
    });
    let wants: Vec<_> = wants.collect();
    let mut matching = Matching::new(&wants, in_service.clone());
    let homes = matching.owners.clone();
    let withheld = |device: &Device| machine.withheld.get(&device.gpu.uuid);
    matching.withhold(devices(machine).filter(|d| withheld(d).is_some()).map(|d| d.index));

    let mut gaps = vec![0; slots.len()];
    homes.iter().flatten().for_each(|&slot| gaps[slot] += 1);
    matching.owners.iter().flatten().for_each(|&slot| gaps[slot] -= 1);

    let (mut unassigned, mut spare) = (Vec::new(), 0);
    for device @ Device { gpu, index } in devices(machine) {
        let may_take =
            |want: &Want| want.admits[index] && want.share.of(u32::MAX.into()) != Some(0);
        let reason = match (matching.owners[index], withheld(&device)) {
            (Some(slot), _) => {
                slots[slot].gpus.push(gpu.clone());
                continue;
            }
            _ if !in_service[index] => OFFLINE,
            (_, Some(reason)) => reason,
            _ if wants.iter().any(may_take) => "the slots that could take it have their share",
            _ if wants.iter().any(|want| !want.admits[index]) => "it meets no slot's constraint",
            _ => "no slot asks for GPUs",
        };
        spare += u64::from(in_service[index] && withheld(&device).is_none());
        // Where a spare has taken its place, its return would add nothing.
        let home = homes[index].filter(|&slot| gaps[slot] > 0).inspect(|&slot| gaps[slot] -= 1);
        let slot = home.map(|slot| slots[slot].name.clone());
        unassigned.push(UnassignedGpu { gpu: gpu.clone(), reason: reason.to_owned(), slot });
    }
    warn_of_shortages(slots, &settings.types, report);
    if let Some(last) = settings.types.last().filter(|_| spare > 0) {
        let message = format!("the rules leave {} in no slot", count(spare, "GPU"));
        report.add(last.shares.gpus.at.warning("unassigned", message));
    }
    unassigned
}

fn admitted(shares: &Shares, machine: &Machine, report: &mut Report) -> Vec<bool> {
    let Some((constraint, at)) = &shares.constraint else { return vec![true; machine.gpus.len()] };
    let admitted: Vec<_> = devices(machine).map(|device| constraint.admits(device)).collect();
    if devices(machine).any(|device| constraint.evaluate(Some(device)) == Value::Error) {
        let help = "a number may be compared with a string, as in `Capability == \"8.0\"`";
        let problem = at.warning("bad-constraint", "this constraint cannot be evaluated");
        report.add(problem.with_help(help));
    } else if !admitted.contains(&true) {
        report.add(at.warning("short", "no GPU of this machine meets this constraint"));
    }
    admitted
}

fn warn_of_shortages(mut slots: &[Slot], types: &[SlotType], report: &mut Report) {
    for SlotType { count: of_type, shares, .. } in types {
        let own;
        (own, slots) = slots.split_at(*of_type as usize);
        let Share::Amount(asked) = shares.gpus.share else { continue };
        let short: Vec<_> = own.iter().filter(|slot| (slot.gpus.len() as u64) < asked).collect();
        let got: usize = short.iter().map(|slot| slot.gpus.len()).sum();
        let asked = count(asked, "GPU");
        let message = match short[..] {
            [] => continue,
            [slot] => format!("{} asks for {asked} and gets {got}", slot.name),
            [first, .., last] => {
                format!("{} to {} ask for {asked} each and get {got} in all", first.name, last.name)
            }
        };
        report.add(shares.gpus.at.warning("short", message));
    }
}
