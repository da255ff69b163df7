//! The three structs that the OpenMP device runtime shares with this library.

use super::{Device, count};
use crate::abi::Convention;
use crate::settings::SETTINGS;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    /// It runs on the grid that the program gave.
    Bare,
    /// One wave of each team only hands out work.
    Generic,
    /// Written as generic, and optimised so that it needs no such wave.
    GenericSpmd,
    Spmd,
    /// Each thread does one iteration, so the grid must cover the loop.
    SpmdNoLoop,
}

impl Mode {
    /// LLVM's.
    pub fn name(self) -> &'static str {
        match self {
            Self::Bare => "BARE",
            Self::Generic => "Generic",
            Self::GenericSpmd => "Generic-SPMD",
            Self::Spmd => "SPMD",
            Self::SpmdNoLoop => "SPMD-No-Loop",
        }
    }
}

/// What clang says about one kernel.
#[derive(Clone, Copy, Debug)]
pub struct KernelEnvironment {
    pub mode: Mode,
    pub min_threads: Option<u32>,
    pub max_threads: Option<u32>,
    pub reduction_bytes: usize,
    /// Only from clang 22.
    pub reduction_slots: usize,
}

impl KernelEnvironment {
    pub const BARE: Self = Self {
        mode: Mode::Bare,
        min_threads: None,
        max_threads: None,
        reduction_bytes: 0,
        reduction_slots: 0,
    };

    pub fn read(bytes: &[u8]) -> Self {
        let positive = |offset: usize| {
            let field = i32::from_ne_bytes(*bytes.get(offset..)?.first_chunk()?);
            u32::try_from(field).ok().filter(|&value| value > 0)
        };
        Self {
            mode: match bytes.get(2) {
                Some(1) => Mode::Generic,
                Some(2) => Mode::Spmd,
                Some(3) => Mode::GenericSpmd,
                Some(6) => Mode::SpmdNoLoop,
                _ => Mode::Bare,
            },
            min_threads: positive(4),
            max_threads: positive(8),
            reduction_bytes: positive(20).unwrap_or(0) as usize,
            reduction_slots: positive(24).unwrap_or(0) as usize,
        }
    }
}

/// What clang 23's kernels get when a team's dynamic memory does not fit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fallback {
    None = 0,
    Null = 1,
    DeviceMemory = 2,
}

/// What one launch keeps for itself, so that concurrent launches share no reduction state.
#[derive(Debug, PartialEq)]
pub struct LaunchEnvironment {
    convention: Convention,
    reduction_bytes: usize,
    fallback_bytes: usize,
    dynamic_memory: u32,
    fallback: Fallback,
}

impl LaunchEnvironment {
    /// What a kernel gets in its place if it needs none.
    pub const ABSENT: usize = usize::MAX;

    pub fn needed(
        kernel: &KernelEnvironment,
        convention: Convention,
        teams: usize,
        dynamic_memory: u32,
        fallback: Fallback,
    ) -> Option<Self> {
        let (slots, has_memory) = match convention {
            Convention::Oldest => return None,
            Convention::Clang22 => (kernel.reduction_slots, false),
            Convention::Clang23 => (teams, dynamic_memory > 0),
        };
        let reduction_bytes = kernel
            .reduction_bytes
            .saturating_mul(slots)
            .min(isize::MAX as usize / 2)
            .next_multiple_of(256);
        let fallback_teams = if fallback == Fallback::DeviceMemory {
            teams
        } else {
            0
        };
        let fallback_bytes = fallback_teams
            .saturating_mul(dynamic_memory as usize)
            .min(isize::MAX as usize / 2);
        (reduction_bytes > 0 || has_memory).then_some(Self {
            convention,
            reduction_bytes,
            fallback_bytes,
            dynamic_memory,
            fallback,
        })
    }

    /// The device memory that it points to.
    pub fn buffer_bytes(&self) -> usize {
        self.reduction_bytes + self.fallback_bytes
    }

    /// Whether a finished kernel leaves it as it found it.
    pub fn is_restored(&self) -> bool {
        self.convention == Convention::Clang22
    }

    pub fn to_bytes(&self, buffer: usize) -> Vec<u8> {
        let at = |start: usize, size: usize| if size == 0 { 0 } else { start as u64 };
        let reduction = at(buffer, self.reduction_bytes);
        let words = match self.convention {
            Convention::Clang23 => vec![
                reduction,
                at(buffer + self.reduction_bytes, self.fallback_bytes),
                // The low half counts finished teams.
                u64::from(self.dynamic_memory) << 32,
                self.fallback as u64,
            ],
            // Two counters come first.
            _ => vec![0, reduction],
        };
        words
            .iter()
            .map(|word| word.to_le_bytes())
            .collect::<Vec<_>>()
            .into_flattened()
    }
}

/// The contents of `__omp_rtl_device_environment`.
pub fn device(device: &Device, indirect_table: usize, indirect_entries: usize) -> Vec<u8> {
    let properties = device.hardware.properties();
    let halves = [
        SETTINGS.device_debug,
        count() as u32,
        device.number as u32,
        SETTINGS.dynamic_memory,
    ];
    let resident_waves = u64::from(properties.compute_units) * u64::from(properties.waves_per_unit);
    let words = [
        properties.kernel_clock_hz,
        indirect_table as u64,
        indirect_entries as u64,
        resident_waves,
    ];
    halves
        .into_iter()
        .flat_map(u32::to_le_bytes)
        .chain(words.into_iter().flat_map(u64::to_le_bytes))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const REDUCING: KernelEnvironment = KernelEnvironment {
        reduction_bytes: 8,
        reduction_slots: 1024,
        ..KernelEnvironment::BARE
    };

    fn field<const N: usize>(bytes: &[u8], offset: usize) -> [u8; N] {
        *bytes[offset..].first_chunk().unwrap()
    }

    #[test]
    fn clang_22_has_two_counters_and_a_buffer_of_fixed_length() {
        let environment =
            LaunchEnvironment::needed(&REDUCING, Convention::Clang22, 3, 0, Fallback::None)
                .unwrap();
        assert_eq!(environment.buffer_bytes(), 8 * 1024);
        assert_eq!(
            environment.to_bytes(0x7000),
            [[0; 8], 0x7000u64.to_le_bytes()].concat()
        );
    }

    #[test]
    fn clang_23_has_a_slot_per_team_and_describes_dynamic_memory() {
        let environment = LaunchEnvironment::needed(
            &REDUCING,
            Convention::Clang23,
            64,
            100,
            Fallback::DeviceMemory,
        )
        .unwrap();
        assert_eq!(environment.buffer_bytes(), 8 * 64 + 100 * 64);
        let bytes = environment.to_bytes(0x7000);
        assert_eq!(bytes.len(), 32);
        assert_eq!(u64::from_le_bytes(field(&bytes, 0)), 0x7000);
        assert_eq!(u64::from_le_bytes(field(&bytes, 8)), 0x7000 + 8 * 64);
        assert_eq!(u32::from_le_bytes(field(&bytes, 16)), 0);
        assert_eq!(u32::from_le_bytes(field(&bytes, 20)), 100);
        assert_eq!(bytes[24], 2);
    }

    #[test]
    fn only_clang_23_needs_one_for_dynamic_memory_alone() {
        let needed = |convention, memory| {
            LaunchEnvironment::needed(
                &KernelEnvironment::BARE,
                convention,
                4,
                memory,
                Fallback::None,
            )
        };
        assert_eq!(needed(Convention::Clang22, 64), None);
        assert_eq!(needed(Convention::Clang23, 0), None);
        assert_eq!(
            needed(Convention::Clang23, 64).unwrap().to_bytes(0x7000)[..16],
            [0; 16]
        );
    }
}
