//! Inputs, outputs and checkpoints in S3. Nothing larger than a few parts is held in memory.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use futures_util::stream::Peekable;
use futures_util::{Stream, StreamExt, TryStreamExt};
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::path::Path as Key;
use object_store::{
    ClientOptions, ObjectMeta, ObjectStore, ObjectStoreExt, PutPayload, RetryConfig, WriteMultipart,
};
use slotwise_api::agent::S3Location;
use slotwise_api::root_cause;
use tokio::task::JoinSet;

use crate::error::about;
use crate::files::selection::{Piece, Version};
use crate::files::{Filter, Folder, pipe};

const SMALLEST_PART: u64 = 8 << 20;
/// S3 allows 10,000.
const MOST_PARTS: u64 = 9000;
const TRANSFERS_AT_ONCE: usize = 8;

/// An object, or the objects under a prefix.
pub struct Bucket {
    store: AmazonS3,
    key: Key,
}

pub fn url(location: &S3Location) -> String {
    format!("s3://{}/{}", location.bucket, location.key)
}

impl Bucket {
    pub fn new(location: &S3Location) -> io::Result<Self> {
        let options = ClientOptions::new()
            .with_allow_http(true)
            .with_timeout_disabled()
            .with_read_timeout(Duration::from_secs(120));
        // Given no keys at all, the library would go and ask a cloud's metadata service.
        let keys = location.keys.as_ref();
        let mut builder = AmazonS3Builder::new()
            .with_client_options(options)
            .with_retry(RetryConfig { max_retries: 7, ..RetryConfig::default() })
            .with_bucket_name(&location.bucket)
            .with_access_key_id(keys.map_or("", |keys| &keys.access_key_id))
            .with_secret_access_key(keys.map_or("", |keys| &keys.secret_access_key))
            .with_skip_signature(keys.is_none());
        if let Some(endpoint) = &location.endpoint {
            check_endpoint(endpoint)?;
            builder = builder.with_endpoint(endpoint);
        }
        if let Some(region) = &location.region {
            builder = builder.with_region(region);
        }
        // The library panics on text that cannot go in a host's name or in a header.
        let texts = location.region.iter().chain(keys.map(|keys| &keys.access_key_id));
        let plain = |c: char| c.is_ascii_alphanumeric() || "-_.:@+=".contains(c);
        if !texts.chain([&location.bucket]).all(|text| text.chars().all(plain)) {
            return Err(io::Error::other(
                "the bucket, region or access key id has a stray character",
            ));
        }
        let key = Key::parse(&location.key).map_err(io::Error::other)?;
        Ok(Self { store: builder.build().map_err(explain)?, key })
    }

    /// One object arrives under its own name, and those under a prefix by the rest of theirs.
    pub async fn download(&self, folder: &Folder, filter: &Filter) -> io::Result<()> {
        let mut objects = self.list().await?;
        objects.retain(|(path, _)| filter.keeps(path));
        // An empty object with others below it is how consoles mark a folder.
        let folders: HashSet<PathBuf> =
            objects.iter().flat_map(|(path, _)| path.ancestors().skip(1)).map(Into::into).collect();
        objects.retain(|(path, object)| object.size > 0 || !folders.contains(path));
        let fetch = |(path, object)| self.fetch(folder, path, object);
        let fetches = futures_util::stream::iter(objects).map(fetch);
        fetches.buffer_unordered(TRANSFERS_AT_ONCE).try_collect().await
    }

    async fn list(&self) -> io::Result<Vec<(PathBuf, ObjectMeta)>> {
        if let Some(name) = self.key.filename()
            && let Ok(object) = self.store.head(&self.key).await
        {
            return Ok(vec![(name.into(), object)]);
        }
        let objects: Vec<_> =
            self.store.list(Some(&self.key)).try_collect().await.map_err(explain)?;
        if objects.is_empty() {
            return Err(io::Error::other("there is no such object, nor any under that prefix"));
        }
        let relative = |object: ObjectMeta| {
            let path = Path::new(object.location.as_ref()).strip_prefix(self.key.as_ref()).ok()?;
            path.file_name()?;
            Some((path.to_owned(), object))
        };
        Ok(objects.into_iter().filter_map(relative).collect())
    }

    async fn fetch(&self, folder: &Folder, path: PathBuf, object: ObjectMeta) -> io::Result<()> {
        let mut file = folder.create_file(&path, 0o644).map_err(about(path.display()))?;
        if object.size == 0 {
            return Ok(());
        }
        let body = self.store.get(&object.location).await.map_err(explain)?.into_stream();
        pipe::consume(body.map_err(explain), move |mut data| {
            io::copy(&mut data, &mut file).map(drop)
        })
        .await
    }

    /// Stores each file under the prefix, and returns which they were.
    pub async fn upload(
        &self,
        pieces: impl Stream<Item = io::Result<Piece>> + Unpin,
    ) -> io::Result<Vec<(PathBuf, Version)>> {
        let (mut pieces, mut small, mut sent) = (pieces.peekable(), JoinSet::new(), Vec::new());
        while let Some(Piece::File(path, version)) = pieces.try_next().await? {
            let key =
                Key::parse(format!("{}/{}", self.key, path.display())).map_err(io::Error::other)?;
            if version.size > SMALLEST_PART {
                self.put_parts(&key, version.size, &mut pieces).await?;
            } else {
                let (mut data, store) = (Vec::new(), self.store.clone());
                while let Some(chunk) = next_data(&mut pieces).await? {
                    data.push(chunk);
                }
                small.spawn(async move { store.put(&key, PutPayload::from_iter(data)).await });
                settle(&mut small, TRANSFERS_AT_ONCE).await?;
            }
            sent.push((path, version));
        }
        settle(&mut small, 0).await.map(|()| sent)
    }

    async fn put_parts(
        &self,
        key: &Key,
        size: u64,
        pieces: &mut Peekable<impl Stream<Item = io::Result<Piece>> + Unpin>,
    ) -> io::Result<()> {
        let upload = self.store.put_multipart(key).await.map_err(explain)?;
        let part = SMALLEST_PART.max(size / MOST_PARTS);
        let mut parts = Unfinished(None);
        let writer = parts.0.insert(WriteMultipart::new_with_chunk_size(upload, part as usize));
        while let Some(chunk) = next_data(pieces).await? {
            writer.wait_for_capacity(TRANSFERS_AT_ONCE / 2).await.map_err(explain)?;
            writer.put(chunk);
        }
        writer.wait_for_capacity(0).await.map_err(explain)?;
        if let Some(writer) = parts.0.take() {
            writer.finish().await.map_err(explain)?;
        }
        Ok(())
    }
}

/// Aborts an upload that fails or is dropped, whose parts the store would keep and charge for.
struct Unfinished(Option<WriteMultipart>);

impl Drop for Unfinished {
    fn drop(&mut self) {
        if let (Some(writer), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current())
        {
            runtime.spawn(writer.abort());
        }
    }
}

fn check_endpoint(endpoint: &str) -> io::Result<()> {
    let web =
        reqwest::Url::parse(endpoint).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
    if web && endpoint.chars().all(|c| c.is_ascii_graphic()) {
        return Ok(());
    }
    Err(io::Error::other(format!("the endpoint {endpoint:?} is not an http or https URL")))
}

/// More of the current file, or `None` at its end. An error must not pass for an end, or half a
/// file would replace a whole one.
async fn next_data(
    pieces: &mut Peekable<impl Stream<Item = io::Result<Piece>> + Unpin>,
) -> io::Result<Option<bytes::Bytes>> {
    let next = std::pin::Pin::new(pieces).next_if(|piece| !matches!(piece, Ok(Piece::File(..))));
    Ok(match next.await.transpose()? {
        Some(Piece::Data(chunk)) => Some(chunk),
        _ => None,
    })
}

async fn settle<T: 'static>(
    puts: &mut JoinSet<object_store::Result<T>>,
    most: usize,
) -> io::Result<()> {
    while puts.len() > most {
        if let Some(put) = puts.join_next().await {
            put?.map_err(explain)?;
        }
    }
    Ok(())
}

/// The server's own sentence where it sent one, in place of the whole request and reply.
fn explain(error: object_store::Error) -> io::Error {
    let text = error.to_string();
    let said = text.split_once("<Message>").and_then(|(_, rest)| rest.split_once("</Message>"));
    io::Error::other(said.map_or_else(|| root_cause(&error), |(message, _)| message.to_owned()))
}
