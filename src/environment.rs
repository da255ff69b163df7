//! Reads environment variables, and says when one makes no sense.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use crate::stderr::say;

/// A variable's value without the space around it, unless that is empty.
pub fn variable(name: &str) -> Option<OsString> {
    let value = std::env::var_os(name)?;
    let value = value.as_bytes().trim_ascii();
    (!value.is_empty()).then(|| OsStr::from_bytes(value).to_owned())
}

/// A value that `read` refuses gets a warning, and counts as none.
pub fn parse<T>(name: &str, expected: &str, read: impl Fn(&str) -> Option<T>) -> Option<T> {
    let value = variable(name)?;
    value.to_str().and_then(read).or_else(|| {
        say(format_args!(
            "offload: ignoring {name}={value:?}: expected {expected}"
        ));
        None
    })
}

/// Decimal, or hexadecimal after `0x`.
pub fn number(text: &str) -> Option<u64> {
    match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    }
}

pub fn switch(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "on" | "yes" => Some(true),
        "false" | "off" | "no" => Some(false),
        other => number(other).map(|number| number != 0),
    }
}

#[cfg(test)]
mod tests {
    use super::{number, switch};

    #[test]
    fn values_are_read_as_users_type_them() {
        let numbers = ["4096", "0x1000", "0X1000", "4k", "-1"].map(number);
        assert_eq!(numbers, [Some(4096), Some(4096), Some(4096), None, None]);
        let switches = ["ON", "True", "2", "No", "0", "maybe"].map(switch);
        let (on, off) = (Some(true), Some(false));
        assert_eq!(switches, [on, on, on, off, off, None]);
    }
}
