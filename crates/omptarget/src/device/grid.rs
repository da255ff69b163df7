//! Chooses how many teams and threads a kernel gets on a GPU. Programs are tuned to LLVM's choice,
//! so the numbers are the same.

use offload::runtime::GridUnit;

use super::Device;
use super::environment::{KernelEnvironment, Mode};
use crate::settings::SETTINGS;

/// What a device and the environment variables allow one kernel.
#[derive(Clone, Copy)]
pub struct Limits {
    pub wave_size: u32,
    pub default_threads: u32,
    pub max_threads: u32,
    pub default_teams: u32,
    pub max_teams: u32,
    /// A further limit, which a `num_teams` clause overrides.
    pub max_teams_unasked: u32,
    pub max_threads_in_all: u64,
    pub min_threads_for_low_trip_count: u32,
    /// Whether a team may take several parts of a long loop.
    pub reuse_teams: bool,
}

/// What a region asks for. Zero means that it does not say.
#[derive(Clone, Copy)]
pub struct Request {
    pub teams: u32,
    pub threads: u32,
    pub trip_count: u64,
}

impl Limits {
    pub fn of(device: &Device, max_group_size: u32) -> Self {
        let capabilities = device.hardware.capabilities();
        Self {
            wave_size: device.hardware.properties().wave_size,
            default_threads: capabilities.default_group_size,
            // Even a `thread_limit` clause is only an upper bound.
            max_threads: max_group_size.min(device.max_threads.unwrap_or(u32::MAX)),
            default_teams: capabilities.default_groups,
            max_teams: capabilities.grid_limit[0],
            max_teams_unasked: device.max_teams.unwrap_or(u32::MAX),
            max_threads_in_all: match capabilities.grid_unit {
                GridUnit::Threads => capabilities.grid_limit[0].into(),
                GridUnit::Groups => u64::MAX,
            },
            min_threads_for_low_trip_count: SETTINGS.min_threads_for_low_trip_count,
            reuse_teams: SETTINGS.reuse_teams,
        }
    }

    /// Teams and threads, for a kernel that is not bare.
    pub fn choose(&self, kernel: &KernelEnvironment, request: Request) -> (u32, u32) {
        let main_wave = if kernel.mode == Mode::Generic {
            self.wave_size
        } else {
            0
        };
        let wanted = match request.threads {
            0 => self.default_threads.max(kernel.min_threads.unwrap_or(0)),
            threads => threads.saturating_add(main_wave),
        };
        let mut threads = wanted
            .min(kernel.max_threads.unwrap_or(u32::MAX))
            .min(self.max_threads);

        let (trips, default_teams) = (request.trip_count, u64::from(self.default_teams));
        let for_loop = |teams: u64| {
            if self.reuse_teams {
                teams.min(default_teams)
            } else {
                teams
            }
        };
        let teams = match kernel.mode {
            _ if request.teams > 0 => request.teams.into(),
            Mode::SpmdNoLoop => {
                return (
                    trips.div_ceil(threads.into()).clamp(1, u32::MAX.into()) as u32,
                    threads,
                );
            }
            _ if trips == 0 => default_teams,
            Mode::Spmd => {
                if request.threads == 0 && trips < default_teams * u64::from(threads) {
                    threads = self.threads_for_short_loop(trips, threads);
                }
                for_loop(trips.div_ceil(threads.into()))
            }
            _ => for_loop(trips),
        };
        let fitting = self.max_threads_in_all / u64::from(threads);
        let allowed = match request.teams {
            0 => self.max_teams.min(self.max_teams_unasked),
            _ => self.max_teams,
        };
        (teams.min(fitting).min(allowed.into()) as u32, threads)
    }

    /// Fewer threads in each team, so that the loop spreads over more compute units.
    fn threads_for_short_loop(&self, trips: u64, threads: u32) -> u32 {
        let (fewest, teams) = (
            self.min_threads_for_low_trip_count.min(threads),
            u64::from(self.default_teams),
        );
        if trips < teams * u64::from(fewest) {
            return fewest;
        }
        (trips.div_ceil(teams).next_power_of_two() as u32).min(threads)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMITS: Limits = Limits {
        wave_size: 64,
        default_threads: 256,
        max_threads: 1024,
        default_teams: 400,
        max_teams: u32::MAX,
        max_teams_unasked: u32::MAX,
        max_threads_in_all: u64::MAX,
        min_threads_for_low_trip_count: 32,
        reuse_teams: true,
    };

    fn choose(mode: Mode, teams: u32, threads: u32, trip_count: u64) -> (u32, u32) {
        LIMITS.choose(
            &KernelEnvironment {
                mode,
                ..KernelEnvironment::BARE
            },
            Request {
                teams,
                threads,
                trip_count,
            },
        )
    }

    #[test]
    fn a_request_wins_and_generic_mode_adds_a_wave() {
        assert_eq!(choose(Mode::Spmd, 7, 100, 1 << 30), (7, 100));
        assert_eq!(choose(Mode::Generic, 7, 100, 0), (7, 164));
        assert_eq!(choose(Mode::Generic, 7, u32::MAX, 0), (7, 1024));
    }

    #[test]
    fn a_short_loop_gets_small_teams_and_a_long_one_the_default() {
        assert_eq!(choose(Mode::Spmd, 0, 0, 1000), (32, 32));
        assert_eq!(choose(Mode::Spmd, 0, 0, 20_000), (313, 64));
        assert_eq!(choose(Mode::Spmd, 0, 0, 1 << 30), (400, 256));
        assert_eq!(choose(Mode::GenericSpmd, 0, 0, 10), (10, 256));
    }

    #[test]
    fn a_kernel_without_a_loop_covers_every_iteration() {
        assert_eq!(choose(Mode::SpmdNoLoop, 0, 0, 1 << 20), (4096, 256));
        assert_eq!(choose(Mode::SpmdNoLoop, 0, 0, 0), (1, 256));
    }
}
