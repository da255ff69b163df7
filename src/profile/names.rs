//! Kernels' names, as people know them.

use cpp_demangle::DemangleOptions;

/// Longer names are not demangled: their length can grow exponentially.
const MAX_DEMANGLED_BYTES: usize = 16 << 10;

/// An OpenMP region is `function (file:line)`, which leaves out the numbers that differ between
/// checkouts. Any other kernel is only demangled.
pub fn kernel_name(symbol: &str, file: Option<&str>) -> String {
    let Some((function, line)) = region_of(symbol) else {
        return demangle(symbol, DemangleOptions::new()).unwrap_or_else(|| symbol.into());
    };
    // A line's further regions are counted from 1.
    let (line, nth) = line
        .split_once('_')
        .map_or((line, 0), |(line, nth)| (line, nth.parse().unwrap_or(0u32)));
    let nth = if nth == 0 {
        String::new()
    } else {
        format!(" #{}", u64::from(nth) + 1)
    };
    match (function_name(function), file) {
        (function, Some(file)) => format!("{function} ({file}:{line}){nth}"),
        (function, None) => format!("{function} (line {line}){nth}"),
    }
}

/// The function's symbol and the rest of `__omp_offloading_DEVICE_INODE_FUNCTION_lLINE`.
pub fn region_of(symbol: &str) -> Option<(&str, &str)> {
    let rest = symbol
        .strip_prefix("__omp_offloading_")?
        .splitn(3, '_')
        .nth(2)?;
    let (function, line) = rest.rsplit_once("_l")?;
    line.starts_with(|it: char| it.is_ascii_digit())
        .then_some((function, line))
}

/// For C++ without the parameters, and for Fortran with the module or the host procedure.
pub fn function_name(symbol: &str) -> String {
    let short = DemangleOptions::new().no_params().no_return_type();
    let readable = demangle(symbol, short).or_else(|| demangle_fortran(symbol));
    readable.unwrap_or_else(|| symbol.into())
}

/// Flang writes each part of a name in lower case, after a capital that says what it is.
fn demangle_fortran(symbol: &str) -> Option<String> {
    let parts = symbol
        .strip_prefix("_Q")?
        .split(|it: char| it.is_ascii_uppercase());
    let parts: Vec<_> = parts.filter(|part| !part.is_empty()).collect();
    (!parts.is_empty()).then(|| parts.join("::"))
}

fn demangle(symbol: &str, options: DemangleOptions) -> Option<String> {
    struct Bounded(String);
    impl std::fmt::Write for Bounded {
        fn write_str(&mut self, text: &str) -> std::fmt::Result {
            self.0.push_str(text);
            if self.0.len() > MAX_DEMANGLED_BYTES {
                Err(std::fmt::Error)
            } else {
                Ok(())
            }
        }
    }
    // Without this prefix, a kernel called `f` would read as the type `float`.
    symbol.strip_prefix("_Z")?;
    let mut name = Bounded(String::new());
    let parsed = cpp_demangle::Symbol::new(symbol).ok()?;
    parsed.structured_demangle(&mut name, &options).ok()?;
    Some(name.0)
}

#[cfg(test)]
mod tests {
    use super::kernel_name;

    #[test]
    fn only_mangled_names_are_demangled() {
        let name = |symbol| kernel_name(symbol, None);
        assert_eq!(name("_Z5scaleIfEvPT_i"), "void scale<float>(float*, int)");
        assert_eq!([name("f"), name("_Z!")], ["f", "_Z!"]);
    }

    #[test]
    fn a_region_is_its_function_and_place() {
        for (rest, expected) in [
            ("run_loop_l12", "run_loop (a:12)"),
            ("main_l12_1", "main (a:12) #2"),
            ("_ZN4heat5relaxEPdi_l7", "heat::relax (a:7)"),
            ("_Z5scaleIfEvPT_i_l7", "scale<float> (a:7)"),
            ("_QQmain_l9", "main (a:9)"),
            ("_QMsolverFstepPinner_l9", "solver::step::inner (a:9)"),
        ] {
            assert_eq!(
                kernel_name(&format!("__omp_offloading_fe00_9c87a0_{rest}"), Some("a")),
                expected
            );
        }
        assert_eq!(kernel_name("__omp_offloading_1_2_f_l3", None), "f (line 3)");
    }
}
