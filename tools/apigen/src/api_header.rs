//! Writes `OffloadAPI.h` and `OffloadExtensions.h`.

use crate::api::{Api, enumerator};
use crate::model::*;
use crate::text::{commas, comment, emit, fill};

impl Api {
    /// The text of `OffloadAPI.h`.
    pub fn api_header(&self, abi: Abi) -> String {
        let out = &mut String::new();
        for Constant {
            name, doc, value, ..
        } in self.constants.iter().filter(|it| it.abis.has(abi))
        {
            emit!(out, "\n#ifndef {name}");
            comment(out, "", doc);
            emit!(out, "#define {name} {}\n#endif", initializer(value));
        }
        for Handle { name, doc, .. } in self.handles.iter().filter(|it| it.abis.has(abi)) {
            introduce(out, doc);
            emit!(out, "typedef struct ol_{name}_impl_t *ol_{name}_handle_t;");
        }
        for each in self.enums.iter().filter(|it| it.abis.has(abi)) {
            enumeration(out, each, abi);
        }
        for Flags { name, doc, of, .. } in self.flags.iter().filter(|it| it.abis.has(abi)) {
            introduce(out, doc);
            if self.enumeration(of).is_some_and(|bits| bits.abis.has(abi)) {
                emit!(out, "/// A bitwise or of ol_{of}_t values.");
            }
            emit!(out, "typedef uint32_t ol_{name}_t;");
        }
        for each in self.structs.iter().filter(|it| it.abis.has(abi)) {
            structure(out, each);
        }
        self.calls(out, abi, false);
        include_str!("api_header.h.in")
            .replace("@ABI@", &abi.to_string())
            .replace("@DECLARATIONS@", out)
    }

    /// The text of `OffloadExtensions.h`, if the ABI has any.
    pub fn extension_header(&self, abi: Abi) -> Option<String> {
        let out = &mut String::new();
        self.calls(out, abi, true);
        let template = include_str!("extension_header.h.in");
        (!out.is_empty()).then(|| template.replace("@DECLARATIONS@", out))
    }

    /// The callbacks and functions: either LLVM's, or the extensions.
    fn calls(&self, out: &mut String, abi: Abi, extensions: bool) {
        let is_here = |name| self.is_extension(name) == extensions;
        for each in self
            .callbacks
            .iter()
            .filter(|it| it.abis.has(abi) && is_here(&it.name))
        {
            callback(out, each);
        }
        for function in self.functions_of(abi).filter(|it| is_here(&it.name)) {
            self.document(out, function, abi);
            prototypes(out, function, abi);
        }
    }

    fn document(&self, out: &mut String, function: &Function, abi: Abi) {
        introduce(out, &function.doc);
        emit!(out, "///");
        for Param {
            direction,
            name,
            doc,
            optional,
            ..
        } in function.params_of(abi)
        {
            let direction = if *direction == Direction::Out {
                "out"
            } else {
                "in"
            };
            let null = if *optional { " May be NULL." } else { "" };
            fill(
                out,
                "/// ",
                "///     ",
                &format!("@param[{direction}] {name} {doc}{null}"),
            );
        }
        for (code, when) in self.failures(function, abi) {
            let code = enumerator("errc", &code);
            fill(
                out,
                "/// ",
                "///     ",
                &format!("@retval {code} if {when}."),
            );
        }
    }
}

fn introduce(out: &mut String, doc: &str) {
    emit!(out);
    comment(out, "", doc);
}

pub(crate) fn initializer(value: &Value) -> String {
    match value {
        Value::Null => "NULL".into(),
        Value::Number(number) => number.to_string(),
        Value::SizeOf(name) => format!("sizeof(ol_{name}_t)"),
        Value::Enumerator { of, name } => enumerator(of, name),
        Value::Fields(values) => format!("{{{}}}", commas(values.iter().map(initializer))),
    }
}

fn enumeration(out: &mut String, enumeration: &Enum, abi: Abi) {
    let name = &enumeration.name;
    introduce(out, &enumeration.doc);
    emit!(out, "typedef enum ol_{name}_t {{");
    for (position, member) in enumeration.members_of(abi).enumerate() {
        let ty = match &member.value {
            None => String::new(),
            Some(Type::Text) => "[char[]] ".into(),
            Some(ty) => format!("[{}] ", ty.in_c()),
        };
        comment(out, "  ", &format!("{ty}{}", member.doc));
        emit!(
            out,
            "  {} = {},",
            enumerator(name, &member.name),
            enumeration.value_at(position)
        );
    }
    let last = enumeration.value_at(enumeration.members_of(abi).count());
    emit!(out, "  /// The first value that is not in use.");
    emit!(out, "  {} = {last},", enumerator(name, "LAST"));
    emit!(out, "  /// Makes the type four bytes wide.");
    emit!(out, "  {} = 0x7fffffff", enumerator(name, "FORCE_UINT32"));
    emit!(out, "}} ol_{name}_t;");
}

fn structure(
    out: &mut String,
    Struct {
        name, doc, fields, ..
    }: &Struct,
) {
    introduce(out, doc);
    emit!(out, "typedef struct ol_{name}_t {{");
    for field in fields {
        comment(out, "  ", &field.doc);
        emit!(out, "  {};", field.ty.declare(&field.name));
    }
    emit!(out, "}} ol_{name}_t;");
}

fn callback(
    out: &mut String,
    Callback {
        name,
        doc,
        params,
        returns,
        ..
    }: &Callback,
) {
    introduce(out, doc);
    emit!(out, "///");
    for Field { name, doc, .. } in params {
        fill(out, "/// ", "///     ", &format!("@param[in] {name} {doc}"));
    }
    let returns = returns.as_ref().map_or("void".into(), Type::in_c);
    let params: Vec<_> = params
        .iter()
        .map(|param| param.ty.declare(&param.name))
        .collect();
    signature(out, &format!("typedef {returns} (*ol_{name}_t)"), &params);
}

fn prototypes(out: &mut String, function: &Function, abi: Abi) {
    let (name, twin) = (&function.name, function.twin_name());
    let mut params: Vec<_> = function
        .params_of(abi)
        .map(|it| it.ty.declare(&it.name))
        .collect();
    signature(
        out,
        &format!("OL_APIEXPORT ol_result_t OL_APICALL {name}"),
        &params,
    );

    introduce(
        out,
        &format!("The same as {name}. CodeLocation may be NULL."),
    );
    params.push("ol_code_location_t *CodeLocation".into());
    signature(
        out,
        &format!("OL_APIEXPORT ol_result_t OL_APICALL {twin}"),
        &params,
    );

    if function.params_of(abi).next().is_some() {
        introduce(
            out,
            &format!("Points to each argument of a call to {name}, for printing."),
        );
        emit!(out, "typedef struct {} {{", function.params_struct());
        for param in function.params_of(abi) {
            emit!(out, "  {};", param.ty.declare(&format!("*p{}", param.name)));
        }
        emit!(out, "}} {};", function.params_struct());
    }
}

fn signature(out: &mut String, head: &str, params: &[String]) {
    if params.is_empty() {
        emit!(out, "{head}(void);");
    } else {
        emit!(out, "{head}(\n    {});", params.join(",\n    "));
    }
}
