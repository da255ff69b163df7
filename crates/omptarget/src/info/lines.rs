//! The words of each line. Scripts match them, so they are LLVM's.

use offload::observe::Direction;
use offload::observe::openmp::{Change, Clause, Directive, Launch, Map, Transfer};

use super::table::count;
use crate::abi::MapType;
use crate::report::{Pointer, UNKNOWN};

pub fn begin(directive: Directive, is_nowait: bool, place: &str, clauses: usize) -> String {
    let nowait = if is_nowait { "_nowait" } else { "" };
    let data =
        |what, entry_point| format!("{what} OpenMP data region with {entry_point}{nowait}_mapper");
    let what = match directive {
        Directive::Target => "Entering OpenMP kernel".into(),
        Directive::EnterData => data("Entering", "being"),
        Directive::ExitData => data("Exiting", "end"),
        Directive::Update => data("Updating data within the", "update"),
    };
    format!("{what} at {place} with {clauses} arguments:")
}

pub fn clause(
    &Clause {
        map_type,
        size,
        variable,
    }: &Clause<'_>,
) -> String {
    let has = |bits| MapType::from_bits_retain(map_type).contains(bits);
    let clause = match () {
        _ if has(MapType::ATTACH | MapType::ALWAYS) => "attach:always",
        _ if has(MapType::ATTACH) => "attach",
        _ if has(MapType::TO | MapType::FROM) => "tofrom",
        _ if has(MapType::TO) => "to",
        _ if has(MapType::FROM) => "from",
        _ if has(MapType::PRIVATE) => "private",
        _ if has(MapType::LITERAL) => "firstprivate",
        _ if size != 0 => "alloc",
        _ => "use_address",
    };
    let implicit = if has(MapType::IMPLICIT) {
        "(implicit)"
    } else {
        ""
    };
    format!(
        "{clause}({})[{size}] {implicit}",
        variable.unwrap_or(UNKNOWN)
    )
}

pub fn map(map: &Map<'_>) -> String {
    let has = |bits| MapType::from_bits_retain(map.map_type).contains(bits);
    let (host, device) = (Pointer(map.host.start), Pointer(map.device_start));
    let (size, name) = (map.host.len(), map.variable.unwrap_or(UNKNOWN));
    let (dynamic, held) = (count(map.references), map.held_references);
    let is_last = map.references == Some(0) && held == 0;
    let action = match (map.change, has(MapType::DELETE), is_last) {
        (Change::Entered { is_counted: true }, ..) => " (incremented)",
        (Change::Left { is_counted: true }, true, true) => " (reset, delayed deletion)",
        (Change::Left { is_counted: true }, true, false) => " (reset)",
        (Change::Left { is_counted: true }, false, true) => " (decremented, delayed deletion)",
        (Change::Left { is_counted: true }, false, false) => " (decremented)",
        _ => " (update suppressed)",
    };
    let (on_dynamic, on_held) = if has(MapType::HOLD) {
        ("", action)
    } else {
        (action, "")
    };
    let range = format!("HstPtrBegin={host}, TgtPtrBegin={device}, Size={size}");
    let found =
        format!("with {range}, DynRefCount={dynamic}{on_dynamic}, HoldRefCount={held}{on_held}");
    match map.change {
        Change::Created { base, allocation } => format!(
            "Creating new map entry with HstPtrBase={}, HstPtrBegin={host}, TgtAllocBegin={}, \
             TgtPtrBegin={device}, Size={size}, DynRefCount={dynamic}, HoldRefCount={held}, \
             Name={name}",
            Pointer(base),
            Pointer(allocation)
        ),
        Change::Entered { .. } if has(MapType::IMPLICIT) => {
            format!("Mapping exists (implicit) {found}, Name={name}")
        }
        Change::Entered { .. } => format!("Mapping exists {found}, Name={name}"),
        Change::Left { .. } | Change::LookedUp => format!("Mapping exists {found}"),
        Change::Removed => format!("Removing map entry with {range}, Name={name}"),
    }
}

pub fn copy(transfer: &Transfer<'_>) -> String {
    let (host, device, size) = (
        Pointer(transfer.host),
        Pointer(transfer.device),
        transfer.size,
    );
    let name = match transfer.is_launch_environment {
        true => "KernelLaunchEnv",
        false => transfer.variable.unwrap_or(UNKNOWN),
    };
    let ends = match transfer.direction {
        Direction::HostToDevice => format!("host to device, HstPtr={host}, TgtPtr={device}"),
        _ => format!("device to host, TgtPtr={device}, HstPtr={host}"),
    };
    format!("Copying data from {ends}, Size={size}, Name={name}")
}

pub fn launch(
    &Launch {
        kernel,
        mode,
        teams,
        threads,
        ..
    }: &Launch<'_>,
) -> String {
    let [teams, threads] = [teams, threads].map(|[x, y, z]| format!("[{x},{y},{z}]"));
    format!("Launching kernel {kernel} with {teams} blocks and {threads} threads in {mode} mode")
}

pub fn registers(launch: &Launch<'_>) -> Option<String> {
    let Launch {
        parameters,
        max_threads,
        group_memory,
        trip_count,
        ..
    } = launch;
    let [teams, threads] =
        [launch.teams, launch.threads].map(|it| it.into_iter().fold(1, u32::saturating_mul));
    let registers = launch.registers?;
    Some(format!(
        "#Args: {parameters} Teams x Thrds: {teams:4}x{threads:4} (MaxFlatWorkGroupSize: \
         {max_threads}) LDS Usage: {group_memory}B #SGPRs/VGPRs: {}/{} #SGPR/VGPR Spills: {}/{} \
         Tripcount: {trip_count}",
        registers.scalar, registers.vector, registers.scalar_spills, registers.vector_spills,
    ))
}
