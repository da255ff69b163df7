//! Remembers what bitcode was compiled to, so that a process does it once for each kind of device.

use std::collections::VecDeque;
use std::sync::Arc;

use super::{Bitcode, Compiler};
use crate::Result;
use crate::process::Backoff;
use crate::process::fork::Participant;
use crate::process::lock::{Mutex, Rank};

/// Of modules and their images together. Past either, the oldest are forgotten.
const MAX_BYTES: usize = 256 << 20;
const MAX_MODULES: usize = 4096;

static KNOWN: Mutex<VecDeque<Compilation>> = Mutex::new(VecDeque::new());
static FORK: Participant = Participant {
    rank: Rank::Leaf,
    freeze: |frozen| {
        frozen.lock(&KNOWN, |known| known.retain(|it| it.image.is_some()));
    },
};

struct Compilation {
    compiler: Compiler,
    module: Arc<[u8]>,
    /// `None` while a thread is compiling it.
    image: Option<Arc<[u8]>>,
}

impl Compilation {
    fn bytes(&self) -> usize {
        self.module.len() + self.image.as_ref().map_or(0, |image| image.len())
    }
}

impl Compiler {
    /// A failure is not remembered, since the tool may be there the next time.
    pub fn compile_once(self, module: &[u8], bitcode: &Bitcode) -> Result<Vec<u8>> {
        FORK.register();
        let (module, mut backoff) = (Arc::<[u8]>::from(module), Backoff::new());
        loop {
            let mut known = KNOWN.lock();
            let is_it = |it: &&Compilation| it.compiler == self && it.module == module;
            match known.iter().find(is_it).map(|it| &it.image) {
                Some(Some(image)) => return Ok(image.to_vec()),
                Some(None) => drop(known),
                None => {
                    known.push_back(Compilation {
                        compiler: self.clone(),
                        module: Arc::clone(&module),
                        image: None,
                    });
                    break;
                }
            }
            backoff.pause();
        }
        let image = self.compile(&module, bitcode);
        let known = &mut *KNOWN.lock();
        known.retain(|it| !Arc::ptr_eq(&it.module, &module));
        let mut bytes: usize = known.iter().map(Compilation::bytes).sum();
        while (bytes > MAX_BYTES || known.len() >= MAX_MODULES)
            && let Some(oldest) = known.pop_front()
        {
            bytes -= oldest.bytes();
        }
        known.extend(image.as_deref().map(|image| Compilation {
            compiler: self,
            module,
            image: Some(image.into()),
        }));
        image
    }
}
