//! `libLLVMOffload.so.23.1`: the runtime behind the exports of ABI 23.

runtime::export_abi_23!();
