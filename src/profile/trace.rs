//! A trace's life: opened once, fed from the buffer, and closed at exit or at the first failure.

use std::io;
use std::path::Path;

use super::RECORDER;
use super::buffer::{self, Batch, SHARDS};
use super::ending::Ending;
use super::settings::TraceSettings;
use super::ticks::Resolution;
use super::writer::Writer;
use crate::observe::{self, Span, Topics};
use crate::process::thread::{Uncancellable, without_sigpipe};
use crate::stderr::say;

/// One process's trace.
pub struct Trace {
    settings: TraceSettings,
    /// Time 0 of the trace, on the host's clock.
    origin: u64,
    state: State,
    batch: Batch,
}

enum State {
    Unopened { is_forked: bool },
    Open(Box<Writer>),
    Closed,
}

impl Trace {
    pub fn new(settings: TraceSettings) -> Self {
        let resolution = Resolution::of(settings.granularity_microseconds);
        observe::space_calls(resolution.least_nanoseconds());
        let state = State::Unopened { is_forked: false };
        Self {
            settings,
            // So that the call which opens the trace fits in it.
            origin: Span::start_or_now(),
            state,
            batch: Batch::EMPTY,
        }
    }

    pub fn for_child(self) -> Self {
        let state = match self.state {
            State::Closed => State::Closed,
            _ => State::Unopened { is_forked: true },
        };
        Self { state, ..self }
    }

    /// Opens the file unless that has been tried. False if there is none to write to.
    pub fn open(&mut self) -> bool {
        if let State::Unopened { is_forked } = self.state {
            let _uncancellable = Uncancellable::new();
            match Writer::open(&self.settings, self.origin, is_forked) {
                Ok(writer) => self.state = State::Open(Box::new(writer)),
                Err((name, cause)) => self.give_up(&name, &cause),
            }
        }
        matches!(self.state, State::Open(_))
    }

    fn give_up(&mut self, name: &Path, cause: &io::Error) {
        RECORDER.set(Topics::empty());
        Ending::WriteFailed.note();
        self.state = State::Closed;
        say(format_args!(
            "offload: cannot write the profile {name:?}: {cause}; the program goes on without it"
        ));
    }

    fn write(&mut self, action: impl FnOnce(&mut Writer, &Batch) -> io::Result<()>) {
        if let State::Open(writer) = &mut self.state
            && let Err(cause) = without_sigpipe(|| action(writer, &self.batch))
        {
            let name = writer.name.clone();
            self.give_up(&name, &cause);
        }
    }

    pub fn flush(&mut self) {
        for shard in 0..SHARDS {
            buffer::take(shard, &mut self.batch);
            if !self.batch.records.is_empty() && self.open() {
                self.write(Writer::add_batch);
            }
            self.batch.clear();
        }
        self.write(|writer, _| writer.end_flush());
    }

    pub fn settle(&mut self) {
        self.flush();
        self.write(|writer, _| writer.trim());
    }

    pub fn close(&mut self) {
        self.flush();
        self.write(|writer, _| writer.close());
        self.state = State::Closed;
    }
}
