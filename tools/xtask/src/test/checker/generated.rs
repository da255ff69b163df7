//! Random programs with just the maps and updates that they need, and the same without one of them.

use std::fmt::Write;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use super::{Checks, Device, Optimisation, Setup};

const SEED: u64 = 1;
const PROGRAMS: usize = 20;
const STEPS: usize = 9;
const ARRAYS: usize = 3;

/// The program's first argument picks a function, and its second the directive to leave out.
const START: &str = "#include <stdio.h>
#include <stdlib.h>
enum { N = 70 };
#define EACH for (int i = 0; i < N; i++)
static unsigned sum;
";

#[derive(Default)]
struct Program {
    body: String,
    /// How many of its maps, and of its updates of the device, can be left out.
    needs: usize,
    /// For each array: whether that side has its latest values.
    is_on_host: [bool; ARRAYS],
    is_on_device: [bool; ARRAYS],
}

impl Program {
    fn line(&mut self, text: String) {
        self.body += &(text + "\n");
    }

    fn read_on_host(&mut self, array: usize) {
        if !std::mem::replace(&mut self.is_on_host[array], true) {
            self.line(format!("#pragma omp target update from(v{array}[0:N])"));
        }
        self.line(format!("EACH sum = sum * 31 + v{array}[i];"));
    }

    fn run_kernel(&mut self, random: &mut fastrand::Rng) {
        let (target, factor) = (random.usize(..ARRAYS), random.u32(2..9));
        let source = (target + random.usize(1..ARRAYS)) % ARRAYS;
        let (own, other) = (
            format!("v{target}[i]"),
            format!("v{source}[(i + {factor}) % N]"),
        );
        let (statement, reads_target) = match random.u8(..4) {
            0 => (format!("{own} = {other} * {factor} + 1;"), false),
            1 => (format!("{own} += {other} % 1009;"), true),
            2 => (format!("if ({other} % 3 == 0) {own}++;"), true),
            _ => (
                format!("{own} = v{source}[v{source}[i] % N] + {factor};"),
                false,
            ),
        };
        for array in [source].into_iter().chain(reads_target.then_some(target)) {
            if !std::mem::replace(&mut self.is_on_device[array], true) {
                self.needs += 1;
                self.line(format!(
                    "#pragma omp target update to(v{array}[0:N]) if(omitted != {})",
                    self.needs
                ));
            }
        }
        self.line(format!(
            "#pragma omp target teams distribute parallel for\nEACH {statement}"
        ));
        (self.is_on_host[target], self.is_on_device[target]) = (false, true);
    }

    fn generate(random: &mut fastrand::Rng) -> Self {
        let mut program = Self {
            is_on_host: [true; ARRAYS],
            ..Self::default()
        };
        for array in 0..ARRAYS {
            program.line(format!("unsigned *v{array} = malloc(N * sizeof(unsigned));\nEACH v{array}[i] = i * 7 + {array};"));
            if random.bool() {
                (program.needs, program.is_on_device[array]) = (program.needs + 1, true);
                program.line(format!(
                    "#pragma omp target enter data map(to: v{array}[0:N]) if(omitted != {})",
                    program.needs
                ));
            }
            program.needs += 1;
            program.line(format!(
                "#pragma omp target enter data map(alloc: v{array}[0:N]) if(omitted != {})",
                program.needs
            ));
        }
        for step in 0..STEPS {
            let array = random.usize(..ARRAYS);
            match random.u8(..6) {
                0 => program.read_on_host(array),
                1 | 2 => {
                    let stride = random.usize(1..50);
                    program.read_on_host(array);
                    program.line(format!(
                        "EACH if (i % {stride} == 0) v{array}[i] += {step} + 1;"
                    ));
                    program.is_on_device[array] = false;
                }
                _ => program.run_kernel(random),
            }
        }
        for array in 0..ARRAYS {
            program.read_on_host(array);
            program.line(format!(
                "#pragma omp target exit data map(delete: v{array}[0:N])"
            ));
        }
        program
    }
}

pub fn all(setup: &Setup, checks: &mut Checks) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(SEED);
    let programs: Vec<_> = (0..PROGRAMS)
        .map(|_| Program::generate(&mut random))
        .collect();
    let (mut text, mut calls) = (String::from(START), String::new());
    for (index, program) in programs.iter().enumerate() {
        writeln!(
            text,
            "static void program{index}(int omitted) {{\n{}}}",
            program.body
        )?;
        write!(calls, "program{index},")?;
    }
    writeln!(
        text,
        "int main(int count, char **words) {{\n(void (*[])(int)){{{calls}}}[atoi(words[1])](atoi(words[count - 1]));"
    )?;
    let binary = setup.compile(
        "generated",
        &(text + "printf(\"%u\\n\", sum);\n}\n"),
        Device::Amdgpu,
        Optimisation::Full,
    )?;

    let try_program = |(index, program): (usize, &Program)| {
        let run = |omitted: usize| {
            setup.check(|it| {
                it.arg("--sim")
                    .arg(&binary)
                    .args([index, omitted].map(|it| it.to_string()))
            })
        };
        let correct = run(0)?;
        ensure!(
            correct.output.status.success(),
            "a false alarm: {:#}",
            correct.report
        );
        let mut changed = 0;
        for omitted in 1..=program.needs {
            let wrong = run(omitted)?;
            let has_changed = wrong.output.stdout != correct.output.stdout;
            let is_missed = has_changed && wrong.output.status.code() != Some(66);
            ensure!(
                !is_missed,
                "no error without directive {omitted} of\n{}",
                program.body
            );
            changed += usize::from(has_changed);
        }
        Ok(changed)
    };
    let results: Vec<_> = programs.par_iter().enumerate().map(try_program).collect();
    let changed: usize = results.iter().flatten().sum();
    for (index, result) in results.into_iter().enumerate() {
        checks.check(&format!("generated program {index}"), result.map(drop));
    }
    let is_enough = (changed >= PROGRAMS)
        .then_some(())
        .with_context(|| format!("only {changed} do"));
    checks.check("missing directives change the output", is_enough);
    Ok(())
}
