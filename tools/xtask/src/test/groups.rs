//! Tests come in groups, which build their programs in order to learn their tests' names.

use std::env;
use std::process::ExitCode;
use std::sync::OnceLock;

use anyhow::{Result, anyhow};
use testing::{Arguments, Trial};

use crate::install::{Abi, Library, Prefix, Profile};
use crate::openmp::back_end;
use crate::project::Project;

/// What the tests of one program share.
pub struct Context {
    pub project: &'static Project,
    profile: Profile,
    /// Nextest starts a process for each test, after one that has listed them, and so built.
    is_built: bool,
    prefix: OnceLock<Result<Prefix>>,
}

impl Context {
    /// Our library, built when it is first asked for.
    pub fn library(&self, abi: Abi) -> Result<Library> {
        let prefix = self.prefix.get_or_init(|| match self.is_built {
            true => Prefix::staged(self.project, self.profile),
            false => Prefix::stage_with(self.project, self.profile),
        });
        let prefix = prefix.as_ref().map_err(|error| anyhow!("{error:#}"))?;
        Ok(prefix.library(abi))
    }
}

/// Is given the prefix for its tests' names.
type List = dyn FnOnce(&'static Context, &str) -> Result<Vec<Trial>>;

pub struct Group {
    /// Ends in two colons.
    prefix: String,
    list: Box<List>,
}

impl Group {
    pub fn new(
        name: impl AsRef<str>,
        list: impl FnOnce(&'static Context, &str) -> Result<Vec<Trial>> + 'static,
    ) -> Self {
        Self {
            prefix: format!("{}::", name.as_ref()),
            list: Box::new(list),
        }
    }

    /// One test, whose name is `group::test`. It builds nothing until it runs.
    pub fn single(name: &str, body: impl FnOnce(&Context) -> Result<()> + Send + 'static) -> Self {
        let (group, _) = name.rsplit_once("::").expect("a test is in a group");
        let name = name.to_owned();
        Self::new(group, |context, _| {
            Ok(vec![testing::test(name, || body(context))])
        })
    }

    /// A group that cannot be built has one test, which says why.
    fn into_trials(self, context: &'static Context, arguments: &Arguments) -> Vec<Trial> {
        (self.list)(context, &self.prefix).unwrap_or_else(|error| {
            // Under this name, the filter that has asked for the group does not hide it.
            let filter = arguments.filter.as_deref().filter(|_| !arguments.exact);
            let tail = filter.and_then(|filter| filter.rsplit("::").next());
            let name = format!("{}{}*", self.prefix, tail.unwrap_or_default());
            vec![testing::test(name, || Err(error))]
        })
    }
}

/// Whether a filter could match a test of the group. Tests' own names have no colons.
fn may_match(prefix: &str, filter: &str) -> bool {
    match filter.rfind("::") {
        Some(at) => prefix.contains(filter) || prefix.ends_with(&filter[..at + 2]),
        None => true,
    }
}

#[derive(PartialEq)]
pub enum Threads {
    Any,
    One,
}

pub fn main(
    target_tmpdir: &str,
    profile: Profile,
    threads: Threads,
    groups: impl IntoIterator<Item = Vec<Group>>,
) -> ExitCode {
    if let [name, arguments @ ..] = &env::args().collect::<Vec<_>>()[..]
        && name.ends_with(back_end::LINKER_NAME)
    {
        return crate::exit_code(back_end::link(name.as_ref(), arguments));
    }
    let mut arguments = Arguments::from_args();
    if threads == Threads::One {
        arguments.test_threads = Some(1);
    }
    let project = Project::enter_for_tests(target_tmpdir).expect("the sources are still there");
    let context = Box::leak(Box::new(Context {
        project: Box::leak(Box::new(project)),
        profile,
        is_built: env::var_os("NEXTEST").is_some() && !arguments.list,
        prefix: OnceLock::new(),
    }));
    let is_wanted = |Group { prefix, .. }: &Group| {
        let filter = arguments.filter.as_deref().unwrap_or_default();
        let is_skipped = !arguments.exact && arguments.skip.iter().any(|it| prefix.contains(it));
        may_match(prefix, filter) && !is_skipped && !arguments.ignored
    };
    let groups = groups.into_iter().flatten().filter(is_wanted);
    let trials = groups.flat_map(|group| group.into_trials(context, &arguments));
    testing::run(&arguments, trials.collect())
}

#[cfg(test)]
mod tests {
    use super::may_match;

    #[test]
    fn a_group_is_built_only_for_a_filter_that_could_match_it() {
        let matches = |filter| may_match("suite::abi23::host::", filter);
        for filter in ["", "queue.", "suite::", "abi23::ho", "host::queue.is"] {
            assert!(matches(filter), "{filter}");
        }
        for filter in ["openmp::", "abi22::host::queue.", "abi23::queue."] {
            assert!(!matches(filter), "{filter}");
        }
    }
}
