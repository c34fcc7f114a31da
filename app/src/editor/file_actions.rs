//! Adding, renaming and removing a job's files.

use leptos::html;
use leptos::prelude::*;
use slotwise_spec::{Format, form, give_file};
use slotwise_units::Bytes;

use super::dropping::Dropper;
use super::files::{Desk, Shown};
use super::form::TaskPicker;
use super::later;
use crate::parts::{Confirm, Request, ShowMore, TextField};
use crate::words;

const ROWS_AT_ONCE: usize = 100;

/// The file that the text asks for and lacks, or else one that jobs usually have.
fn likely_name(desk: Desk) -> String {
    let (content, checked) = (desk.job.content.read_untracked(), desk.job.checked.read_untracked());
    let missing = checked.diagnostics.iter().find(|found| found.code == "unreadable-file");
    let missing = missing.and_then(|found| content.text.get(found.span.range()));
    let missing = missing.map(|path| path.trim_matches(['"', '\'']).trim_start_matches("./"));
    let usual =
        ["main.py", "requirements.txt"].into_iter().filter(|_| checked.format == Format::Job);
    missing
        .into_iter()
        .chain(usual)
        .find(|path| content.admits(path).is_ok())
        .unwrap_or_default()
        .to_owned()
}

/// Tells `request` why not, if the job cannot take a file at `path`.
fn is_free(desk: Desk, path: &str, request: Request) -> bool {
    request.failure.set(desk.job.content.read_untracked().admits(path).err());
    request.failure.read_untracked().is_none()
}

#[component]
pub fn AddFile(desk: Desk, dropper: Dropper) -> impl IntoView {
    let open = RwSignal::new(false);
    let (files, folder) = (NodeRef::<html::Input>::new(), NodeRef::<html::Input>::new());
    let pick = Callback::new(move |whole_folder: bool| {
        if let Some(input) = if whole_folder { folder } else { files }.get_untracked() {
            input.set_webkitdirectory(whole_folder);
            input.click();
        }
    });
    let picked = move |input: NodeRef<html::Input>| {
        open.set(false);
        input.get_untracked().inspect(|input| dropper.pick(input));
    };
    view! {
        <button class="add-file" on:click=move |_| open.set(true)>"+ File"</button>
        <input type="file" multiple hidden node_ref=files on:change=move |_| picked(files) />
        <input type="file" hidden node_ref=folder on:change=move |_| picked(folder) />
        {later::dialog(open, move |parts| (parts.add_file)(desk, open, pick))}
    }
}

/// `pick` asks for files from the disk, or for a whole folder.
pub fn add_file_dialog(desk: Desk, open: RwSignal<bool>, pick: Callback<bool>) -> AnyView {
    let (request, name) = (Request::default(), RwSignal::new(String::new()));
    Effect::new(move || {
        if open.get() {
            name.set(likely_name(desk));
        }
    });
    let on_confirm = Callback::new(move |()| {
        let path = name.get_untracked().trim().to_owned();
        if is_free(desk, &path, request) {
            desk.job.kept.edit(|content| content.write(&path, ""));
            desk.chosen.set(Shown::File(path));
            open.set(false);
        }
    });
    view! {
        <Confirm open title="Add a file" action="Create the file" request on_confirm>
            <TextField label="File name" value=name placeholder="train.py" required=true />
            <div class="from-disk">
                <span>"Or take what you have:"</span>
                <button class="button small" type="button" on:click=move |_| pick.run(false)>"Choose files…"</button>
                <button class="button small" type="button" on:click=move |_| pick.run(true)>"Choose a folder…"</button>
                <p class="fine">"You can also drop them on the editor. A job's own folder opens as a new draft."</p>
            </div>
        </Confirm>
    }
    .into_any()
}

/// Above a file's text: where it goes, and what can be done with it.
#[component]
pub fn FileBar(desk: Desk, path: String) -> impl IntoView {
    let (job, name, path) = (desk.job, RwSignal::new(path.clone()), StoredValue::new(path));
    let (renaming, removing, request) =
        (RwSignal::new(false), RwSignal::new(false), Request::default());
    let rename = Callback::new(move |()| {
        let (from, to) = (path.get_value(), name.get_untracked().trim().to_owned());
        if from == to {
            renaming.set(false);
        } else if is_free(desk, &to, request) {
            job.kept.edit(|content| content.rename(&from, &to));
            desk.chosen.set(Shown::File(to));
        }
    });
    let remove =
        Callback::new(move |()| job.kept.edit(|content| content.remove(&path.get_value())));
    let is_starter = move || job.content.read().has_starter(desk.format.get());
    let is_unsent = Memo::new(move |_| {
        let (checked, path) = (job.checked.read(), path.read_value());
        let text =
            if checked.rendered.is_empty() { &job.content.read().text } else { &checked.rendered };
        let names_it = |line: &str| line.contains("localpath") && line.contains(&*path);
        checked.format == Format::Workflow && !text.lines().any(names_it)
    });
    let note = move || {
        match desk.format.get() {
        _ if is_unsent.get() => view! { <GiveFile desk path=path.get_value() /> }.into_any(),
        Format::Workflow => view! { <p class="fine">"A template too, with the workflow's variables."</p> }.into_any(),
        Format::Job if is_starter() => view! { <p class="fine">"A start: this runs unless the job has a command."</p> }.into_any(),
        Format::Job => view! { <p class="fine">"In every replica at " <code>{format!("/job/{}", path.get_value())}</code></p> }.into_any(),
    }
    };
    view! {
        <div class="file-bar">
            {note}
            <button class="button small" on:click=move |_| renaming.set(true)>"Rename"</button>
            <button class="button small" hidden=is_starter on:click=move |_| removing.set(true)>"Remove"</button>
            <Confirm open=renaming title="Rename the file" action="Rename the file" request on_confirm=rename>
                <TextField label="File name" value=name required=true />
            </Confirm>
            <Confirm open=removing title=format!("Remove {}?", path.get_value()) action="Remove the file" danger=true request on_confirm=remove>
                <p>"It is taken out of this draft, and cannot be brought back."</p>
            </Confirm>
        </div>
    }
}

/// A workflow's file is sent only if a task names it, which a newcomer would not know.
#[component]
fn GiveFile(desk: Desk, path: String) -> impl IntoView {
    let job = desk.job;
    let tasks = Memo::new(move |_| {
        form(&job.content.read().text, 0).map(|it| it.tasks).unwrap_or_default()
    });
    let failure = RwSignal::new(None::<String>);
    let give = move |_| {
        let given = give_file(&job.content.read_untracked().text, desk.task.get_untracked(), &path);
        match given {
            Ok(text) => {
                job.kept.type_text(text);
                desk.chosen.set(Shown::Text);
            }
            Err(why) => failure.set(Some(words::sentence(why))),
        }
    };
    view! {
        <p class="fine unsent" role="status">{move || failure.get().unwrap_or("No task has this file yet, so a run does not get it.".to_owned())}</p>
        <TaskPicker desk tasks />
        <button class="button small" hidden=move || tasks.read().is_empty() on:click=give>"Give it to the task"</button>
    }
}

/// The files that have no tab.
#[component]
pub fn StoredFiles(desk: Desk) -> impl IntoView {
    let (job, shown) = (desk.job, RwSignal::new(ROWS_AT_ONCE));
    let files = Memo::new(move |_| job.content.read().stored.clone());
    let row = move |(path, size): (String, Bytes)| {
        let (label, own) = (format!("Remove {path}"), path.clone());
        let remove = move |_| job.kept.edit(|content| content.remove(&own));
        view! {
            <li>
                <code>{path}</code>
                <span class="muted">{size.to_string()}</span>
                <button class="button small" aria-label=label on:click=remove>"Remove"</button>
            </li>
        }
    };
    let rows = move || {
        let files = files.get();
        let some =
            files.iter().take(shown.get()).map(|(path, file)| (path.clone(), file.size_bytes));
        some.map(row).collect_view()
    };
    let note = move || match desk.format.get() {
        Format::Job => {
            let total: Bytes = files.read().values().map(|file| file.size_bytes).sum();
            format!(
                "Binary, large or too many to open: {total} in all. The server has them, and they go with the job."
            )
        }
        Format::Workflow => "A workflow takes only text files, so these are not sent.".to_owned(),
    };
    view! {
        <div class="file-bar"><p class="fine">{note}</p></div>
        <div class="stored-files">
            <ul aria-label="Stored files">{rows}</ul>
            <ShowMore shown total=Signal::derive(move || files.read().len()) step=ROWS_AT_ONCE />
        </div>
    }
}
