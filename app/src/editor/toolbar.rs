//! The row above the editor: templates and drafts, the choices that are not in the text, and Submit.

use leptos::prelude::*;
use slotwise_api::{PoolSummary, User};
use slotwise_units::Priority;

use super::draft::KeptDraft;
use super::job::{Job, detached};
use super::later;
use super::menus::{DraftMenu, TemplateMenu};
use super::opening::{Opener, OriginNote};
use super::sharing::ShareButton;
use super::submit::Submitter;
use crate::parts::{Notice, Picker, PoolPicker, Tone};
use crate::words;

#[component]
pub fn Toolbar(job: Job, pools: Vec<PoolSummary>, submitter: Submitter) -> impl IntoView {
    let (kept, user) = (job.kept, expect_context::<User>());
    let leads = move || job.team.read().as_ref().is_some_and(|team| user.leads(team.id));
    let publishing = RwSignal::new(false);
    let replaced = Memo::new(move |_| kept.draft.read().replaced.clone());
    let restore = move |id: String| {
        view! { <button class="button" on:click=move |_| kept.resume(&id)>"Restore my draft"</button> }
    };
    view! {
        <div class="toolbar">
            <TemplateMenu kept may_publish=Signal::derive(leads) publishing />
            <DraftMenu kept />
            <Choices job pools />
            <OriginNote kept />
            {move || replaced.get().map(restore)}
            <Actions job submitter />
        </div>
        <Opener kept />
        <NotSaved kept />
        {later::dialog(publishing, move |parts| (parts.publish)(job, publishing))}
    }
}

#[component]
fn Choices(job: Job, pools: Vec<PoolSummary>) -> impl IntoView {
    let kept = job.kept;
    let teams = Memo::new(move |_| {
        let pool = job.live.pool.read();
        let teams = pool.iter().flat_map(|pool| &pool.teams);
        teams.map(|team| (team.name.clone(), team.name.to_string())).collect::<Vec<_>>()
    });
    let priorities = Priority::ALL.map(|priority| (priority, words::priority(priority).to_owned()));
    let priority = detached(Memo::new(move |_| Some(kept.draft.read().priority)));
    view! {
        <PoolPicker
            pools
            chosen=job.pool_name.into()
            on_pick=Callback::new(move |pool| kept.change(|draft| draft.pool = Some(pool)))
        />
        <Show when=move || { teams.read().len() > 1 }>
            <Picker
                label="Team"
                options=teams
                chosen=Signal::derive(move || job.team.get().map(|team| team.name))
                on_pick=Callback::new(move |team| kept.change(|draft| draft.team = Some(team)))
            />
        </Show>
        <Picker
            label="Priority"
            options=priorities.to_vec()
            chosen=priority.into()
            on_pick=Callback::new(move |priority| kept.change(|draft| draft.priority = priority))
        />
    }
}

#[component]
fn Actions(job: Job, submitter: Submitter) -> impl IntoView {
    let saved = move || match job.kept.saved.get() {
        true => view! { <span class="muted wide-only">"Draft saved"</span> }.into_any(),
        false => view! { <span class="badge" data-tone=Tone::Bad.name()>"Draft not saved"</span> }
            .into_any(),
    };
    let is_viewer =
        || view! { <span class="muted">"You can preview, but not submit for this team"</span> };
    view! {
        <div class="toolbar push">
            {saved}
            <Show when=move || submitter.is_allowed.get() fallback=is_viewer>
                <ShareButton job />
                <button
                    class="button primary"
                    title="Ctrl+Enter"
                    aria-keyshortcuts="Control+Enter"
                    disabled=submitter.sending
                    on:click=move |_| submitter.submit()
                >
                    {move || if submitter.sending.get() { "Submitting…" } else { "Submit" }}
                </button>
            </Show>
        </div>
    }
}

#[component]
fn NotSaved(kept: KeptDraft) -> impl IntoView {
    let is_at_risk = Memo::new(move |_| !kept.saved.get() && !kept.draft.read().is_untouched);
    view! {
        <Show when=move || is_at_risk.get()>
            <Notice tone=Tone::Warn>
                "This browser's storage is full or turned off, so this draft may not outlast the page. "
                "Delete some under Drafts, or use Share to keep a copy on the server."
            </Notice>
        </Show>
    }
}
