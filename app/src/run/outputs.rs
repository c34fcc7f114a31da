//! An attempt's output folder, to browse and to download from.

use leptos::prelude::*;
use slotwise_api::{EntryKind, FileRange, FolderEntry, FolderListing, FolderRange, paths};
use slotwise_spec::OUTPUT_FOLDER;
use slotwise_units::{AttemptId, Bytes};

use super::Watched;
use crate::parts::{Dialog, Glyph, Icon, Notice, Tone, loaded};
use crate::{api, words};

/// The server's page of entries.
const PAGE: u32 = 200;
const PREVIEWED: Bytes = Bytes::kib(64);
const LARGEST_PICTURE: Bytes = Bytes::mib(20);

#[component]
pub fn Outputs(watched: Watched, id: AttemptId) -> impl IntoView {
    let state = Memo::new(move |_| {
        watched.attempt.read().as_ref().map(|it| (it.status.has_ended(), it.output_bytes))
    });
    move || match state.get() {
        Some((_, size)) if !size.is_zero() => view! { <Browser id size /> }.into_any(),
        state => {
            let wording = match state {
                Some((true, _)) => {
                    "The server has no files from this task. It keeps what a task leaves in "
                }
                _ => "Files appear here when the task ends: those that it leaves in ",
            };
            view! {
                <p class="nothing">
                    {wording} <code class="quoted">"{{output}}"</code> ", which is "
                    <code class="quoted">{OUTPUT_FOLDER}</code> "."
                </p>
            }
            .into_any()
        }
    }
}

#[derive(Clone, Copy)]
struct Place {
    id: AttemptId,
    range: RwSignal<FolderRange>,
    /// The file that is being looked at, and its size.
    file: RwSignal<(String, Bytes)>,
    open: RwSignal<bool>,
}

#[component]
fn Browser(id: AttemptId, size: Bytes) -> impl IntoView {
    let place = Place {
        id,
        range: RwSignal::default(),
        file: RwSignal::default(),
        open: RwSignal::new(false),
    };
    let Place { range, file, open, .. } = place;
    let listing = Resource::new(
        move || range.get(),
        move |range| {
            let client = api::client();
            async move { client.output_folder(id, &range).await }
        },
    );
    let trail = NodeRef::<leptos::html::Nav>::new();
    // The button that was pressed goes with its folder, and the keyboard must not lose its place.
    Effect::watch(
        move || range.track(),
        move |_, _, _| _ = trail.get_untracked().map(|it| it.focus()),
        false,
    );
    let steps = move || {
        let path = range.read().path.clone();
        let ends = path
            .match_indices('/')
            .map(|(at, _)| at)
            .chain((!path.is_empty()).then_some(path.len()));
        let step = |end: usize| {
            let path = path[..end].to_owned();
            let name = path.rsplit('/').next().filter(|_| end > 0).unwrap_or("output").to_owned();
            let go = move |_| range.set(FolderRange { path: path.clone(), offset: 0 });
            view! { <button class="link" on:click=go>{name}</button> <span class="muted">"/"</span> }
        };
        [0].into_iter().chain(ends).map(step).collect_view()
    };
    view! {
        <div class="card-head tools">
            <nav class="row trail" aria-label="Folder" tabindex="-1" node_ref=trail>{steps}</nav>
            <a class="button small push" href=paths::output(id) download="">
                <Icon glyph=Glyph::Download />
                {format!("Download all ({size})")}
            </a>
        </div>
        {loaded(listing, move |listing| folder(place, listing))}
        <Dialog open title=Signal::derive(move || file.read().0.clone()) wide=true>
            <Preview id file=file.get_untracked() />
        </Dialog>
    }
}

fn folder(place: Place, FolderListing { entries, total, incomplete }: FolderListing) -> AnyView {
    let FolderRange { path, offset } = place.range.get_untracked();
    let end = offset + entries.len() as u32;
    let turn = move |label: &'static str, offset: u32| {
        view! { <button class="button small" on:click=move |_| place.range.write().offset = offset>{label}</button> }
    };
    let paging = (total > PAGE).then(|| {
        view! {
            <div class="more">
                {(offset > 0).then(|| turn("Previous", offset.saturating_sub(PAGE)))}
                {(end < total).then(|| turn("Next", end))}
                <span class="fine">{format!("{} to {end} of {total}", offset + 1)}</span>
            </div>
        }
    });
    let warning = incomplete.then(|| {
        view! { <Notice tone=Tone::Warn>"There are too many files to list them all. The archive has every one."</Notice> }
    });
    if total == 0 {
        return view! { <p class="nothing">"This folder is empty."</p> }.into_any();
    }
    view! {
        {warning}
        <table class="table entries">
            <thead>
                <tr><th>"Name"</th><th class="figure">"Size"</th><th><span class="unseen">"Download"</span></th></tr>
            </thead>
            <tbody>{entries.into_iter().map(|entry| row(place, &path, entry)).collect_view()}</tbody>
        </table>
        {paging}
    }
    .into_any()
}

fn row(place: Place, folder: &str, entry: FolderEntry) -> impl IntoView + use<> {
    let FolderEntry { name, kind, size_bytes } = entry;
    let path = if folder.is_empty() { name.clone() } else { format!("{folder}/{name}") };
    let download = (kind == EntryKind::File).then(|| {
        view! {
            <a class="button small" href=file_url(place.id, &path) download="" aria-label=format!("Download {name}")>
                <Icon glyph=Glyph::Download />
            </a>
        }
    });
    let look = move |_| match kind {
        EntryKind::Folder => place.range.set(FolderRange { path: path.clone(), offset: 0 }),
        EntryKind::File | EntryKind::Link => {
            place.file.set((path.clone(), size_bytes));
            place.open.set(true);
        }
    };
    let (name, size) = match kind {
        EntryKind::Folder => (format!("{name}/"), size_bytes.to_string()),
        EntryKind::File => (name, size_bytes.to_string()),
        EntryKind::Link => (name, "link".to_owned()),
    };
    view! {
        <tr>
            <th scope="row"><button class="link" disabled=kind == EntryKind::Link on:click=look>{name}</button></th>
            <td class="figure muted">{size}</td>
            <td class="figure">{download}</td>
        </tr>
    }
}

fn file_url(id: AttemptId, path: &str) -> String {
    paths::output_file(id, &FileRange { path: path.to_owned(), offset: 0, limit: None })
}

/// A picture, or the start of a text. Markup, SVG included, is shown as the text that it is.
#[component]
fn Preview(id: AttemptId, file: (String, Bytes)) -> impl IntoView {
    let (path, size) = file;
    let (href, lower) = (file_url(id, &path), path.to_lowercase());
    let is_picture =
        [".png", ".jpg", ".jpeg", ".gif", ".webp"].iter().any(|it| lower.ends_with(it));
    let contents = if is_picture && size <= LARGEST_PICTURE {
        view! { <img class="picture" src=href.clone() alt=path /> }.into_any()
    } else {
        let start = Resource::new(
            move || FileRange { path: path.clone(), offset: 0, limit: Some(PREVIEWED.0) },
            move |range| {
                let client = api::client();
                async move { client.output_file(id, &range).await.map(|bytes| as_text(&bytes)) }
            },
        );
        loaded(start, move |text| text_view(text, size)).into_any()
    };
    view! {
        {contents}
        <div class="actions">
            <a class="button primary" href=href download="">{format!("Download ({})", words::size(size))}</a>
        </div>
    }
}

fn text_view(text: Option<String>, size: Bytes) -> AnyView {
    let Some(text) = text else {
        return view! { <p class="muted">"This file is not text."</p> }.into_any();
    };
    view! {
        <pre class="source scrolls" role="group" aria-label="Contents" tabindex="0"><code>{text}</code></pre>
        {(size > PREVIEWED).then(|| view! { <p class="fine">{format!("This is its first {PREVIEWED}.")}</p> })}
    }
    .into_any()
}

/// The bytes may stop inside a character.
fn as_text(bytes: &[u8]) -> Option<String> {
    let is_text = str::from_utf8(bytes).err().is_none_or(|error| error.error_len().is_none());
    let text = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    (is_text && !text.contains('\0')).then(|| text.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_may_be_cut_anywhere_but_binary_is_not_text() {
        assert_eq!(as_text(&"loss ≈".as_bytes()[..6]).as_deref(), Some("loss "));
        assert_eq!(as_text(b"").as_deref(), Some(""));
        assert_eq!([as_text(b"PK\x03\x04\0\0"), as_text(b"\x80\x04weights")], [None, None]);
    }
}
