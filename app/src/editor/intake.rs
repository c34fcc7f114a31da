//! Reads dropped files by the command line's rules. `app/editor/src/intake.ts` has the other side.

use std::collections::BTreeMap;

use gloo_net::http::Request as Fetch;
use serde::Deserialize;
use slotwise_api::{
    Client, Error, MAX_JOB_FOLDER, Request, Response, StoredFile, Transport, from_json,
};
use slotwise_spec::folder::{
    ENTRY_OVERHEAD, ESSENTIAL_FILES, JOB_FILES, MAX_LISTED_FILES, TabRoom, as_text, check_path,
    is_job,
};
use slotwise_spec::limits::{MAX_EXPANDED_BYTES, MAX_SPEC_BYTES};
use slotwise_spec::yaml::quoted;
use slotwise_spec::{Format, LineIndex, decode, format_of};
use slotwise_units::{Arrange, Bytes, Gather};
use wasm_bindgen::prelude::*;

use super::content::{Content, in_a_text_box};

/// YAML files that are read to see whether one is the job.
const MOST_CANDIDATES: usize = 20;
/// Files that are read to see whether they are text.
const MOST_TRIED: usize = 200;

#[wasm_bindgen(raw_module = "./editor.js")]
extern "C" {
    pub type Intake;

    #[wasm_bindgen(static_method_of = Intake)]
    pub fn picked(input: &web_sys::HtmlInputElement) -> Intake;

    #[wasm_bindgen(method, catch)]
    async fn list(this: &Intake, most: usize) -> Result<JsValue, JsValue>;

    #[wasm_bindgen(method, catch)]
    async fn size(this: &Intake, path: &str) -> Result<JsValue, JsValue>;

    #[wasm_bindgen(method, catch)]
    async fn bytes(this: &Intake, path: &str) -> Result<JsValue, JsValue>;

    #[wasm_bindgen(method, catch)]
    async fn archive(this: &Intake, paths: Vec<String>) -> Result<JsValue, JsValue>;

    #[wasm_bindgen(js_name = watchDrops)]
    pub fn watch_drops(hovers: &JsValue, dropped: &JsValue) -> js_sys::Function;
}

#[derive(Deserialize)]
struct Listing {
    folder: Option<String>,
    files: BTreeMap<String, Bytes>,
    ignored: usize,
}

/// What a drop came to.
#[derive(Default)]
pub struct Taken {
    /// It was a whole job: its text, and its folder's name.
    pub job: Option<(String, Option<String>)>,
    pub texts: BTreeMap<String, String>,
    pub stored: BTreeMap<String, StoredFile>,
    /// Files and folders that git would ignore.
    pub ignored: usize,
    /// Those that a workflow has no use for.
    pub left_out: Vec<String>,
}

fn unreadable(error: JsValue) -> String {
    let cause = js_sys::Reflect::get(&error, &"message".into()).ok().and_then(|it| it.as_string());
    format!("the files cannot be read: {}", cause.unwrap_or_default())
}

impl Intake {
    async fn read(&self, path: &str) -> Result<Vec<u8>, String> {
        Ok(js_sys::Uint8Array::from(self.bytes(path).await.map_err(unreadable)?).to_vec())
    }

    /// Finds a file even if it is ignored.
    async fn measure(&self, path: &str) -> Result<Option<Bytes>, String> {
        Ok(self.size(path).await.map_err(unreadable)?.as_f64().map(|size| Bytes(size as u64)))
    }

    async fn decoded(&self, path: &str, size: Bytes, limit: usize) -> Result<String, String> {
        let limit = Bytes(limit as u64);
        if size > limit {
            return Err(format!("{} is larger than the limit of {limit}", quoted(path)));
        }
        decode(&self.read(path).await?).map(|it| it.text).map_err(|bad| {
            let line = LineIndex::new(&bad.text).position(bad.diagnostic.span.start).line;
            format!(
                "in {}, at line {line}, {}; save it as UTF-8",
                quoted(path),
                bad.diagnostic.message
            )
        })
    }

    /// The file of a usual name, or else the only one that is a job.
    async fn job_file(&self, listing: &Listing) -> Result<Option<(String, String)>, String> {
        for name in JOB_FILES {
            let Some(size) = self.measure(name).await? else { continue };
            let text = self.decoded(name, size, MAX_SPEC_BYTES).await?;
            if is_job(&text) {
                return Ok(Some((name.to_owned(), text)));
            }
        }
        let may_be = |path: &str| {
            !path.contains('/') && [".yaml", ".yml"].iter().any(|ending| path.ends_with(ending))
        };
        let mut jobs = Vec::new();
        for (path, size) in listing.files.iter().filter(|it| may_be(it.0)).take(MOST_CANDIDATES) {
            let text = self.decoded(path, *size, MAX_SPEC_BYTES).await.ok();
            jobs.extend(text.filter(|text| is_job(text)).map(|text| (path.clone(), text)));
        }
        Ok(jobs.pop().filter(|_| jobs.is_empty()))
    }

    /// `present` is the job that the files join, unless they bring their own. An error is a clause.
    pub async fn take(&self, present: Content) -> Result<Taken, String> {
        let listing = self.list(MAX_LISTED_FILES).await.map_err(unreadable)?.as_string();
        let listing: Listing =
            from_json(&listing.unwrap_or_default()).map_err(|it| it.to_string())?;
        let own = self.job_file(&listing).await?;
        let Listing { folder, mut files, ignored } = listing;
        let mut taken = Taken { ignored, ..Taken::default() };
        let (job, prefix) = match own {
            Some((path, text)) => {
                files.remove(&path);
                let text = in_a_text_box(&text);
                taken.job = Some((text.clone(), folder));
                (Content { text, ..Content::default() }, String::new())
            }
            None => (present, folder.map(|name| name + "/").unwrap_or_default()),
        };
        let format = format_of(&job.text);
        let needed: Vec<_> = match format {
            Format::Job => ESSENTIAL_FILES.map(str::to_owned).into(),
            Format::Workflow => local_paths(&job.text)
                .filter_map(|it| it.strip_prefix(&prefix))
                .map(str::to_owned)
                .collect(),
        };
        for path in &needed {
            files.extend(self.measure(path).await?.map(|size| (path.clone(), size)));
        }
        if format == Format::Job {
            within_limits(&job, &files, &prefix)?;
        }

        let mut room = TabRoom::default();
        job.files.values().for_each(|text| room.take(Bytes(text.len() as u64)));
        let mut files: Vec<_> = files.into_iter().collect();
        files.arrange_by_cached_key(|(path, _)| TabRoom::claim(&job.text, path));
        let mut rest = Vec::new();
        for (position, (path, size)) in files.into_iter().enumerate() {
            let name = format!("{prefix}{path}");
            check_path(&name).map_err(|fault| format!("{} {fault}", quoted(&name)))?;
            let may_open = position < MOST_TRIED && room.fits(size);
            let text = match format {
                Format::Workflow if needed.contains(&path) => {
                    Some(self.decoded(&path, size, MAX_EXPANDED_BYTES).await?)
                }
                _ if !may_open => None,
                Format::Workflow => decode(&self.read(&path).await?)
                    .ok()
                    .map(|it| it.text)
                    .filter(|it| !it.contains('\0')),
                // A job config's files reach it byte for byte.
                Format::Job => as_text(&self.read(&path).await?).map(str::to_owned),
            };
            match text {
                Some(text) => {
                    room.take(size);
                    taken.texts.insert(name, text);
                }
                None => rest.push(path),
            }
        }
        match format {
            Format::Workflow => taken.left_out = rest,
            Format::Job if rest.is_empty() => {}
            Format::Job => taken.stored = self.upload(rest, &prefix).await?,
        }
        Ok(taken)
    }

    async fn upload(
        &self,
        paths: Vec<String>,
        prefix: &str,
    ) -> Result<BTreeMap<String, StoredFile>, String> {
        let archive = self.archive(paths.clone()).await.map_err(unreadable)?;
        let mut stored =
            Client::new(Upload(archive)).store_files().await.map_err(|it| it.to_string())?;
        let mut all = BTreeMap::new();
        for (position, path) in paths.into_iter().enumerate() {
            let file = stored.remove(&position.to_string());
            let file = file.ok_or("the server did not get every file; try again")?;
            all.insert(format!("{prefix}{path}"), file);
        }
        Ok(all)
    }
}

/// What a workflow's text names, which need not be valid yet.
fn local_paths(text: &str) -> impl Iterator<Item = &str> {
    text.split("localpath").skip(1).filter_map(|after| {
        let value = after
            .trim_start_matches(['"', '\''])
            .strip_prefix(':')?
            .trim_start_matches([' ', '"', '\'']);
        Some(value.split(['"', '\'', ',', '}', '#', '\n']).next()?.trim().trim_start_matches("./"))
    })
}

fn within_limits(job: &Content, new: &BTreeMap<String, Bytes>, prefix: &str) -> Result<(), String> {
    const ADVICE: &str = "List what the job does not need in .gitignore";
    let texts = job.files.iter().map(|(path, text)| (path.clone(), Bytes(text.len() as u64)));
    let stored = job.stored.iter().map(|(path, file)| (path.clone(), file.size_bytes));
    let new = new.iter().map(|(path, size)| (format!("{prefix}{path}"), *size));
    let all: BTreeMap<_, _> = texts.chain(stored).chain(new).gather();
    if all.len() > MAX_LISTED_FILES {
        return Err(format!("that is more than the limit of {MAX_LISTED_FILES} files. {ADVICE}"));
    }
    let mut by_top_entry = BTreeMap::<&str, Bytes>::new();
    for (path, size) in &all {
        *by_top_entry.entry(path.split('/').next().unwrap_or(path)).or_default() +=
            *size + ENTRY_OVERHEAD;
    }
    let total: Bytes = by_top_entry.values().copied().sum();
    match by_top_entry.into_iter().max_by_key(|(_, size)| *size) {
        Some((largest, size)) if total > MAX_JOB_FOLDER => Err(format!(
            "the job's files would pass the limit of {MAX_JOB_FOLDER}; {} alone is {size}. {ADVICE}",
            quoted(largest)
        )),
        _ => Ok(()),
    }
}

/// Sends its archive as the body, for as long as that takes.
struct Upload(JsValue);

impl Transport for Upload {
    async fn send(&self, request: Request) -> slotwise_api::Result<Response> {
        let broke_off = |_| Error::Unreachable("the upload broke off".to_owned());
        let sent = Fetch::post(&request.path).body(self.0.clone()).map_err(broke_off)?;
        let answer = sent.send().await.map_err(broke_off)?;
        Ok(Response { status: answer.status(), body: answer.binary().await.map_err(broke_off)? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_workflows_files_are_found_in_any_style() {
        let text =
            "- localpath: ./a b.py  # c\n- {localpath: 'x/y.sh', path: /y}\n{\"localpath\": \"z\"}";
        assert_eq!(local_paths(text).collect::<Vec<_>>(), ["a b.py", "x/y.sh", "z"]);
    }

    #[test]
    fn a_folder_over_the_limit_is_refused_with_what_fills_it() {
        let files = [("a/1", 200), ("a/2", 100), ("b", 1)]
            .map(|(path, size)| (path.to_owned(), Bytes::mib(size)));
        let why = within_limits(&Content::default(), &files.into(), "").unwrap_err();
        assert!(why.contains("limit of 256Mi; `a` alone is 300Mi"), "{why}");
    }
}
