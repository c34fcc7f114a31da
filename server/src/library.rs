//! Jobs that are kept to be opened again: templates, shared drafts, and those of earlier runs.

use slotwise_api::{NewTemplateVersion, ProblemCode, RunSource, Submission, Team, TemplateVersion};
use slotwise_spec::limits::MAX_SPEC_BYTES;
use slotwise_spec::{self as spec, Format, Overrides};
use slotwise_units::{Bytes, Priority};

use crate::admission::{not_valid, uploaded};
use crate::app::{App, off_thread};
use crate::error::{Refusal, Result, check_name};
use crate::model::{Given, Job};
use crate::secrets::new_id;
use crate::store::{Account, RunHead};
use crate::{clock, job_files, retention};

/// As JSON. Stored files do not count, as they are not copied.
const MAX_KEPT_JOB: Bytes = Bytes::mib(8);
const MOST_TEMPLATES: usize = 200;
const MOST_VERSIONS: u32 = 1000;
const LONGEST_NOTE: usize = 200;

pub async fn source_of(app: &App, head: &RunHead, reader: &Account) -> Result<RunSource> {
    let text = app.store.run_source(head.key).await?.unwrap_or_default();
    // Only those who could run it again, as people pass keys that way.
    let run = if reader.acts_for(head.team) { app.store.run(head.key).await? } else { None };
    let Overrides { set, set_string, .. } = run.map(|run| run.info.job.values).unwrap_or_default();
    Ok(RunSource { text, values: set.into_iter().chain(set_string).collect() })
}

/// What would submit the run's job again.
pub async fn submission_of(app: &App, head: RunHead) -> Result<Submission> {
    let (_pin, removals) = retention::pin_run(app, head.key).await?;
    retention::check_kept(&format!("the job folder of {}", head.summary.id), removals.folder)?;
    let run = app.store.run(head.key).await?;
    let run = run.ok_or_else(|| Refusal::not_found("run", &head.summary.id))?;
    let Job { values, given: Given { name, files, set_env, command, labels }, folder, .. } =
        run.info.job;
    let job = Submission {
        text: app.store.run_source(head.key).await?.unwrap_or_default(),
        name,
        files,
        set: values.set,
        set_string: values.set_string,
        set_env,
        command,
        labels,
        pool: Some(head.summary.pool),
        team: Some(head.summary.team),
        priority: head.summary.priority,
        ..Submission::default()
    };
    match folder {
        Some(folder) => job_files::unpack(app, &folder, job).await,
        None => Ok(job),
    }
}

/// Returns the link's id.
pub async fn share(app: &App, account: &Account, team: Team, job: Submission) -> Result<String> {
    let (job, id) = (to_keep(app, account, &team, job).await?, new_id());
    let (folders, _pins) = job_files::pin(app, &job).await?;
    app.store.add_share(&id, team.id, account.id, &job, &folders, clock::now()).await?;
    Ok(id)
}

pub async fn publish(
    app: &App,
    account: &Account,
    team: Team,
    name: String,
    NewTemplateVersion { note, job }: NewTemplateVersion,
) -> Result<TemplateVersion> {
    if name.contains('@') {
        return Err(Refusal::invalid("a template's name has no `@`, which comes before a version"));
    }
    check_name("template", &name)?;
    let note = note.trim().to_owned();
    if note.chars().count() > LONGEST_NOTE || note.contains(char::is_control) {
        return Err(Refusal::invalid(format!(
            "a note is one line of at most {LONGEST_NOTE} characters"
        )));
    }
    let job = Submission { priority: Priority::default(), ..job };
    let job = to_keep(app, account, &team, job).await?;
    let job = off_thread(move || {
        let checked = job.with_source(|source| spec::check(&source));
        match checked.lacks_only_values() {
            true => Ok(job),
            false => Err(not_valid("the template", spec::locate(&job.text, &checked.diagnostics))),
        }
    })
    .await??;
    let (folders, _pins) = job_files::pin(app, &job).await?;
    let (author, published_at) = (account.user.name.clone(), clock::now());
    let mut new = TemplateVersion { team: team.name, name, version: 0, note, author, published_at };
    loop {
        let versions = app.store.template_versions(team.id, &new.name).await?;
        new.version = versions.first().map_or(1, |latest| latest.version + 1);
        check_room(app, &new).await?;
        if app.store.add_template(team.id, account.id, &new, &job, &folders).await? {
            return Ok(new);
        }
    }
}

async fn check_room(app: &App, new: &TemplateVersion) -> Result<()> {
    let of_team = |all: Vec<TemplateVersion>| all.iter().filter(|it| it.team == new.team).count();
    if new.version > MOST_VERSIONS {
        let message = format!("a template has at most {MOST_VERSIONS} versions; use another name");
        Err(Refusal::conflict(message))
    } else if new.version == 1 && of_team(app.store.templates(None).await?) >= MOST_TEMPLATES {
        Err(Refusal::conflict(format!("a team has at most {MOST_TEMPLATES} templates; delete one")))
    } else {
        Ok(())
    }
}

/// The job with nothing in it that only its sender can use.
async fn to_keep(app: &App, account: &Account, team: &Team, job: Submission) -> Result<Submission> {
    let too_large = |what, limit: Bytes| {
        Refusal::new(ProblemCode::TooLarge, format!("{what} larger than the limit of {limit}"))
    };
    if job.text.len() > MAX_SPEC_BYTES {
        return Err(too_large("the job's text is", Bytes(MAX_SPEC_BYTES as u64)));
    }
    let job = match uploaded(app, account.id, &job).await? {
        Some((folder, _pin)) => job_files::unpack(app, &folder, job).await?,
        None => job,
    };
    // A workflow's files are no folder: a `localpath` may lead upwards.
    if spec::format_of(&job.text) == Format::Job || !job.stored_files.is_empty() {
        job_files::check(app, &job)?;
    }
    if serde_json::to_vec(&job).expect("its keys are strings").len() as u64 > MAX_KEPT_JOB.0 {
        return Err(too_large("the job and its text files are", MAX_KEPT_JOB));
    }
    Ok(Submission { team: Some(team.name.clone()), key: None, ..job })
}
