//! Follows the construct or routine that a thread is in, and turns its steps into OMPT's events.

use std::cell::Cell;
use std::ffi::c_int;
use std::mem::ManuallyDrop;

use offload::observe::openmp::{Action, Directive, Step};
use offload::observe::{Direction, Operation};

use super::abi::{DataOp, DataOpKind, Endpoint, Submit, Target};
use super::callbacks::{Tool, Words};
use super::caller::return_address;
use super::records::{Records, Work};
use super::tracing::Tracer;
use crate::abi::LLVM_RELEASE;
use crate::device;

const NO_DEVICE: c_int = -1;

thread_local! {
    /// It has no destructor, since exit handlers run after those.
    static INNERMOST: Cell<Option<ManuallyDrop<Box<Scope>>>> = const { Cell::new(None) };
}

/// A construct, or one action outside any. A region on a host device may have others inside it.
struct Scope {
    stage: Stage,
    words: Words,
    caller: usize,
    action: Option<Underway>,
    /// The addresses of its private copies.
    privates: Vec<usize>,
    /// If its device was being traced when it began.
    records: Option<Records>,
    outer: Option<Box<Scope>>,
}

enum Stage {
    /// Its programs are being loaded, which tools see as outside it.
    Announced(Directive),
    Running(Target),
    Routine,
}

struct Underway {
    /// `None` for the library's own, which tools do not hear of.
    work: Option<Work>,
    is_private: bool,
}

fn take_innermost() -> Option<Box<Scope>> {
    INNERMOST.take().map(ManuallyDrop::into_inner)
}

fn set_innermost(scope: Option<Box<Scope>>) {
    INNERMOST.set(scope.map(ManuallyDrop::new));
}

/// The scope is off the thread while the tool is called, so what that does starts afresh.
pub fn follow(tool: &Tool, tracer: &Tracer, step: &Step<'_>) {
    let mut innermost = take_innermost();
    let takes_actions = |it: &Scope| matches!(it.stage, Stage::Running(_)) && it.action.is_none();
    match step {
        &Step::Begin { directive, .. } => {
            innermost = Some(Scope::new(Stage::Announced(directive), innermost))
        }
        Step::Start(_) if !innermost.as_deref().is_some_and(takes_actions) => {
            let mut routine = Scope::new(Stage::Routine, innermost);
            routine.records = tracer.records();
            innermost = Some(routine);
        }
        _ => {}
    }
    let Some(mut scope) = innermost else {
        return;
    };
    let has_ended = match *step {
        Step::Ready => {
            scope.begin(tool, tracer);
            false
        }
        Step::Start(ref action) => {
            scope.start(tool, tracer.number(), action);
            false
        }
        Step::Done { address } => {
            scope.finish(tool, address);
            matches!(scope.stage, Stage::Routine)
        }
        Step::End { .. } => {
            scope.end(tool);
            true
        }
        _ => false,
    };
    if has_ended {
        scope.records.take().into_iter().for_each(Records::deliver);
        set_innermost(scope.outer);
    } else {
        set_innermost(Some(scope));
    }
}

/// This thread is giving a device some work.
pub fn note_operation(operation: &Operation) {
    let mut innermost = take_innermost();
    let records = innermost.as_mut().and_then(|scope| scope.records.as_mut());
    records.into_iter().for_each(|it| it.tie(operation));
    set_innermost(innermost);
}

impl Scope {
    fn new(stage: Stage, outer: Option<Box<Self>>) -> Box<Self> {
        Box::new(Self {
            stage,
            words: Words::OF_ROUTINE,
            caller: return_address(),
            action: None,
            privates: Vec::new(),
            records: None,
            outer,
        })
    }

    fn begin(&mut self, tool: &Tool, tracer: &Tracer) {
        let Stage::Announced(directive) = self.stage else {
            return;
        };
        self.words = tool.words_of_construct();
        let mut target = Target {
            kind: match directive {
                Directive::Target => 1,
                Directive::EnterData => 2,
                Directive::ExitData => 3,
                Directive::Update => 4,
            },
            endpoint: Endpoint::Begin,
            device: tracer.number(),
            // SAFETY: libomp keeps the word for as long as the task runs.
            task_id: unsafe { self.words.task.as_ref() }.map_or(0, |&id| id),
            target_id: 0,
            caller: self.caller,
        };
        tool.target(&mut self.words, &target);
        target.target_id = self.words.target;
        self.records = tracer.records();
        self.records.iter_mut().for_each(|it| it.add_target(target));
        self.stage = Stage::Running(target);
    }

    fn end(&mut self, tool: &Tool) {
        let Stage::Running(mut target) = self.stage else {
            return;
        };
        for address in std::mem::take(&mut self.privates) {
            self.start(tool, target.device, &Action::Free { address });
            self.finish(tool, 0);
        }
        target.endpoint = Endpoint::End;
        self.records.iter_mut().for_each(|it| it.add_target(target));
        tool.target(&mut self.words, &target);
    }

    fn start(&mut self, tool: &Tool, device: c_int, action: &Action<'_>) {
        let work = describe(action, device, self.caller);
        if let Some(work) = work {
            self.call(tool, Endpoint::Begin, &work);
            self.records
                .iter_mut()
                .for_each(|it| it.start(work, self.words.operation));
        }
        let is_private = matches!(
            action,
            Action::Allocate {
                is_private: true,
                ..
            }
        );
        self.action = Some(Underway { work, is_private });
    }

    fn finish(&mut self, tool: &Tool, address: usize) {
        let Some(Underway {
            work: Some(mut work),
            is_private,
        }) = self.action.take()
        else {
            return;
        };
        if let Work::Data(
            it @ DataOp {
                kind: DataOpKind::Allocate,
                ..
            },
        ) = &mut work
        {
            it.to = address;
            self.privates.extend(is_private.then_some(address));
        }
        self.records.iter_mut().for_each(|it| it.finish(work));
        self.call(tool, Endpoint::End, &work);
    }

    fn call(&mut self, tool: &Tool, endpoint: Endpoint, work: &Work) {
        match work {
            Work::Data(it) => tool.data_op(endpoint, &mut self.words, it),
            Work::Kernel(it) => tool.submit(endpoint, &mut self.words, it.requested_teams),
        }
    }
}

fn describe(action: &Action<'_>, device: c_int, caller: usize) -> Option<Work> {
    use DataOpKind::*;
    let is_23 = LLVM_RELEASE >= 23;
    let on_host = |address| (address, if is_23 { -1 } else { device::count() as c_int });
    let here = |address| (address, device);
    let (kind, (from, from_device), (to, to_device), bytes) = match *action {
        Action::Launch(ref launch) => {
            return Some(Work::Kernel(Submit {
                id: 0,
                requested_teams: launch.requested_teams,
                granted_teams: launch.teams.into_iter().fold(1, u32::saturating_mul),
                end: 0,
            }));
        }
        Action::Copy(ref it) if it.is_launch_environment => return None,
        Action::Copy(ref it) if it.direction == Direction::HostToDevice => {
            (ToDevice, on_host(it.host), here(it.device), it.size)
        }
        Action::Copy(ref it) => (FromDevice, here(it.device), on_host(it.host), it.size),
        Action::CopyAcross {
            from,
            to_device,
            to,
            size,
        } => (FromDevice, here(from), (to, to_device as c_int), size),
        Action::Allocate { host, size, .. } => (Allocate, on_host(host), here(0), size),
        Action::Free { address } => (Delete, here(address), (0, NO_DEVICE), 0),
        // Tools that were built for LLVM 22 know no number for it.
        Action::Fill { address, size } => (
            if is_23 { Memset } else { ToDevice },
            on_host(0),
            here(address),
            size,
        ),
        Action::Associate {
            host,
            address,
            size,
        } => (Associate, on_host(host), here(address), size),
        Action::Disassociate { host } => (Disassociate, on_host(host), here(0), 0),
    };
    Some(Work::Data(DataOp {
        id: 0,
        kind,
        from,
        from_device,
        to,
        to_device,
        bytes,
        end: 0,
        caller,
    }))
}
