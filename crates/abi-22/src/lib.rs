//! `libLLVMOffload.so.22.1`: the runtime behind the exports of ABI 22.

#![allow(non_snake_case, reason = "the crate is named like its file")]

runtime::export_abi_22!();
