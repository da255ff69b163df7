//! Turns the API description (`api/*.ron`, whose language is in `model.rs`) into the C headers,
//! their reference and the Rust side of the C boundary.

mod api;
mod api_header;
mod check;
mod failures;
mod link;
mod model;
mod print_header;
mod query;
mod reference;
mod rust;
mod source;
mod text;

use std::path::PathBuf;

pub use api::Api;
pub use link::{link_as_libomptarget, link_shared_library};
pub use model::Abi;
pub use source::Mistake;

/// The version node of every export.
const SYMBOL_VERSION: &str = "VERS1.0";

/// The directory of an ABI's headers, from the root of the repository.
pub fn header_directory(abi: Abi) -> PathBuf {
    if abi == Abi::PRIMARY {
        "include/offload".into()
    } else {
        format!("include/offload-{abi}").into()
    }
}

impl Api {
    /// The path and text of every header that the repository holds.
    pub fn headers(&self) -> Vec<(PathBuf, String)> {
        let of_abi = |abi| {
            let texts = [
                ("OffloadAPI.h", Some(self.api_header(abi))),
                ("OffloadPrint.hpp", Some(self.print_header(abi))),
                ("OffloadExtensions.h", self.extension_header(abi)),
            ];
            let place =
                move |(name, text): (_, Option<_>)| Some((header_directory(abi).join(name), text?));
            texts.into_iter().filter_map(place)
        };
        Abi::ALL.into_iter().flat_map(of_abi).collect()
    }
}
