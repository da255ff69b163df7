//! Finds the group size that keeps a compute unit fullest.

use super::image::KernelInfo;

/// Of one SIMD.
const SCALAR_REGISTERS: u32 = 800;

/// What one compute unit has to share out.
pub struct ComputeUnit<'a> {
    pub processor: &'a str,
    pub waves: u32,
    pub simds: u32,
    pub group_memory: u64,
}

impl ComputeUnit<'_> {
    /// Vector registers per lane of one SIMD, and the step in which waves take them. Later
    /// processors have at least the figures of gfx10.
    fn register_file(&self, wave_size: u32) -> (u32, u32) {
        let family = |prefixes: &[&str]| prefixes.iter().any(|p| self.processor.starts_with(p));
        if family(&["gfx90a", "gfx94", "gfx95"]) {
            (512, 8)
        } else if family(&["gfx1"]) {
            (1024 * 32 / wave_size, 8)
        } else {
            (256, 4)
        }
    }

    /// How many waves it holds at once, in groups of `group_waves`.
    pub fn resident_waves(
        &self,
        kernel: &KernelInfo,
        dynamic_memory: u64,
        group_waves: u32,
    ) -> u64 {
        let (registers, step) = self.register_file(kernel.wave_size);
        let per_wave = kernel
            .registers
            .vector
            .clamp(1, registers)
            .next_multiple_of(step);
        // From gfx10 on, each wave has scalar registers of its own.
        let by_scalars = match self.processor.starts_with("gfx1") {
            true => u32::MAX,
            false => SCALAR_REGISTERS / kernel.registers.scalar.max(1),
        };
        let waves = self
            .waves
            .min((registers / per_wave).min(by_scalars) * self.simds);
        let group_memory = u64::from(kernel.group_memory) + dynamic_memory;
        let groups_that_fit = self
            .group_memory
            .checked_div(group_memory)
            .unwrap_or(u64::MAX);
        u64::from(waves / group_waves).min(groups_that_fit) * u64::from(group_waves)
    }

    /// The largest of the sizes under which the most threads are resident.
    pub fn best_group_size(&self, kernel: &KernelInfo, dynamic_memory: u64, limit: u32) -> u32 {
        let resident = |&waves: &u32| self.resident_waves(kernel, dynamic_memory, waves);
        let best = (1..=limit / kernel.wave_size).max_by_key(resident);
        best.map_or(limit, |group_waves| group_waves * kernel.wave_size)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::amdgpu::image::Hidden;
    use crate::image::Signature;
    use crate::observe::openmp::Registers;

    fn best(vector_registers: u32, dynamic_memory: u64) -> u32 {
        let (unit, kernel) = on_gfx90a(0, vector_registers);
        unit.best_group_size(&kernel, dynamic_memory, 1024)
    }

    fn on_gfx90a(scalar: u32, vector: u32) -> (ComputeUnit<'static>, KernelInfo) {
        let unit = ComputeUnit {
            processor: "gfx90a",
            waves: 32,
            simds: 4,
            group_memory: 65536,
        };
        let kernel = KernelInfo {
            signature: Signature::new("", Vec::new()).unwrap(),
            hidden: Hidden::None,
            host_buffers: Default::default(),
            argument_bytes: 0,
            argument_alignment: 8,
            group_memory: 0,
            private_memory: 0,
            dynamic_stack: false,
            max_group_size: 1024,
            wave_size: 64,
            registers: Registers {
                scalar,
                vector,
                scalar_spills: 0,
                vector_spills: 0,
            },
        };
        (unit, kernel)
    }

    #[test]
    fn scalar_registers_allow_as_many_waves_as_clang_says() {
        for (scalar, per_simd) in [(100, 8), (104, 7)] {
            let (unit, kernel) = on_gfx90a(scalar, 6);
            assert_eq!(unit.resident_waves(&kernel, 0, 4), 4 * per_simd);
        }
    }

    #[test]
    fn the_best_size_divides_the_waves_that_registers_allow() {
        assert_eq!(best(8, 0), 1024);
        // Six waves per SIMD make 24: two groups of 12.
        assert_eq!(best(80, 0), 768);
        // Five per SIMD make 20: two groups of 10.
        assert_eq!(best(96, 0), 640);
    }

    #[test]
    fn a_group_that_takes_all_the_memory_is_made_as_large_as_it_can_be() {
        assert_eq!(best(96, 65536), 1024);
    }
}
