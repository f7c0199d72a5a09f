//! A list in a plain JSON file, which is read again when it changes, so that deleting the file forgets what it held.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use wisp_types::Failure;

use crate::{read_text, write_private};

const VERSION: u32 = 1;
const MAX_BYTES: u64 = 64 << 20;

/// Enough of a file's metadata to tell that it has changed.
type Stamp = Option<(u64, u64, i64, i64)>;

pub struct ListFile<T> {
    path: PathBuf,
    /// The list's key, beside `version`.
    key: &'static str,
    items: Vec<T>,
    stamp: Stamp,
}

impl<T: Serialize + DeserializeOwned> ListFile<T> {
    pub fn new(path: PathBuf, key: &'static str) -> Self {
        Self { path, key, items: Vec::new(), stamp: None }
    }

    pub fn items(&mut self) -> Result<&[T], Failure> {
        let stamp = self.path.metadata().ok().map(|file| (file.ino(), file.len(), file.ctime(), file.ctime_nsec()));
        if stamp != self.stamp {
            // Until it reads cleanly, nothing in it counts.
            (self.items, self.stamp) = (Vec::new(), None);
            self.items = self.read().map_err(|problem| {
                let path = self.path.display();
                Failure::runtime(format!(
                    "{path} cannot be read ({problem}); mend it, or delete it to forget its {}",
                    self.key
                ))
            })?;
            self.stamp = stamp;
        }
        Ok(&self.items)
    }

    fn read(&self) -> io::Result<Vec<T>> {
        let text = read_text(&self.path, MAX_BYTES)?.unwrap_or_default();
        if text.trim().is_empty() {
            return Ok(Vec::new());
        }
        let file: Value = serde_json::from_str(&text)?;
        if file["version"] != VERSION {
            return Err(io::Error::other(format!(
                "its version is {}, and this release reads only {VERSION}",
                file["version"]
            )));
        }
        Ok(serde_json::from_value(file[self.key].clone())?)
    }

    pub fn save(&mut self, items: &[T]) -> Result<(), Failure> {
        serde_json::to_value(items)
            .map_err(io::Error::from)
            .and_then(|items| {
                write_private(&self.path, format!("{:#}\n", json!({ "version": VERSION, self.key: items })).as_bytes())
            })
            .map_err(|error| Failure::runtime(format!("cannot write {}: {error}", self.path.display())))
    }
}
