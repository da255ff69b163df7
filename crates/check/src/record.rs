//! What the checker writes down for `offload check`, one JSON value to a line. Both are built with
//! this file.

#![allow(dead_code, reason = "each side uses a part")]

use serde::{Deserialize, Serialize};

/// Names the directory in which each process writes a file of records.
pub const DIRECTORY: &str = "OFFLOAD_CHECK_DIRECTORY";
pub const EXTENSION: &str = "records";

#[derive(Serialize, Deserialize)]
pub enum Record {
    Fact(Fact),
    Finding(Finding),
    /// Of the finding with this index in the file. A later one replaces an earlier.
    Count(usize, u64),
}

/// What decides which rules can run.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Fact {
    Started,
    /// A construct has run.
    OpenMp,
    Launch,
    /// A block of the C API has them.
    RedZones,
    InterpretedKernel,
    /// A region's kernel has run where its loads cannot be seen.
    UnseenKernel,
    NoWatchpoints,
    NoNames,
    TooManyOrigins,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Rule {
    Overrun,
    UnmappedPointer,
    UseAfterFree,
    UnwrittenRead,
    StaleOnDevice,
    StaleOnHost,
    SectionTooLong,
    LostResult,
    LostHostChange,
    UnwrittenDownload,
    NotMapped,
    LeftMapped,
    AllocTooLong,
    StaleInNowait,
}

impl Rule {
    pub const ALL: [Self; 14] = {
        use Rule::*;
        [
            Overrun,
            UnmappedPointer,
            UseAfterFree,
            UnwrittenRead,
            StaleOnDevice,
            StaleOnHost,
            SectionTooLong,
            LostResult,
            LostHostChange,
            UnwrittenDownload,
            NotMapped,
            LeftMapped,
            AllocTooLong,
            StaleInNowait,
        ]
    };

    /// Whether it has a witness. The others are suspicions.
    pub fn is_error(self) -> bool {
        self <= Self::SectionTooLong
    }
}

/// Places are `file:line`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Finding {
    pub rule: Rule,
    pub message: String,
    pub remedy: String,
    pub variable: Option<String>,
    /// In bytes from the start of the variable's section.
    pub offset: Option<i64>,
    pub accessed_at: Option<String>,
    pub mapped_at: Option<String>,
    pub construct: Option<String>,
}
