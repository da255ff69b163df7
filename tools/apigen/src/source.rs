//! The description's files, and positions in them.

use std::ops::Deref;
use std::path::Path;
use std::{fmt, fs};

use ron::extensions::Extensions;
use serde::{Deserialize, Deserializer};

use crate::model::Item;

/// Something wrong with the description. It prints as `file:line: cause`.
#[derive(Debug)]
pub struct Mistake(String);

impl fmt::Display for Mistake {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Mistake {}

/// An identifier that remembers where it was written.
#[derive(Clone, Debug)]
pub(crate) struct Name {
    text: String,
    /// RON keeps no positions, but it lends strings out of its input: the address is one.
    address: usize,
}

impl Name {
    /// A name that the description implies, blamed on the place of this one.
    pub fn implying(&self, text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            address: self.address,
        }
    }
}

impl<'de> Deserialize<'de> for Name {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = <&str>::deserialize(deserializer)?;
        let is_identifier = text.starts_with(|first: char| first.is_ascii_alphabetic())
            && text
                .chars()
                .all(|each| each.is_ascii_alphanumeric() || each == '_');
        if !is_identifier {
            return Err(serde::de::Error::custom(format!(
                "`{text}` is not an identifier"
            )));
        }
        Ok(Self {
            text: text.to_owned(),
            address: text.as_ptr().addr(),
        })
    }
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}

impl PartialEq for Name {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl fmt::Display for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}

struct File {
    /// With its directory's name, as in `api/queue.ron`.
    path: String,
    topic: String,
    text: String,
}

/// The text of every file of a description.
pub(crate) struct Sources(Vec<File>);

impl Sources {
    /// Reads the `.ron` files of a directory, in the order of their names.
    pub fn read(directory: &Path) -> Result<Self, Mistake> {
        let unreadable = |path: &Path, cause| Mistake(format!("{}: {cause}", path.display()));
        let mut files = Vec::new();
        for entry in fs::read_dir(directory).map_err(|cause| unreadable(directory, cause))? {
            let path = entry.map_err(|cause| unreadable(directory, cause))?.path();
            if path.extension().is_some_and(|extension| extension == "ron") {
                let folder = directory.file_name().unwrap_or_default().display();
                let topic = path.file_stem().unwrap_or_default().display().to_string();
                let text = fs::read_to_string(&path).map_err(|cause| unreadable(&path, cause))?;
                files.push(File {
                    path: format!("{folder}/{topic}.ron"),
                    topic,
                    text,
                });
            }
        }
        files.sort_by(|left, right| left.path.cmp(&right.path));
        Ok(Self(files))
    }

    pub fn parse(&self) -> Result<Vec<Item>, Mistake> {
        let options = ron::Options::default().with_default_extension(
            Extensions::IMPLICIT_SOME | Extensions::UNWRAP_VARIANT_NEWTYPES,
        );
        let mut items = Vec::new();
        for file in &self.0 {
            items.extend(options.from_str::<Vec<Item>>(&file.text).map_err(|error| {
                Mistake(format!(
                    "{}:{}: {}",
                    file.path, error.span.end.line, error.code
                ))
            })?);
        }
        Ok(items)
    }

    fn find(&self, name: &Name) -> (&File, usize) {
        let within = |file: &File| {
            let offset = name.address.checked_sub(file.text.as_ptr().addr())?;
            (offset < file.text.len()).then_some(offset)
        };
        let found = self.0.iter().find_map(|file| Some((file, within(file)?)));
        found.expect("every name is borrowed from one of the files")
    }

    pub fn topics(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|file| &*file.topic)
    }

    /// The name of the file that holds `name`, which is also the Rust module that serves it.
    pub fn topic(&self, name: &Name) -> &str {
        &self.find(name).0.topic
    }

    /// Where `name` is written, as `file:line`.
    pub fn place(&self, name: &Name) -> String {
        let (file, offset) = self.find(name);
        format!(
            "{}:{}",
            file.path,
            file.text[..offset].matches('\n').count() + 1
        )
    }

    pub fn blame(&self, name: &Name, cause: impl fmt::Display) -> Mistake {
        Mistake(format!("{}: {cause}", self.place(name)))
    }
}
