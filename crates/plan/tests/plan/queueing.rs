//! What previews say of eviction, topology and the work ahead.

use slotwise_plan::*;
use slotwise_scheduler::{Event, Report};
use slotwise_units::{GroupIndex, Priority, Seconds};

use crate::{NOW, Pool, job, workflow};

const RACKS: &str = "
pools: [{name: lab, topology_keys: [zone, rack], preemption_grace: 2m}]
nodes:
- {name: a, cpu: 8, memory: 64Gi, gpus: {count: 4, model: L4}, labels: {rack: r1}}
- {name: b, cpu: 8, memory: 64Gi, gpus: {count: 4, model: L4}, labels: {rack: r1}}
- {name: c, cpu: 8, memory: 64Gi, gpus: {count: 4, model: L4}, labels: {rack: r2}}
";

fn group(members: usize, topology: &str) -> String {
    workflow(&vec![(format!("gpu: 4, topology: [{topology}]").as_str(), ""); members], true, "")
}

fn said(preview: &Preview) -> String {
    let warnings = preview.warnings.iter().map(|warning| format!(" {}", warning.message));
    format!("{}. {}{}", preview.headline, preview.detail, warnings.collect::<String>())
}

#[track_caller]
fn check(pool: &Pool, text: &str, parts: &[&str]) {
    let said = said(&pool.preview(text));
    assert!(parts.iter().all(|part| said.contains(part)), "{said}");
}

#[test]
fn topology_is_explained_in_figures() {
    let idle = Pool::new(RACKS);
    check(&idle, &group(2, "{key: rack}"), &["Starts now on a and b"]);
    check(
        &idle,
        &group(3, "{key: rack}"),
        &["never", "3 tasks in one rack; the best rack has room for 2"],
    );
    check(&idle, &group(1, "{key: zone}"), &["never", "no node has that label"]);
    check(&idle, &group(1, "{key: row}"), &["never", "the pool has zone and rack"]);
    check(
        &idle,
        &group(3, "{key: rack, requirementType: preferred}"),
        &["Starts now", "No one rack"],
    );
    let apart = workflow(&[("topology: [{key: rack}]", ""); 2], false, "");
    check(&idle, &apart, &["only the tasks of one group"]);

    let busy = Pool::new(&format!("{RACKS}running: [{{node: a, gpu: 1, ends_in: 40m}}]"));
    check(&busy, &group(2, "{key: rack}"), &["about 40m", "the best rack has room for 1 now"]);
}

#[test]
fn a_preview_says_who_evicts_and_who_can_be_evicted() {
    let mut pool = Pool::new(&format!("{RACKS}running: [{{node: a, gpu: 3, priority: LOW}}]"));
    check(
        &pool,
        &group(3, ""),
        &["about 2m", "evicts 1 LOW task on 3 GPUs", "1 task of 1 LOW run"],
    );
    pool.submission.priority = Priority::Low;
    check(&pool, &group(1, ""), &["Starts now", "can be evicted", "2m after SIGTERM"]);
}

#[test]
fn a_start_time_can_rest_on_earlier_runs() {
    let (mut pool, text) = (Pool::new(RACKS), group(3, ""));
    pool.submission.expected.insert(GroupIndex(0), Seconds::minutes(10));
    let [running, _, second] = [(); 3].map(|()| pool.submit(&text));
    let attempts = pool.scheduler.run(running).unwrap().attempts();
    let reports = attempts.map(|a| Event::Attempt(a.id, Report::Running { since: NOW }));
    pool.scheduler.apply_all(reports.collect::<Vec<_>>(), NOW);

    check(&pool, &text, &["about 30m", "as long as its earlier runs did"]);
    let wait = waits(&pool.scheduler, second, &job(&text), NOW, FORECAST_STEPS).remove(0);
    assert!(wait.summary.ends_with("expected to start within 20m"), "{}", wait.summary);
}
