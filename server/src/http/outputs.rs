//! An attempt's output folder: whole, or file by file.

use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_LENGTH, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use slotwise_api::{ByteRange, EntryKind, FileRange, FolderListing, FolderRange};
use slotwise_units::AttemptId;

use super::attempts::visible;
use super::{Shared, replies};
use crate::app::{App, off_thread};
use crate::blobs::Blob;
use crate::error::{Refusal, Result};
use crate::retention::{check_kept, check_whole};
use crate::store::Account;

const PAGE: usize = 200;

/// An attempt's output folder, as a tar archive
#[utoipa::path(get, path = "/api/v1/attempts/{attempt}/output", operation_id = "output", tag = "runs", params(("attempt" = String, Path), ByteRange), responses((status = OK, content_type = "application/x-tar")))]
pub async fn whole(
    State(app): Shared,
    Extension(account): Extension<Account>,
    Path(attempt): Path<AttemptId>,
    Query(range): Query<ByteRange>,
) -> Result<Response> {
    let archive = replies::blob(&app, output_of(&app, &account, attempt).await?, range).await?;
    Ok(replies::as_download(&format!("output-{attempt}"), archive))
}

/// What is in one folder of an attempt's output
#[utoipa::path(get, path = "/api/v1/attempts/{attempt}/output/folder", operation_id = "output_folder", tag = "runs", params(("attempt" = String, Path), FolderRange), responses((status = OK, body = FolderListing)))]
pub async fn folder(
    State(app): Shared,
    Extension(account): Extension<Account>,
    Path(attempt): Path<AttemptId>,
    Query(FolderRange { path, offset }): Query<FolderRange>,
) -> Result<Json<FolderListing>> {
    let archive = app.archives.index(&app.blobs, output_of(&app, &account, attempt).await?).await?;
    let list = move || {
        let all = archive.list(&path).ok_or_else(|| Refusal::not_found("output folder", &path))?;
        let total = all.len() as u32;
        let entries = all.into_iter().skip(offset as usize).take(PAGE).collect();
        Ok(Json(FolderListing { entries, total, incomplete: archive.is_cut }))
    };
    off_thread(list).await?
}

/// One file of an attempt's output, as a download
#[utoipa::path(get, path = "/api/v1/attempts/{attempt}/output/file", operation_id = "output_file", tag = "runs", params(("attempt" = String, Path), FileRange), responses((status = OK, content_type = "application/octet-stream")))]
pub async fn file(
    State(app): Shared,
    Extension(account): Extension<Account>,
    Path(attempt): Path<AttemptId>,
    Query(FileRange { path, offset, limit }): Query<FileRange>,
) -> Result<Response> {
    let blob = output_of(&app, &account, attempt).await?;
    let archive = app.archives.index(&app.blobs, blob.clone()).await?;
    let entry = archive.entries.get(&path).filter(|entry| entry.kind == EntryKind::File);
    let entry = entry.ok_or_else(|| Refusal::not_found("output file", &path))?;
    let offset = offset.min(entry.size.0);
    let limit = Some(limit.unwrap_or(u64::MAX).min(entry.size.0 - offset));
    let (length, data) =
        app.blobs.read(blob, ByteRange { offset: entry.offset + offset, limit }).await?;
    let headers = [
        // Whatever its name says, a browser must save it and never show it as a page of ours.
        (CONTENT_TYPE, "application/octet-stream".to_owned()),
        (CONTENT_DISPOSITION, attachment(path.rsplit('/').next().unwrap_or_default())),
        (CONTENT_LENGTH, length.0.to_string()),
    ];
    Ok((headers, Body::from_stream(data)).into_response())
}

/// In RFC 8187's form, with nothing but letters, digits and dots left unescaped.
fn attachment(name: &str) -> String {
    let escape = |byte: u8| match byte.is_ascii_alphanumeric() || byte == b'.' {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    format!("attachment; filename*=UTF-8''{}", name.bytes().map(escape).collect::<String>())
}

async fn output_of(app: &App, account: &Account, attempt: AttemptId) -> Result<Blob> {
    let stored = visible(app, account, attempt).await?;
    if !stored.attempt.counts() || stored.remains.is_none_or(|remains| remains.output.is_zero()) {
        return Err(Refusal::not_found("output of attempt", attempt));
    }
    check_kept("the output", app.store.removals(attempt.run).await?.and_then(|it| it.outputs))?;
    let output = Blob::Output(attempt);
    check_whole(app, &output, stored.remains.unwrap_or_default().output).await.map(|()| output)
}
