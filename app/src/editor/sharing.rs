//! Hands the draft to the team: by a link, or as a template.

use leptos::prelude::*;
use slotwise_api::{NewTemplateVersion, Role, ShareLink, Submission, TemplateVersion, User};
use slotwise_units::{TeamName, UserName};

use super::draft::{KeptDraft, Origin};
use super::job::Job;
use super::later;
use crate::api;
use crate::parts::{Confirm, Copyable, Dialog, Request, TextField};

/// The job as it stands, with its choices.
fn snapshot(job: Job) -> Submission {
    let draft = job.kept.draft.read_untracked();
    Submission {
        pool: draft.pool.clone(),
        team: job.team.get_untracked().map(|team| team.name),
        priority: draft.priority,
        ..draft.content.submission()
    }
}

fn team_name(job: Job) -> String {
    job.team.read().as_ref().map(|team| team.name.to_string()).unwrap_or_default()
}

/// Names what goes along, since a dropped folder can hold more than its owner has in mind.
#[component]
fn Enclosed(job: Job) -> impl IntoView {
    const MOST_NAMED: usize = 12;
    let content = job.content.get_untracked();
    let variables = content.values.set_env.keys().map(|name| format!("${name}"));
    let all: Vec<String> =
        variables.chain(content.files.keys().chain(content.stored.keys()).cloned()).collect();
    let named = all[..all.len().min(MOST_NAMED)].join(", ");
    let text = match all.len().saturating_sub(MOST_NAMED) {
        0 => format!("With it go {named}."),
        more => format!("With it go {named} and {more} more."),
    };
    (!all.is_empty()).then(|| view! { <p class="fine enclosed">{text}</p> })
}

/// A link's author and the team's leads can withdraw it from wherever they open it.
#[component]
pub fn SharedBy(
    kept: KeptDraft,
    id: String,
    author: UserName,
    team: Option<TeamName>,
) -> impl IntoView {
    let user = expect_context::<User>();
    let leads =
        user.teams.iter().any(|own| Some(&own.name) == team.as_ref() && own.role == Role::Lead);
    let may_withdraw = user.admin || leads || user.name == author;
    let (open, link) = (RwSignal::new(false), Withdrawal { kept, id });
    view! {
        <span class="origin">{format!("Shared by {author}")}</span>
        <button class="button" hidden=!may_withdraw on:click=move |_| open.set(true)>"Withdraw…"</button>
        {later::dialog(open, move |parts| (parts.withdraw)(link.clone(), open))}
    }
}

/// A link, and the draft that was opened from it.
#[derive(Clone)]
pub struct Withdrawal {
    kept: KeptDraft,
    id: String,
}

pub fn withdraw_dialog(Withdrawal { kept, id }: Withdrawal, open: RwSignal<bool>) -> AnyView {
    let request = Request::default();
    let on_confirm = Callback::new(move |()| {
        let id = id.clone();
        let call = async move { api::client().withdraw_share(&id).await };
        request.send(call, move |()| kept.change(|draft| draft.origin = None));
    });
    view! {
        <Confirm open title="Withdraw the link?" action="Withdraw the link" danger=true request on_confirm>
            <p>"It stops working for everyone. You keep this copy as a draft."</p>
        </Confirm>
    }
    .into_any()
}

#[component]
pub fn ShareButton(job: Job) -> impl IntoView {
    let open = RwSignal::new(false);
    view! {
        <button class="button" disabled=move || job.team.read().is_none() on:click=move |_| open.set(true)>"Share"</button>
        {later::dialog(open, move |parts| (parts.share)(job, open))}
    }
}

pub fn share_dialog(job: Job, open: RwSignal<bool>) -> AnyView {
    let request = Request::default();
    // Sharing what has not changed gives the same link again.
    let last = RwSignal::new(None::<(Submission, ShareLink)>);
    let present = move || Submission { pool: Some(job.pool_name.get_untracked()), ..snapshot(job) };
    Effect::new(move || {
        if open.get() {
            last.update(|last| *last = last.take().filter(|(shared, _)| *shared == present()));
        }
    });
    let share = move |_| {
        let job = present();
        let call = async move { api::client().share(&job).await.map(|link| (job, link)) };
        request.send(call, move |made| last.set(Some(made)));
    };
    let link = move || {
        let id = last.read().as_ref()?.1.id.clone();
        let text = format!("{}/?share={id}", location().origin().unwrap_or_default());
        let withdraw = move |_| {
            let id = id.clone();
            request.send(async move { api::client().withdraw_share(&id).await }, move |()| {
                open.set(false);
                last.set(None);
            });
        };
        Some(view! {
            <Copyable label="Link to this draft" text />
            <div class="actions"><button class="button" on:click=withdraw>"Withdraw the link"</button></div>
        })
    };
    view! {
        <Dialog open title="Share this draft">
            <p>
                "Anyone in team " <b>{move || team_name(job)}</b>
                " can open a copy of it as it is now, with its files and values. Other teams cannot."
            </p>
            <Enclosed job />
            <div class="actions" hidden=move || last.read().is_some()>
                <button class="button primary" disabled=move || request.busy.get() on:click=share>"Make the link"</button>
            </div>
            {link}
            {request.notice()}
        </Dialog>
    }
    .into_any()
}

pub fn publish_dialog(job: Job, open: RwSignal<bool>) -> AnyView {
    let (name, note) = (RwSignal::new(String::new()), RwSignal::new(String::new()));
    let (request, existing) = (Request::default(), RwSignal::new(Vec::<TemplateVersion>::new()));
    let listing = Request::default();
    Effect::new(move || {
        if open.get() {
            name.set(match job.kept.draft.read_untracked().origin.clone() {
                Some(Origin::Template { name, .. }) => name,
                _ => job
                    .checked
                    .read_untracked()
                    .workflow
                    .as_ref()
                    .map(|it| it.name.clone())
                    .unwrap_or_default(),
            });
            listing.send(async { api::client().templates().await }, move |all| existing.set(all));
        }
    });
    let action = Signal::derive(move || {
        let (all, team) = (existing.read(), team_name(job));
        let same = all.iter().find(|it| it.name == name.read().trim() && it.team.as_str() == team);
        same.map_or("Publish".to_owned(), |it| format!("Publish as version {}", it.version + 1))
    });
    let on_confirm = Callback::new(move |()| {
        let new = NewTemplateVersion { note: note.get_untracked(), job: snapshot(job) };
        let (Some(team), name) = (new.job.team.clone(), name.get_untracked()) else { return };
        let call = async move { api::client().publish_template(&team, name.trim(), &new).await };
        request.send(call, move |TemplateVersion { team, name, version, .. }| {
            job.kept.change(|draft| draft.origin = Some(Origin::Template { team, name, version }));
            note.set(String::new());
            open.set(false);
        });
    });
    view! {
        <Confirm open title="Publish a team template" action request on_confirm>
            <p>
                "Team " <b>{move || team_name(job)}</b>
                " gets this job with its files and values, in the Templates menu and on the command line."
            </p>
            <Enclosed job />
            <TextField label="Template name" value=name required=true help="A name that the team has already gets a new version." />
            <TextField label="Note" value=note help="What it is for, or what has changed." />
        </Confirm>
    }
    .into_any()
}
