//! What `LIBOMPTARGET_INFO` says of a device's copies and launches.

use offload::runtime::{BackendKind, LaunchSize};

use super::Device;
use super::environment::Mode;
use super::kernel::Kernel;
use crate::report::{Pointer, Topic, UNKNOWN, Variable, info, say};

fn name(variable: Option<&Variable>) -> &str {
    Variable::expression(variable).unwrap_or(UNKNOWN)
}

fn upload_line(to: usize, from: usize, size: usize, name: &str) -> String {
    let (to, from) = (Pointer(to), Pointer(from));
    format!(
        "Copying data from host to device, HstPtr={from}, TgtPtr={to}, Size={size}, Name={name}"
    )
}

impl Device {
    #[inline]
    pub fn tell_upload(&self, to: usize, from: usize, size: usize, variable: Option<&Variable>) {
        info!(
            Copies,
            self.number,
            "{}",
            upload_line(to, from, size, name(variable))
        );
    }

    #[inline]
    pub fn tell_download(&self, to: usize, from: usize, size: usize, variable: Option<&Variable>) {
        info!(
            Copies,
            self.number,
            "Copying data from device to host, TgtPtr={}, HstPtr={}, Size={size}, Name={}",
            Pointer(from),
            Pointer(to),
            name(variable)
        );
    }

    /// These lines give the device's number among those of its vendor.
    fn tell_as(&self, component: &str, text: std::fmt::Arguments<'_>) {
        say(format_args!(
            "{component} device {} info: {text}",
            self.ordinal
        ));
    }

    #[inline]
    pub(super) fn tell_launch_environment(&self, to: usize, contents: &[u8]) {
        if Topic::Copies.is_wanted() {
            let line = upload_line(
                to,
                contents.as_ptr().addr(),
                contents.len(),
                "KernelLaunchEnv",
            );
            self.tell_as("\"PluginInterface\"", format_args!("{line}"));
        }
    }

    #[cold]
    pub(super) fn tell_launch(
        &self,
        kernel: &Kernel,
        mode: Mode,
        size: &LaunchSize,
        parameters: usize,
        trip_count: u64,
    ) {
        let mode = match mode {
            Mode::Bare => "BARE",
            Mode::Generic => "Generic",
            Mode::GenericSpmd => "Generic-SPMD",
            Mode::Spmd => "SPMD",
            Mode::SpmdNoLoop => "SPMD-No-Loop",
        };
        let [teams, threads] =
            [size.groups, size.group_size].map(|[x, y, z]| format!("[{x},{y},{z}]"));
        self.tell_as(
            "\"PluginInterface\"",
            format_args!(
                "Launching kernel {} with {teams} blocks and {threads} threads in {mode} mode",
                kernel.name
            ),
        );
        if let (BackendKind::Amdgpu, Some(registers)) =
            (self.hardware.kind(), kernel.code.registers())
        {
            let product = |along: [u32; 3]| along.into_iter().fold(1, u32::saturating_mul);
            self.tell_as(
                "AMDGPU",
                format_args!(
                    "#Args: {parameters} Teams x Thrds: {:4}x{:4} (MaxFlatWorkGroupSize: {}) LDS Usage: {}B \
                     #SGPRs/VGPRs: {}/{} #SGPR/VGPR Spills: {}/{} Tripcount: {trip_count}",
                    product(size.groups),
                    product(size.group_size),
                    kernel.code.max_group_size(),
                    kernel.code.group_memory(),
                    registers.scalar,
                    registers.vector,
                    registers.scalar_spills,
                    registers.vector_spills,
                ),
            );
        }
    }
}
