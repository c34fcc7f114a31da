//! Right-sizing: what a job should ask for, going by what its earlier runs used.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use slotwise_spec::{
    Checked, LineIndex, LocatedEdit, Resources, Reviser, Setting, Source, Span, TaskSpans,
};
use slotwise_units::{Arrange, Bytes, MilliCpus, MilliGpus, count};

use crate::words::list;
use crate::{History, Peak, TaskUse};

/// A sweep whose tasks each have their own resources would say the same a thousand times.
const MOST_SIZINGS: usize = 8;
/// Less is not worth a person's attention.
const LEAST_MEMORY_SAVED: Bytes = Bytes::gib(1);
const LEAST_CPU_SAVED: MilliCpus = MilliCpus::cores(2);

/// One value of a job that its earlier runs speak against.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Sizing {
    /// The tasks that share the value, as a phrase.
    pub tasks: String,
    /// Such as `peaked at 212Gi in 3 earlier runs`.
    pub evidence: String,
    /// How many runs it rests on.
    pub runs: u32,
    /// As the job would have it, such as `memory: 256Gi`.
    pub change: String,
    /// The job asks for less than it has needed, and is likely to be killed.
    pub too_small: bool,
    /// Where the text has the value, if it does.
    pub line: Option<usize>,
    /// Empty where a template computes the value, or is given it.
    pub edits: Vec<LocatedEdit>,
}

struct Finding {
    setting: Setting,
    evidence: String,
    runs: u32,
    too_small: bool,
}

struct Resource {
    /// Any setting of it, to learn which edit would change it.
    probe: Setting,
    span: fn(&TaskSpans) -> Option<Span>,
    /// From the tasks that share the value: what each asks for, and what each has used.
    judge: fn(&Resources, &[TaskUse]) -> Option<Finding>,
}

/// What is too small comes first. `checked` is that of `source`.
pub fn right_size(source: Source, checked: &Checked, history: &History) -> Vec<Sizing> {
    let Some(job) = checked.workflow.as_ref().filter(|_| !history.tasks.is_empty()) else {
        return Vec::new();
    };
    let Some(reviser) = Reviser::new(source) else { return Vec::new() };
    let index = LineIndex::new(source.text);
    let mut found = Vec::new();
    for Resource { probe, span, judge } in [
        Resource { probe: Setting::Memory(Bytes::gib(1)), span: |it| it.memory, judge: memory },
        Resource { probe: Setting::Gpus(MilliGpus::ONE), span: |it| it.gpus, judge: gpus },
        Resource { probe: Setting::Cpu(MilliCpus::cores(1)), span: |it| it.cpu, judge: cpu },
    ] {
        // One edit changes every task that shares the value, so it must suit them all.
        let mut sharing: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for (at, (task, spans)) in job.tasks.iter().zip(&checked.task_spans).enumerate() {
            let edit = reviser.edits(&[(&task.name, probe.clone())]);
            let own = (span(spans), task.resources.memory, task.resources.cpu, task.resources.gpus);
            sharing.entry(edit.ok_or(own)).or_default().push(at);
        }
        for members in sharing.into_values() {
            let names = || members.iter().map(|at| &job.tasks[*at].name);
            let used = names().map(|name| history.tasks.get(name).copied().unwrap_or_default());
            let first = &job.tasks[members[0]];
            let Some(finding) = judge(&first.resources, &used.collect::<Vec<_>>()) else {
                continue;
            };
            let Some((key, value)) = finding.setting.written(reviser.format()) else { continue };
            let edits = reviser.edits(&[(&first.name, finding.setting)]).unwrap_or_default();
            found.push(Sizing {
                tasks: list(names()),
                evidence: finding.evidence,
                runs: finding.runs,
                change: format!("{key}: {value}"),
                too_small: finding.too_small,
                line: span(&checked.task_spans[members[0]]).map(|at| index.position(at.start).line),
                edits: edits.iter().map(|edit| index.locate(edit)).collect(),
            });
        }
    }
    found.arrange_by_key(|sizing| !sizing.too_small);
    found.truncate(MOST_SIZINGS);
    found
}

/// The peak of all the tasks, if each of them has one.
fn of_all(uses: &[TaskUse], peak: fn(&TaskUse) -> Option<Peak>) -> Option<Peak> {
    let peaks: Vec<_> = uses.iter().map(peak).collect::<Option<_>>()?;
    let highest = peaks.iter().max_by_key(|peak| peak.used)?;
    Some(Peak { runs: peaks.iter().map(|peak| peak.runs).min()?, ..*highest })
}

fn in_runs(runs: u32) -> String {
    format!("in {}", count(runs, "earlier run"))
}

fn memory(asked: &Resources, uses: &[TaskUse]) -> Option<Finding> {
    let kills = uses.iter().filter_map(|it| it.out_of_memory).max_by_key(|it| it.limit_bytes);
    let highest = uses.iter().filter_map(|it| it.memory).max_by_key(|peak| peak.used);
    let too_low = kills.map_or(Bytes::ZERO, |kills| kills.limit_bytes);
    let enough = |peak: Peak| round_up(Bytes(peak.used + peak.used / 5).max(too_low + Bytes(1)));
    let peaked =
        |peak: Peak| format!("peaked at {} {}", about(Bytes(peak.used)), in_runs(peak.runs));
    let finding = |size, evidence, runs, too_small| {
        Some(Finding { setting: Setting::Memory(size), evidence, runs, too_small })
    };
    // Where the job states none it gets the pool's default, as the run that was killed may have.
    if let Some(kills) = kills.filter(|_| asked.memory.is_none_or(|asked| asked <= too_low)) {
        let since = highest.filter(|peak| Bytes(peak.held) > too_low);
        let size = since.map_or(round_up(too_low.times(2)), enough);
        let evidence = format!("ran out of memory at {too_low} {}", in_runs(kills.runs));
        return finding(size, evidence, kills.runs, true);
    }
    let asked = asked.memory?;
    if let Some(peak) = highest.filter(|peak| Bytes(peak.used) > asked && Bytes(peak.held) > asked)
    {
        return finding(enough(peak), peaked(peak), peak.runs, true);
    }
    let peak = of_all(uses, |it| it.memory)?;
    let size = enough(peak).max(Bytes::gib(1));
    let is_worth_it = size.times(3) <= asked.times(2) && size + LEAST_MEMORY_SAVED <= asked;
    finding(size, peaked(peak), peak.runs, false).filter(|_| is_worth_it)
}

fn gpus(asked: &Resources, uses: &[TaskUse]) -> Option<Finding> {
    let peak = of_all(uses, |it| it.gpus)?;
    let (used, held) = (MilliGpus(peak.used), MilliGpus(peak.held));
    // A job that used all that it had may well use more.
    (used < held && used < asked.gpus?).then(|| Finding {
        setting: Setting::Gpus(used),
        evidence: format!("used {used} of {} {}", count(held, "GPU"), in_runs(peak.runs)),
        runs: peak.runs,
        too_small: false,
    })
}

fn cpu(asked: &Resources, uses: &[TaskUse]) -> Option<Finding> {
    let peak = of_all(uses, |it| it.cpu)?;
    let cores = MilliCpus::cores((peak.used + peak.used / 5).div_ceil(1000).max(1));
    let (used, held) = (MilliCpus(peak.used.div_ceil(100).max(1) * 100), MilliCpus(peak.held));
    let asked = asked.cpu?;
    (cores < held && cores.times(2) <= asked && cores + LEAST_CPU_SAVED <= asked).then(|| Finding {
        setting: Setting::Cpu(cores),
        evidence: format!("used at most {used} of {} {}", count(held, "CPU"), in_runs(peak.runs)),
        runs: peak.runs,
        too_small: false,
    })
}

/// To a size that a person would write: 64, 96, 128, 192, in whole Mi or Gi.
fn round_up(size: Bytes) -> Bytes {
    let unit = if size > Bytes::mib(768) { Bytes::gib(1) } else { Bytes::mib(1) };
    let units = size.0.div_ceil(unit.0);
    let power = units.next_power_of_two();
    unit.times(if power / 4 * 3 >= units { power / 4 * 3 } else { power })
}

/// Rounded up, to the digits that matter.
fn about(size: Bytes) -> Bytes {
    let unit = match size {
        _ if size >= Bytes::gib(10) => Bytes::gib(1),
        _ if size >= Bytes::gib(1) => Bytes::mib(512),
        _ => Bytes::mib(1),
    };
    unit.times(size.0.div_ceil(unit.0))
}
