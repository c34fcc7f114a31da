//! The editor: a job's text beside what would become of it.

mod address;
mod budget;
pub mod codemirror;
mod content;
mod cost;
mod draft;
mod dropping;
mod file_actions;
mod files;
#[cfg(test)]
mod fixture;
mod forecasts;
mod form;
mod graph;
mod hints;
mod history;
mod intake;
mod job;
mod later;
mod map;
mod menus;
pub mod opening;
mod outlook;
mod overview;
mod page;
mod parameters;
pub mod problems;
mod sharing;
mod shelf;
mod sizing;
mod sooner;
mod start;
mod submit;
mod templates;
mod text;
mod timeline;
mod toolbar;
mod values;
mod verdict;

use leptos::prelude::*;
use slotwise_api::PoolSummary;

use codemirror::Handle;
use cost::CostCard;
use files::Files;
use graph::GraphCard;
use job::Job;
use map::MapCard;
pub use page::EditorApp;
use sizing::SizingCard;
use sooner::SoonerCard;
use submit::{SubmitFailure, Submitter};
use timeline::TimelineCard;
use toolbar::Toolbar;
use verdict::VerdictCard;

use crate::browser;

/// `pools` is not empty.
#[component]
fn Workbench(pools: Vec<PoolSummary>) -> impl IntoView {
    let job = Job::open(&pools);
    let submitter = Submitter::new(job);
    let handle = Handle::default();
    view! {
        <div class="workbench">
            <h1 class="unseen">"Editor"</h1>
            <div class="workbench-top stack">
                <Toolbar job pools submitter />
                <SubmitFailure submitter />
            </div>
            <Files job handle />
            <PreviewColumn job handle />
        </div>
    }
}

#[component]
fn PreviewColumn(job: Job, handle: Handle) -> impl IntoView {
    let awaited = move || {
        let found = job.forecasts.found.read();
        match found.are_all && found.question == job.question.get() {
            _ if !job.is_fresh.get() || job.forecasts.has_failed.get() => None,
            _ if job.lacks_start_times.get() => Some("start times"),
            false => Some("suggestions"),
            true => None,
        }
    };
    let is_outdated = Memo::new(move |_| !job.is_fresh.get());
    let is_faded = browser::lasts(is_outdated);
    let awaited = Memo::new(move |_| awaited());
    view! {
        <aside
            class="outlook" aria-label="Preview" tabindex="0"
            class:outdated=is_outdated class:faded=is_faded data-awaits=move || awaited.get()
        >
            <VerdictCard job />
            <SoonerCard job handle />
            <SizingCard job />
            <Show when=move || job.outlook.read().is_some()>
                <MapCard job />
                <GraphCard job />
                <TimelineCard job />
                <CostCard job />
            </Show>
        </aside>
    }
}
