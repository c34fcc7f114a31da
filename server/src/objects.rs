//! The object store: a folder or an S3 bucket, and the mark by which its database knows it.

use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt};
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Key};
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::{ObjectStore, ObjectStoreExt, PutMode, PutPayload, RetryConfig, UpdateVersion};
use slotwise_api::agent::ClusterId;
use slotwise_api::root_cause;
use slotwise_units::Bytes;

use crate::store::Database;
use crate::{Error, secrets};

/// The database's fact: the mark's name, a space, and the store in words.
pub const FACT: &str = "objects";
/// Holds `CLUSTER.RANDOM`.
const MARKS: &str = "cluster";
const COPIES_AT_ONCE: usize = 8;

#[derive(Clone)]
pub struct Objects {
    pub store: Arc<dyn ObjectStore>,
    /// Where it is, if it is on a file system.
    pub folder: Option<std::path::PathBuf>,
    /// Whether a write can be made to depend on what is there.
    is_conditional: bool,
    place: String,
}

impl Objects {
    pub fn in_folder(folder: &std::path::Path) -> object_store::Result<Self> {
        let store = LocalFileSystem::new_with_prefix(folder)?.with_fsync(true);
        let place = format!("the folder {}", folder.display());
        Ok(Self {
            store: Arc::new(store),
            folder: Some(folder.to_owned()),
            is_conditional: false,
            place,
        })
    }

    /// `url` is `s3://BUCKET/PREFIX`. All else comes from the `AWS_*` variables.
    pub fn in_bucket(url: &str) -> Result<Self, Error> {
        let refuse = |cause: &str| Error::Objects { place: url.to_owned(), cause: cause.into() };
        let path = url.strip_prefix("s3://").ok_or_else(|| refuse("it must begin with s3://"))?;
        let (bucket, prefix) = path.split_once('/').unwrap_or((path, ""));
        let is_plain =
            |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        if bucket.is_empty() || !is_plain(bucket) {
            return Err(refuse("that is not a bucket's name"));
        }
        let prefix = Path::parse(prefix).map_err(|error| refuse(&error.to_string()))?;

        let builder = AmazonS3Builder::from_env();
        let setting = |key| builder.get_config_value(&key);
        // The library panics on text that cannot go in a host's name or in a header.
        if setting(Key::Region).is_some_and(|region| !is_plain(&region)) {
            return Err(refuse("AWS_REGION is not a region's name"));
        }
        let keys = [Key::AccessKeyId, Key::SecretAccessKey, Key::Token].map(setting);
        if !keys.iter().flatten().all(|key| key.bytes().all(|byte| byte.is_ascii_graphic())) {
            return Err(refuse("a key in the AWS_ variables has a space or a line break in it"));
        }
        let endpoint = setting(Key::S3Endpoint).or(setting(Key::Endpoint));
        if let Some(endpoint) = &endpoint {
            let parsed =
                endpoint.parse::<axum::http::Uri>().ok().zip(url::Url::parse(endpoint).ok());
            if !parsed.is_some_and(|(_, url)| matches!(url.scheme(), "http" | "https")) {
                return Err(refuse("AWS_ENDPOINT_URL must be like https://s3.example.org"));
            }
            // The library would go and ask Amazon's metadata service, which is not this store's.
            let ways_in = [Key::AccessKeyId, Key::RoleArn, Key::ContainerCredentialsFullUri];
            if ways_in.map(setting).iter().all(Option::is_none) {
                return Err(refuse("set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"));
            }
        }
        let is_conditional = setting(Key::ConditionalPut).is_none_or(|it| it.trim() != "disabled");
        // Agents and commands try again by themselves, and should hear of a fault soon.
        let retry_timeout = Duration::from_secs(20);
        let bucket = builder
            .with_allow_http(endpoint.is_some_and(|endpoint| endpoint.starts_with("http://")))
            .with_retry(RetryConfig { max_retries: 4, retry_timeout, ..RetryConfig::default() })
            .with_bucket_name(bucket)
            .build()
            .map_err(|error| refuse(&explain(&error)))?;
        let store = Arc::new(PrefixStore::new(bucket, prefix));
        Ok(Self { store, folder: None, is_conditional, place: url.to_owned() })
    }

    /// Every attempt's end asks what it has left, which is often nothing. A listing costs far more
    /// than this, and a turn on another thread.
    pub fn surely_lacks(&self, prefix: &Path) -> bool {
        let found = self.folder.as_ref().map(|folder| folder.join(prefix.as_ref()).try_exists());
        matches!(found, Some(Ok(false)))
    }

    /// Fails if the object is no longer as the writer saw it: at version `seen`, or absent. So the
    /// write that a former leader was paused in the middle of cannot undo its successor's.
    pub async fn put(
        &self,
        path: &Path,
        payload: PutPayload,
        seen: Option<UpdateVersion>,
    ) -> object_store::Result<UpdateVersion> {
        let mode = match seen {
            _ if !self.is_conditional => PutMode::Overwrite,
            Some(version) => PutMode::Update(version),
            None => PutMode::Create,
        };
        Ok(self.store.put_opts(path, payload, mode.into()).await?.into())
    }

    /// Checks that this store works and is the database's own, as it becomes if the database has
    /// none. Returns the database's [`FACT`].
    pub async fn bind(&self, database: &Database) -> Result<String, Error> {
        let (mark, proposal) = self.new_mark(&database.cluster).await?;
        let bound = async {
            if database.fact(FACT).await?.is_none() {
                self.check_unclaimed(&database.cluster).await?;
            }
            let fact = database.settle(FACT, &proposal).await?;
            let (name, theirs) = fact.split_once(' ').unwrap_or((&fact, ""));
            match self.store.head(&Path::from_iter([MARKS, name])).await {
                Ok(_) => Ok(fact),
                Err(object_store::Error::NotFound { .. }) => {
                    Err(Error::OtherObjects { ours: self.place.clone(), theirs: theirs.to_owned() })
                }
                Err(error) => Err(self.failed(error)),
            }
        };
        let bound = bound.await;
        // After any other failure, the database may yet have taken this mark.
        if matches!(&bound, Err(Error::OtherObjects { .. } | Error::ForeignObjects(_)))
            || bound.as_ref().is_ok_and(|fact| *fact != proposal)
        {
            self.store.delete(&mark).await.map_err(|error| self.failed(error))?;
        }
        bound
    }

    /// Writes it twice, to try both kinds of write. Returns it with the [`FACT`] that would name it.
    pub async fn new_mark(&self, cluster: &ClusterId) -> Result<(Path, String), Error> {
        let name = format!("{}.{}", cluster.0, secrets::new_id());
        let (path, mut seen) = (Path::from_iter([MARKS, &name]), None);
        for _ in 0..2 {
            let text = "By this, a Slotwise database knows its own logs and files. Keep it.\n";
            seen = Some(self.put(&path, text.into(), seen).await.map_err(|e| self.failed(e))?);
        }
        Ok((path, format!("{name} {}", self.place)))
    }

    /// Two clusters' runs would have the same names.
    pub async fn check_unclaimed(&self, cluster: &ClusterId) -> Result<(), Error> {
        let marks: Vec<_> =
            self.store.list(Some(&MARKS.into())).try_collect().await.map_err(|e| self.failed(e))?;
        let mut names = marks.iter().filter_map(|mark| mark.location.filename());
        match names.all(|name| name.starts_with(&cluster.0)) {
            true => Ok(()),
            false => Err(Error::ForeignObjects(self.place.clone())),
        }
    }

    /// Copies every object but the marks, and reads each back. Returns their number and size.
    pub async fn copy_to(&self, target: &Self) -> Result<(u64, Bytes), Error> {
        let is_wanted = |path: &Path| !path.prefix_matches(&MARKS.into());
        let paths = self.store.list(None).map_ok(|object| object.location);
        let paths = paths.try_filter(|path| std::future::ready(is_wanted(path)));
        let copies = paths.map(async |path| {
            let path = path.map_err(|error| self.failed(error))?;
            let data = self.read(&path).await?;
            target.store.put(&path, data.clone().into()).await.map_err(|e| target.failed(e))?;
            if target.read(&path).await? != data {
                let cause = format!("{path} does not read back as it was written");
                return Err(Error::Objects { place: target.place.clone(), cause });
            }
            Ok(Bytes(data.len() as u64))
        });
        let add = async |(count, total), size| Ok((count + 1, total + size));
        copies.buffer_unordered(COPIES_AT_ONCE).try_fold((0, Bytes::ZERO), add).await
    }

    async fn read(&self, path: &Path) -> Result<bytes::Bytes, Error> {
        async { self.store.get(path).await?.bytes().await }.await.map_err(|e| self.failed(e))
    }

    fn failed(&self, error: object_store::Error) -> Error {
        Error::Objects { place: self.place.clone(), cause: explain(&error) }
    }
}

/// The library's own words repeat each other, and quote the store's XML.
fn explain(error: &object_store::Error) -> String {
    use object_store::Error::{PermissionDenied, Unauthenticated};
    let root = root_cause(error);
    let code = root.split_once("<Code>").and_then(|(_, rest)| rest.split_once('<'));
    match (code.map(|(code, _)| code), error) {
        (Some("NoSuchBucket"), _) => "there is no such bucket; create it first".to_owned(),
        (Some("NotImplemented"), _) => {
            "it has no conditional writes; set AWS_CONDITIONAL_PUT=disabled".to_owned()
        }
        (code, PermissionDenied { .. } | Unauthenticated { .. }) => format!(
            "the keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY are refused ({})",
            code.unwrap_or("no reason given")
        ),
        _ => root,
    }
}
