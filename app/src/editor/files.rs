//! The left column: the job's files, a tab each, above the list of their problems.

use leptos::prelude::*;
use slotwise_spec::Format;
use slotwise_spec::folder::ESSENTIAL_FILES;
use slotwise_units::Arrange;
use web_sys::{ScrollIntoViewOptions, ScrollLogicalPosition};

use super::codemirror::{Handle, TextBox};
use super::content::in_a_text_box;
use super::dropping::{DropNotice, Dropper};
use super::file_actions::AddFile;
use super::job::{Job, detached};
use super::later;
use super::text::{JobProblems, JobText};
use crate::words;

/// What fills the column.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Shown {
    Text,
    Rendered,
    File(String),
    Stored,
}

/// What stands above the job's text, so that the two are seen to change together.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Panel {
    Form,
    Parameters,
}

#[derive(Clone, Copy)]
pub struct Desk {
    pub job: Job,
    pub format: Memo<Format>,
    /// Of the files that have a tab.
    pub paths: Memo<Vec<String>>,
    pub chosen: RwSignal<Shown>,
    /// The task that the form is about, and that a file would be given to.
    pub task: RwSignal<usize>,
    /// What is chosen, if that is still there.
    shown: Memo<Shown>,
    panel: RwSignal<Option<Panel>>,
}

impl Desk {
    fn new(job: Job) -> Self {
        let format = detached(Memo::new(move |_| job.checked.read().format));
        let paths = detached(Memo::new(move |_| {
            let texts = job.content.read().texts(format.get());
            let mut paths: Vec<String> = texts.keys().cloned().collect();
            paths.arrange_by_key(|path| {
                (!ESSENTIAL_FILES.contains(&path.as_str()), path.starts_with('.'))
            });
            paths
        }));
        let (chosen, task, panel) =
            (RwSignal::new(Shown::Text), RwSignal::new(0), RwSignal::new(None));
        let shown = Memo::new(move |_| match chosen.get() {
            Shown::File(path) if !paths.read().contains(&path) => Shown::Text,
            Shown::Stored if job.content.read().stored.is_empty() => Shown::Text,
            Shown::Rendered if format.get() == Format::Job => Shown::Text,
            chosen => chosen,
        });
        Effect::new(move || {
            job.kept.switched.track();
            chosen.set(Shown::Text);
            task.set(0);
            // A teammate's run comes without the values of its variables.
            if job.content.read_untracked().values.set_env.values().any(String::is_empty) {
                panel.set(Some(Panel::Parameters));
            }
        });
        Self { job, format, paths, chosen, task, shown, panel }
    }

    fn shows_job(self) -> bool {
        matches!(*self.shown.read(), Shown::Text | Shown::Rendered)
    }
}

#[component]
pub fn Files(job: Job, handle: Handle) -> impl IntoView {
    let desk = Desk::new(job);
    let dropper = Dropper::new(desk);
    let panel = Memo::new(move |_| desk.panel.get().filter(|_| desk.shows_job()));
    let above = move || match panel.get()? {
        Panel::Form => Some(later::show(move |parts| (parts.form)(desk))),
        Panel::Parameters => Some(later::show(move |parts| (parts.parameters)(job))),
    };
    let around = move || match desk.shown.get() {
        Shown::Text => None,
        Shown::Rendered => Some(view! { <Rendered job /> }.into_any()),
        Shown::File(path) => Some(later::show(move |parts| (parts.file_bar)(desk, path.clone()))),
        Shown::Stored => Some(later::show(move |parts| (parts.stored_files)(desk))),
    };
    // Another draft starts with no history, or an undo would write the last one's text over it.
    let hidden = Signal::derive(move || desk.shown.get() != Shown::Text);
    let boxes = move || {
        job.kept.switched.track();
        view! {
            <JobText job handle hidden />
            <For each=move || desk.paths.get() key=String::clone children=move |path| view! { <FileText desk path /> } />
        }
        .into_any()
    };
    view! {
        <section class="card files" aria-label="Files" class:receiving=dropper.hovers>
            <TabRow desk dropper />
            <DropNotice dropper />
            {above}
            {around}
            {boxes}
            <JobProblems job handle on_reveal=Callback::new(move |()| desk.chosen.set(Shown::Text)) />
        </section>
    }
}

#[component]
fn TabRow(desk: Desk, dropper: Dropper) -> impl IntoView {
    let Desk { job, format, chosen, shown, panel, .. } = desk;
    let tab = move |name: Signal<String>, own: Shown| {
        let own = StoredValue::new(own);
        let is_current = move || match own.get_value() {
            Shown::Text => desk.shows_job(),
            own => shown.get() == own,
        };
        let choose = move |_| chosen.set(own.get_value());
        view! { <button aria-current=move || is_current().to_string() on:click=choose>{name}</button> }.into_any()
    };
    // With many files, a new one's tab is out of sight.
    Effect::new(move || {
        if matches!(shown.get(), Shown::File(_) | Shown::Stored) {
            request_animation_frame(reveal_current_tab);
        }
    });
    let own_name = Signal::derive(move || job.content.read().own_name(format.get()).to_owned());
    let stored = detached(Memo::new(move |_| job.content.read().stored.len()));
    let more = Signal::derive(move || words::count(stored.get(), "stored file"));
    let toggle = move |name: &'static str, own: Panel, hidden: Signal<bool>| {
        let is_on = move || panel.get() == Some(own) && desk.shows_job();
        let flip = move |_| {
            panel.set((!is_on()).then_some(own));
            if !desk.shows_job() || own == Panel::Form {
                chosen.set(Shown::Text);
            }
        };
        view! { <button aria-pressed=move || is_on().to_string() hidden=hidden on:click=flip>{name}</button> }
    };
    let is_job = Signal::derive(move || format.get() == Format::Job);
    let has_no_values = Signal::derive(move || {
        let content = job.content.read();
        let has_some = content.values != Default::default()
            || !content.command.is_empty()
            || !content.labels.is_empty();
        is_job.get() && !has_some && panel.get() != Some(Panel::Parameters)
    });
    let is_rendered = move || shown.get() == Shown::Rendered;
    let render = move |_| chosen.set(if is_rendered() { Shown::Text } else { Shown::Rendered });
    view! {
        <div class="file-tabs">
            <div class="tabs" role="group" aria-label="The job's files">
                {tab(own_name, Shown::Text)}
                <For each=move || desk.paths.get() key=String::clone children=move |path| tab(path.clone().into(), Shown::File(path)) />
                <Show when=move || stored.get() != 0>{tab(more, Shown::Stored)}</Show>
            </div>
            <AddFile desk dropper />
            <div class="views" role="group" aria-label="Views of the job">
                {toggle("Form", Panel::Form, false.into())}
                {toggle("Parameters", Panel::Parameters, has_no_values)}
                <button aria-pressed=move || is_rendered().to_string() hidden=is_job on:click=render>"Rendered"</button>
            </div>
        </div>
    }
}

fn reveal_current_tab() {
    if let Ok(Some(tab)) = document().query_selector(".file-tabs [aria-current=true]") {
        let options = ScrollIntoViewOptions::new();
        options.set_block(ScrollLogicalPosition::Nearest);
        tab.scroll_into_view_with_scroll_into_view_options(&options);
    }
}

/// It is made when its tab is first opened, and then kept for the sake of its cursor and history.
#[component]
fn FileText(desk: Desk, path: String) -> impl IntoView {
    let (job, path) = (desk.job, StoredValue::new(path));
    let hidden = Memo::new(move |_| desk.shown.get() != Shown::File(path.get_value()));
    let was_opened = Memo::new(move |before| before == Some(&true) || !hidden.get());
    let files = Memo::new(move |_| job.content.read().texts(desk.format.get()));
    let text = Memo::new(move |before: Option<&String>| {
        let text = files.read().get(&*path.read_value()).map(|text| in_a_text_box(text));
        // A file that has just gone must not be written again as an empty one.
        text.or(before.cloned()).unwrap_or_default()
    });
    let on_change = Callback::new(move |typed: String| {
        if typed != text.get_untracked() {
            job.kept.edit(|content| content.write(&path.read_value(), &typed));
        }
    });
    move || {
        was_opened.get().then(|| view! { <TextBox name=path.get_value() text on_change hidden /> })
    }
}

#[component]
fn Rendered(job: Job) -> impl IntoView {
    let is_stale = Memo::new(move |_| job.checked.read().rendered.is_empty());
    let text = Memo::new(move |before: Option<&String>| match is_stale.get() {
        true => before.cloned().unwrap_or_default(),
        false => job.checked.read().rendered.clone(),
    });
    let note = move || match is_stale.get() {
        true => "The template cannot be rendered until the errors below are mended.",
        false => "The text with its variables and loops written out. It cannot be edited here.",
    };
    view! {
        <div class="file-bar"><p class="fine">{note}</p></div>
        <TextBox name="rendered.yaml" label="Rendered text" text />
    }
}
