//! Exports of LLVM's library for features that this one does not have. A program that only links
//! against them runs; one that calls them is told why it cannot.

use crate::report::{fail, fatal};

macro_rules! refuse {
    ($($feature:literal: $($name:ident),+;)*) => {$($(
        export! {
            #[allow(non_snake_case)]
            fn $name() {
                let (name, feature) = (stringify!($name), $feature);
                fatal(None, &fail!("the program calls {name}, but {feature} is not supported"));
            }
        }
    )+)*};
}

refuse! {
    "record and replay": __tgt_activate_record_replay, __tgt_target_kernel_replay;
    "launching CUDA-style kernels through OpenMP": llvmLaunchKernel, __llvmPushCallConfiguration, __llvmPopCallConfiguration;
    "the interop interface of OpenMP 6.0": __tgt_interop_get, __tgt_interop_use60, __tgt_interop_release, ompx_interop_add_completion_callback;
}
