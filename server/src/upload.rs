//! Writes a new folder to the store. The database hears of each piece first, so that whatever an
//! error, a client that hangs up or a crash leaves behind is found and removed.

use bytes::Bytes as Buffer;
use slotwise_units::{Bytes, Timestamp, UserId};

use crate::app::App;
use crate::blobs::Blob;
use crate::error::Result;
use crate::model::Folder;
use crate::retention::{Pin, Subject};
use crate::secrets::new_id;

pub struct Upload<'a> {
    app: &'a App,
    folder: Folder,
    pin: Pin,
    length: u64,
}

impl<'a> Upload<'a> {
    pub async fn begin(app: &'a App, uploader: UserId) -> Self {
        let folder = Folder { uploader, id: new_id() };
        let pin = app.retention.pins.pin(Subject::Folder(folder.id.clone())).await;
        Self { app, folder, pin, length: 0 }
    }

    pub const fn length(&self) -> u64 {
        self.length
    }

    pub async fn write(&mut self, piece: Buffer) -> Result<()> {
        self.append(piece, None).await
    }

    /// With `offered_at`, it is kept for its sender to use. Otherwise a run must take it while it is
    /// pinned.
    pub async fn finish(
        mut self,
        last: Buffer,
        offered_at: Option<Timestamp>,
    ) -> Result<(Folder, Pin)> {
        self.append(last, offered_at).await?;
        self.app.blobs.close(&Blob::Folder(self.folder.clone())).await?;
        Ok((self.folder, self.pin))
    }

    async fn append(&mut self, piece: Buffer, offered_at: Option<Timestamp>) -> Result<()> {
        let (app, blob) = (self.app, Blob::Folder(self.folder.clone()));
        let length = Bytes(self.length + piece.len() as u64);
        app.store.note_folder(&self.folder, length, offered_at).await?;
        self.length = app.blobs.append(&blob, self.length, piece).await?.0;
        Ok(())
    }
}
