//! A shell in one of a run's running tasks.

mod terminal;

use leptos::prelude::*;
use leptos_router::hooks::{use_params_map, use_query_map};
use slotwise_api::{RunEvent, RunView, Signal as News, User, paths};
use slotwise_units::{AttemptId, RunId};

use crate::live::{self, Flow};
use crate::parts::{Empty, Notice, Picker, Tone, loaded};
use crate::{api, browser, run, words};

/// A picker of thousands helps nobody, and the run's page links to each.
const MOST_OFFERED: usize = 200;

#[component]
pub fn ShellPage() -> impl IntoView {
    let params = use_params_map();
    let data = Resource::new(
        move || RunId::from(params.read().get_str("id").unwrap_or_default()),
        |id| {
            let client = api::client();
            async move { client.run(&id).await }
        },
    );
    loaded(data, page)
}

/// The running attempts, each with its name.
fn choices(run: &RunView, chosen: Option<AttemptId>) -> Vec<(AttemptId, String)> {
    let has_replicas = run.tasks.iter().any(|task| task.replica > 0);
    let mut choices = Vec::new();
    for task in &run.tasks {
        let current = task.attempts.iter().find(|attempt| Some(attempt.id) == chosen);
        let running = task
            .running_attempt()
            .filter(|it| Some(it.id) != chosen && choices.len() < MOST_OFFERED);
        for attempt in current.into_iter().chain(running) {
            let replica = if has_replicas { format!(" {}", task.replica) } else { String::new() };
            choices.push((attempt.id, format!("{}{replica} on {}", task.name, attempt.node)));
        }
    }
    choices
}

fn page(first: RunView) -> AnyView {
    let (id, user) = (first.summary.id.clone(), expect_context::<User>());
    let allowed = run::may_control(&user, &first.summary.team);
    let (title, events) = (format!("Shell in {id}"), paths::run_events(&id));
    browser::title(move || title.clone());

    let asked =
        use_query_map().read_untracked().get_str("attempt").and_then(|text| text.parse().ok());
    let asked = asked.filter(|asked| {
        first.tasks.iter().flat_map(|task| &task.attempts).any(|it| it.id == *asked)
    });
    let chosen =
        RwSignal::new(asked.or_else(|| Some(choices(&first, None).first()?.0)).filter(|_| allowed));
    let run = RwSignal::new(first);
    live::follow(
        move || events.clone(),
        move |event| {
            let RunEvent::Run { run: latest } = event else { return Flow::Continue };
            let ended = latest.summary.status.has_ended();
            if let Some((first, _)) = choices(&latest, None)
                .first()
                .filter(|_| allowed && chosen.get_untracked().is_none())
            {
                chosen.set(Some(*first));
            }
            run.set(*latest);
            if ended { Flow::Finished } else { Flow::Continue }
        },
    );
    let options = Memo::new(move |_| choices(&run.read(), chosen.get()));
    let news = RwSignal::new(None);
    // Setting `chosen`, even to what it is, starts a new shell.
    let on_pick = Callback::new(move |attempt| {
        news.set(None);
        chosen.set(Some(attempt));
    });
    let body = move || match chosen.get() {
        Some(attempt) => terminal::terminal(attempt, news),
        None => (move || nothing_to_enter(allowed, &run.read())).into_any(),
    };
    let again = Memo::new(move |_| {
        let (run, chosen) = (run.read(), chosen.get()?);
        let mut own =
            run.tasks.iter().filter(|task| task.attempts.iter().any(|it| it.id == chosen));
        Some(own.next()?.running_attempt()?.id)
    });
    view! {
        <div class="page shell-page">
            <div class="page-head">
                <h1>"Shell in " <a href=run::url(&id)>{id.to_string()}</a></h1>
                <Show when=move || chosen.read().is_some()>
                    {move || badge(news.read().as_ref())}
                    <div class="push"><Picker label="Task" options chosen=chosen.into() on_pick /></div>
                </Show>
            </div>
            {move || ending(news.get(), again.get(), on_pick)}
            {body}
            <p class="fine" hidden=move || chosen.read().is_none()>
                "It ends when you leave this page. Ctrl+C copies a selection, and otherwise interrupts. Shift+Tab leaves the terminal."
            </p>
        </div>
    }
    .into_any()
}

fn badge(news: Option<&News>) -> AnyView {
    let (tone, word) = match news {
        None => (Tone::Active, "Connecting"),
        Some(News::Exited { .. } | News::Failed { .. }) => (Tone::Plain, "Closed"),
        Some(_) => (Tone::Good, "Connected"),
    };
    view! { <span class="badge" role="status" data-tone=tone.name()>{word}</span> }.into_any()
}

/// `again` is the attempt in which another shell could be opened.
fn ending(
    news: Option<News>,
    again: Option<AttemptId>,
    open: Callback<AttemptId>,
) -> Option<AnyView> {
    let (tone, text) = match news? {
        News::Exited { code } => (Tone::Plain, format!("The shell ended with exit code {code}.")),
        News::Failed { message } => (Tone::Warn, words::sentence(message)),
        _ => return None,
    };
    Some(match again.map(|attempt| ("New shell", Callback::new(move |()| open.run(attempt)))) {
        Some(action) => view! { <Notice tone action>{text}</Notice> }.into_any(),
        None => view! { <Notice tone>{text}</Notice> }.into_any(),
    })
}

fn nothing_to_enter(allowed: bool, run: &RunView) -> AnyView {
    let (title, text) = if !allowed {
        (
            "You can only view this run",
            format!("A shell is for the members of team {}.", run.summary.team),
        )
    } else if run.summary.status.has_ended() {
        ("This run has ended", "A shell needs a task that is running.".to_owned())
    } else {
        let why = run.reason.as_ref().map(words::sentence).unwrap_or_default();
        ("No task is running yet", format!("The shell opens as soon as one is. {why}"))
    };
    view! { <div class="card"><Empty title><p>{text}</p></Empty></div> }.into_any()
}
