//! The entry points: checks, conversion of arguments, and the call of the handler.
//!
//! A line that names hand-written code ends with its place in the description, so that rustc shows
//! that place if the two disagree.

use heck::ToUpperCamelCase;

use super::indent;
use crate::api::Api;
use crate::model::*;
use crate::text::{commas, emit};

const PROMISE: &str = "// SAFETY: the header requires this of the caller.";

impl Api {
    pub(super) fn rust_entry_points(&self, abi: Abi) -> String {
        let mut out = String::new();
        emit!(out, "use ::core::mem::offset_of;\n");
        emit!(
            out,
            "use super::{{adapters, boundary, c::*, convert, objects, trace, types}};"
        );
        emit!(out, "use super::enumeration::Enumeration;");
        emit!(out, "use super::{{handle::Handle, trace::Shape}};");
        emit!(out, "use crate::{{ErrorKind, capi, runtime}};\n");
        emit!(out, "pub use super::location::locate_next_call;\n");
        emit!(out, "const ABI: types::Abi = types::Abi::V{abi};");
        for function in self.functions_of(abi) {
            let items = Entry {
                api: self,
                function,
                abi,
            }
            .items();
            emit!(
                out,
                "\npub mod {} {{\n    use super::*;\n\n{}}}",
                function.name,
                indent(&items)
            );
        }
        out
    }
}

struct Entry<'a> {
    api: &'a Api,
    function: &'a Function,
    abi: Abi,
}

impl Entry<'_> {
    /// All three functions have the same C signature, so that going from one to the next is a jump.
    fn items(&self) -> String {
        let Self { api, function, abi } = *self;
        let signature = format!("({}) -> ol_result_t", function.rust_params(abi).join(", "));
        let arguments = function.rust_arguments(abi);
        let places = function
            .params_of(abi)
            .map(|it| format!("(&raw const {}).cast()", it.name));

        let mut out = String::new();
        api.signature(&mut out, function, abi);
        emit!(
            out,
            "\n/// # Safety\n/// The arguments must be as `OffloadAPI.h` describes."
        );
        emit!(
            out,
            "#[inline(always)]\npub unsafe extern \"C\" fn enter{signature} {{"
        );
        emit!(out, "    // SAFETY: the caller's promise is passed on.");
        emit!(
            out,
            "    unsafe {{ if boundary::is_direct() {{ run({arguments}) }} else {{ detour({arguments}) }} }}"
        );
        emit!(
            out,
            "}}\n\n#[cold]\n#[inline(never)]\nunsafe extern \"C\" fn detour{signature} {{"
        );
        emit!(out, "    let arguments = [{}];", commas(places));
        emit!(
            out,
            "    // SAFETY: `SIGNATURE` describes these arguments; the caller's promise is passed on."
        );
        emit!(
            out,
            "    unsafe {{ boundary::detour(&SIGNATURE, &arguments, &|| run({arguments})) }}"
        );
        emit!(
            out,
            "}}\n\n#[allow(unused_unsafe, reason = \"only some handlers are unsafe\")]"
        );
        emit!(
            out,
            "#[inline(never)]\nunsafe extern \"C\" fn run{signature} {{"
        );
        emit!(
            out,
            "    boundary::guard(ABI, || {{\n{}    }})\n}}",
            indent(&indent(&self.body()))
        );
        out
    }

    fn body(&self) -> String {
        let Self { api, function, abi } = *self;
        let mut out = String::new();
        for (code, condition) in function.checks.iter().chain(&function.null_checks(abi)) {
            let (kind, place) = (code.to_upper_camel_case(), api.sources.place(code));
            let text = function.describe(condition, abi);
            emit!(out, "if {} {{", self.test(condition));
            emit!(
                out,
                "    return Err(boundary::invalid(ErrorKind::{kind}, \"{text}\")); // {place}"
            );
            emit!(out, "}}");
        }
        for ignored in function
            .params_of(abi)
            .filter(|it| it.direction == Direction::Ignored)
        {
            emit!(out, "let _ = {};", ignored.name);
        }
        let handler = &function.handler;
        let arguments = commas(self.handler_arguments(&mut out));
        let call = format!(
            "unsafe {{ capi::{}::{handler}({arguments}) }}",
            api.sources.topic(handler)
        );
        emit!(out, "{PROMISE}");
        let place = api.sources.place(handler);
        let Some(output) = function
            .params_of(abi)
            .find(|it| it.direction == Direction::Out)
        else {
            emit!(out, "{call} // {place}");
            return out;
        };
        emit!(out, "let output = {call}?; // {place}\n{PROMISE}");
        match function.role {
            Role::Plain => {
                let value = match output.ty.pointee() {
                    Some(Type::Handle(kind)) => format!("{}::into_c(output)", handle(kind)),
                    Some(Type::Address) => "convert::pointer(output)".into(),
                    _ => "output".into(),
                };
                let name = &output.name;
                emit!(
                    out,
                    "unsafe {{ convert::write({name}, {value}) }}; // {place}\nOk(())"
                );
            }
            Role::QueryValue => emit!(out, "unsafe {{ output.write(ABI, PropValue, PropSize) }}"),
            Role::QuerySize => {
                emit!(
                    out,
                    "unsafe {{ convert::write(PropSizeRet, output.size()) }};\nOk(())"
                );
            }
        }
        out
    }

    fn test(&self, condition: &Condition) -> String {
        let ty = |name| {
            &self
                .function
                .param(name, self.abi)
                .expect("checked on loading")
                .ty
        };
        match condition {
            Condition::Zero(name) => format!("{name} == 0"),
            Condition::NotPowerOfTwo(name) => format!("!{name}.is_power_of_two()"),
            Condition::NotMultiple { value, of } => {
                format!("{of} != 0 && !{value}.is_multiple_of({of})")
            }
            Condition::MissingArray(array) => {
                let count = self
                    .function
                    .count_of(array, self.abi)
                    .expect("checked on loading");
                format!("{array}.is_null() && {count} > 0")
            }
            Condition::OnlyOneNull(one, other) => format!("{one}.is_null() != {other}.is_null()"),
            Condition::UnknownBits(name) => {
                format!("!{}::are_known({name}, ABI)", self.flags(ty(name)))
            }
            Condition::Null(name) if matches!(ty(name), Type::Callback(_)) => {
                format!("{name}.is_none()")
            }
            Condition::Null(name) => format!("{name}.is_null()"),
        }
    }

    /// Emits the conversions and returns the handler's arguments, which are alike in every ABI.
    fn handler_arguments(&self, out: &mut String) -> Vec<String> {
        let Self { function, abi, .. } = *self;
        let inputs = || {
            function
                .params
                .iter()
                .filter(|it| it.direction == Direction::In)
        };
        let is_passed = |param: &Param| match function.adapter_of(param) {
            Some(adapter) => adapter.takes[0] == param.name,
            None if function.role != Role::Plain => &*param.name != "PropSize",
            None => !inputs().any(|array| array.count.as_ref() == Some(&param.name)),
        };
        let mut names = Vec::new();
        for param in inputs().filter(|param| is_passed(param)) {
            if !names.contains(&&param.name) {
                names.push(&param.name);
            }
        }
        let argument = |(position, name)| {
            let in_abi = |abi| {
                function
                    .param(name, abi)
                    .filter(|it| it.direction == Direction::In)
            };
            let Some(param) = in_abi(abi) else {
                return "None".to_owned();
            };
            let local = format!("argument{position}");
            self.convert(out, &local, param);
            let everywhere = function.abis.iter().all(|abi| in_abi(abi).is_some());
            if everywhere {
                local
            } else {
                format!("Some({local})")
            }
        };
        names.into_iter().enumerate().map(argument).collect()
    }

    fn convert(&self, out: &mut String, local: &str, param: &Param) {
        let Param { name, ty, .. } = param;
        if let Some(Adapter { name, takes }) = self.function.adapter_of(param) {
            let call = format!(
                "adapters::{name}({})",
                commas(takes.iter().map(|it| it.to_string()))
            );
            let place = self.api.sources.place(name);
            emit!(
                out,
                "{PROMISE}\nlet {local} = unsafe {{ {call} }}?; // {place}"
            );
            return;
        }
        if let Some(count) = &param.count {
            let start = match ty.pointee() {
                Some(Type::Handle(kind)) => format!("{name}.cast::<{}>()", handle(kind)),
                Some(_) => name.to_string(),
                None => format!("{name}.cast::<u8>()"),
            };
            let call = format!("convert::slice(\"{name}\", {start}, {count})");
            emit!(out, "{PROMISE}\nlet {local} = unsafe {{ {call} }}?;");
            return;
        }
        let value = match ty {
            Type::Handle(kind) => format!("{}::from_c({name})", handle(kind)),
            Type::Enum(enumeration) => {
                // A query's handler decides when an unknown property matters.
                let propagate = if self.function.role == Role::Plain {
                    "?"
                } else {
                    ""
                };
                format!(
                    "types::{}::decode({name}, ABI){propagate}",
                    enumeration.to_upper_camel_case()
                )
            }
            Type::Flags(_) => format!("{}::decode({name}, ABI)?", self.flags(ty)),
            Type::Text => format!("unsafe {{ convert::text({name}) }}"),
            Type::Address | Type::ConstAddress => format!("runtime::Address::of({name})"),
            Type::ConstPointer(_) => format!("unsafe {{ {name}.read_unaligned() }}"),
            _ => name.to_string(),
        };
        if value.starts_with("unsafe") {
            emit!(out, "{PROMISE}");
        }
        if param.optional {
            emit!(
                out,
                "let {local} = if {name}.is_null() {{ None }} else {{ Some({value}) }};"
            );
        } else {
            emit!(out, "let {local} = {value};");
        }
    }

    fn flags(&self, ty: &Type) -> String {
        let Type::Flags(name) = ty else {
            unreachable!("checked on loading")
        };
        let bits = &self.api.flag_set(name).expect("checked on loading").of;
        format!(
            "capi::enumeration::Flags::<types::{}>",
            bits.to_upper_camel_case()
        )
    }
}

fn handle(kind: &str) -> String {
    format!("Handle::<objects::{}>", kind.to_upper_camel_case())
}
