//! Metrics for Prometheus.
//!
//! A label is a pool, a platform, a team or one of a fixed set of words: never a run, a user, a node
//! or anything that a request chooses. So the number of series follows the configuration alone.

mod gauges;

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use axum::extract::{MatchedPath, Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use prometheus::core::Collector;
use prometheus::{
    CounterVec, Histogram, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, Opts, Registry,
    TEXT_FORMAT, TextEncoder,
};

use crate::app::{App, off_thread};
use crate::clock;
use crate::error::Result;
use crate::store::Write;

const SECONDS: [f64; 8] = [0.001, 0.005, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0];

/// What has happened since the server started. What is so now is read afresh for each scrape.
struct Counts {
    registry: Registry,
    requests: IntCounterVec,
    request_seconds: HistogramVec,
    commit_seconds: Histogram,
    failed_commits: IntCounter,
    submitted: IntCounterVec,
    ended: IntCounterVec,
    gpu_seconds: CounterVec,
    webhooks: IntCounterVec,
    removed: IntCounterVec,
    freed: IntCounter,
    failed_sweeps: IntCounter,
}

static COUNTS: LazyLock<Counts> = LazyLock::new(|| {
    let registry = Registry::new();
    let counter = |name, help, labels: &[&str]| {
        enter(&registry, IntCounterVec::new(Opts::new(name, help), labels))
    };
    let timing = |name, help| HistogramOpts::new(name, help).buckets(SECONDS.to_vec());
    let request_seconds = timing(
        "slotwise_http_request_duration_seconds",
        "Time until the API began to answer, by route.",
    );
    let commit_seconds = timing(
        "slotwise_commit_duration_seconds",
        "Time that the control loop took to write a batch of decisions.",
    );
    let failed_commits = IntCounter::new(
        "slotwise_commit_failures_total",
        "Batches that could not be written, after each of which the state was loaded again.",
    );
    let gpu_seconds = Opts::new(
        "slotwise_ended_gpu_seconds_total",
        "GPU time of attempts that have ended: held, measured, and of that, busy.",
    );
    Counts {
        requests: counter(
            "slotwise_http_requests_total",
            "Requests to the API, by route and status.",
            &["route", "code"],
        ),
        request_seconds: enter(&registry, HistogramVec::new(request_seconds, &["route"])),
        commit_seconds: enter(&registry, Histogram::with_opts(commit_seconds)),
        failed_commits: enter(&registry, failed_commits),
        submitted: counter("slotwise_runs_submitted_total", "Runs that were let in.", &["pool"]),
        ended: counter("slotwise_runs_ended_total", "Runs that have ended.", &["status"]),
        gpu_seconds: enter(&registry, CounterVec::new(gpu_seconds, &["pool", "kind"])),
        webhooks: counter(
            "slotwise_webhook_messages_total",
            "Webhook messages that were delivered, are to be retried, or were dropped.",
            &["outcome"],
        ),
        removed: counter(
            "slotwise_removed_total",
            "Things that were removed for their age, and runs and volumes that were deleted.",
            &["kind"],
        ),
        freed: enter(
            &registry,
            IntCounter::new("slotwise_removed_bytes_total", "Bytes deleted from the object store."),
        ),
        failed_sweeps: enter(
            &registry,
            IntCounter::new(
                "slotwise_sweep_failures_total",
                "Sweeps that could not remove all that was due.",
            ),
        ),
        registry,
    }
});

fn enter<C: Collector + Clone + 'static>(registry: &Registry, made: prometheus::Result<C>) -> C {
    let collector = made.expect("our metrics' names and labels are well-formed");
    registry.register(Box::new(collector.clone())).expect("each metric has a name of its own");
    collector
}

pub async fn scrape(State(app): State<std::sync::Arc<App>>) -> Result<Response> {
    let readout = app.control.call(|control, now| control.readout(now)).await?;
    let waiting = app.store.waiting_messages().await?;
    let text = off_thread(move || {
        let families = [gauges::of(&readout, &waiting, clock::now()), COUNTS.registry.gather()];
        TextEncoder.encode_to_string(&families.concat()).expect("a registry gives no empty family")
    });
    Ok(([(CONTENT_TYPE, TEXT_FORMAT)], text.await?).into_response())
}

/// Counts a request under its route's pattern, which has none of the names in its path.
pub async fn count_request(request: Request, next: Next) -> Response {
    let (route, began) = (request.extensions().get::<MatchedPath>().cloned(), Instant::now());
    let response = next.run(request).await;
    if let Some(route) = route.as_ref().map(MatchedPath::as_str) {
        COUNTS.requests.with_label_values(&[route, response.status().as_str()]).inc();
        COUNTS.request_seconds.with_label_values(&[route]).observe(began.elapsed().as_secs_f64());
    }
    response
}

pub fn note_commit(writes: &[Write], took: Duration) {
    if !writes.is_empty() {
        COUNTS.commit_seconds.observe(took.as_secs_f64());
    }
    for write in writes {
        match write {
            Write::RunAdded { info, .. } => {
                COUNTS.submitted.with_label_values(&[info.pool.as_str()]).inc();
            }
            Write::Run(state) if state.ended_at.is_some() => {
                COUNTS.ended.with_label_values(&[state.status().as_str().to_lowercase()]).inc();
            }
            Write::Settled { lines, .. } => {
                for line in lines {
                    let (measured, busy) = (line.activity.measured, line.activity.busy);
                    for (kind, time) in
                        [("held", line.used().held), ("measured", measured), ("busy", busy)]
                    {
                        let labels = [line.tenancy.payer.pool.as_str(), kind];
                        COUNTS.gpu_seconds.with_label_values(&labels).inc_by(time.hours() * 3600.0);
                    }
                }
            }
            _ => {}
        }
    }
}

pub fn note_failed_commit() {
    COUNTS.failed_commits.inc();
}

pub fn note_webhooks(outcome: &'static str, count: u64) {
    COUNTS.webhooks.with_label_values(&[outcome]).inc_by(count);
}

pub fn note_removed(kind: slotwise_api::Kept, count: u64) {
    COUNTS.removed.with_label_values(&[kind.as_str()]).inc_by(count);
}

pub fn note_volume_removed() {
    COUNTS.removed.with_label_values(&["volumes"]).inc();
}

pub fn note_freed(size: slotwise_units::Bytes) {
    COUNTS.freed.inc_by(size.0);
}

pub fn note_failed_sweep() {
    COUNTS.failed_sweeps.inc();
}
