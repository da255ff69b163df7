//! The ways in which a function can fail, for its documentation.

use crate::api::Api;
use crate::model::*;

impl Api {
    /// Each error code and its condition, in the order in which the function looks for them.
    pub(crate) fn failures(&self, function: &Function, abi: Abi) -> Vec<(String, String)> {
        let mut failures = Vec::new();
        let mut failure =
            |code: &str, when: &str| failures.push((code.to_owned(), when.to_owned()));
        for (code, condition) in function.checks.iter().chain(&function.null_checks(abi)) {
            failure(code, &format!("`{}`", function.describe(condition, abi)));
        }
        let inputs = || {
            function
                .params_of(abi)
                .filter(|param| param.direction == Direction::In)
        };
        let mut unknown_values: Vec<_> = (inputs())
            .filter_map(|Param { name, ty, .. }| match ty {
                Type::Enum(_) => Some(format!("{name} is not a member of {}", ty.in_c())),
                Type::Flags(_) if !checks_bits(function) => {
                    Some(format!("{name} has an unknown bit"))
                }
                _ => None,
            })
            .collect();
        // A query finds its subject before it looks at the property; all else decodes first.
        if function.role == Role::Plain {
            unknown_values
                .drain(..)
                .for_each(|when| failure("INVALID_ENUMERATION", &when));
        }
        for Param { name, ty, .. } in inputs() {
            if let Type::Handle(kind) = ty {
                let stale = &self.handle(kind).expect("checked on loading").stale;
                failure(stale, &format!("{name} is not a live {kind}"));
            }
        }
        let mut errors: Vec<_> = function
            .errors
            .iter()
            .filter(|it| it.abis.has(abi))
            .collect();
        let small_buffer = errors.pop_if(|_| function.role == Role::QueryValue);
        errors
            .iter()
            .for_each(|error| failure(&error.code, &error.when));
        unknown_values
            .iter()
            .for_each(|when| failure("INVALID_ENUMERATION", when));
        small_buffer
            .iter()
            .for_each(|error| failure(&error.code, &error.when));
        failures
    }
}

fn checks_bits(function: &Function) -> bool {
    function
        .checks
        .iter()
        .any(|(_, condition)| matches!(condition, Condition::UnknownBits(_)))
}
