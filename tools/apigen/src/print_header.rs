//! Writes `OffloadPrint.hpp`.

use crate::api::{Api, enumerator};
use crate::model::*;
use crate::text::emit;

impl Api {
    /// The text of `OffloadPrint.hpp`.
    pub fn print_header(&self, abi: Abi) -> String {
        let mut handles = String::new();
        for Handle { name, .. } in self.handles.iter().filter(|it| it.abis.has(abi)) {
            emit!(
                handles,
                "template <> struct is_handle<ol_{name}_handle_t> : std::true_type {{}};"
            );
        }

        let mut printers = Printers::default();
        for enumeration in self.enums.iter().filter(|it| it.abis.has(abi)) {
            printers.enumeration(enumeration, abi);
            if enumeration.names_properties() {
                printers.properties(enumeration, abi);
            }
        }
        for structure in self.structs.iter().filter(|it| it.abis.has(abi)) {
            printers.structure(structure);
        }
        for function in self
            .functions_of(abi)
            .filter(|it| it.params_of(abi).next().is_some() && !self.is_extension(&it.name))
        {
            printers.params(function, abi);
        }
        include_str!("print_header.hpp.in")
            .replace("@ABI@", &abi.to_string())
            .replace("@HANDLES@", &handles)
            .replace("@WRITERS@", &printers.writers)
            .replace("@OPERATORS@", &printers.operators)
    }
}

#[derive(Default)]
struct Printers {
    writers: String,
    operators: String,
}

impl Printers {
    /// Adds the `write` overload of a type, and the operators that call it.
    fn add(&mut self, ty: &str, body: &str) {
        emit!(self.writers, "\ntemplate <typename Stream>");
        emit!(
            self.writers,
            "void write(Stream &Out, {ty} Value) {{\n{body}}}"
        );
        emit!(self.operators, "OL_PRINT_OPERATORS({ty})");
    }

    fn enumeration(&mut self, enumeration: &Enum, abi: Abi) {
        let mut body = String::from("  switch (Value) {\n");
        for member in enumeration.members_of(abi) {
            let name = enumerator(&enumeration.name, &member.name);
            emit!(body, "  case {name}: Out << \"{name}\"; break;");
        }
        emit!(body, "  default: Out << \"unknown enumerator\";\n  }}");
        self.add(&format!("ol_{}_t", enumeration.name), &body);
    }

    fn properties(&mut self, enumeration: &Enum, abi: Abi) {
        let (out, name) = (&mut self.writers, &enumeration.name);
        emit!(out, "\ntemplate <typename Stream>");
        emit!(
            out,
            "void tagged(Stream &Out, const void *Pointer, ol_{name}_t Property) {{"
        );
        emit!(out, "  switch (Property) {{");
        for member in enumeration.members_of(abi) {
            let ty = match member.value.as_ref().expect("checked on loading") {
                Type::Text => "char".into(),
                ty => ty.in_c(),
            };
            let case = enumerator(name, &member.name);
            emit!(out, "  case {case}: property<{ty}>(Out, Pointer); break;");
        }
        emit!(out, "  default: Out << \"unknown enumerator\";\n  }}\n}}");
    }

    fn structure(&mut self, Struct { name, fields, .. }: &Struct) {
        let mut body = format!("  Out << \"(struct ol_{name}_t){{\";\n");
        for (position, Field { name, ty, .. }) in fields.iter().enumerate() {
            labelled(
                &mut body,
                position,
                name,
                &print(ty, &format!("Value.{name}")),
            );
        }
        emit!(body, "  Out << \"}}\";");
        self.add(&format!("ol_{name}_t"), &body);
    }

    fn params(&mut self, function: &Function, abi: Abi) {
        let mut body = String::new();
        for (position, param) in function.params_of(abi).enumerate() {
            let statement = if function.role == Role::QueryValue
                && param.direction == Direction::Out
            {
                "printTagged(Out, *Value->pPropValue, *Value->pPropName, *Value->pPropSize)".into()
            } else {
                print(&param.ty, &format!("*Value->p{}", param.name))
            };
            labelled(&mut body, position, &param.name, &statement);
        }
        self.add(&format!("const {} *", function.params_struct()), &body);
    }
}

fn labelled(out: &mut String, position: usize, name: &str, statement: &str) {
    let separator = if position == 0 { "" } else { ", " };
    emit!(out, "  Out << \"{separator}.{name} = \"; {statement};");
}

/// The statement that prints an expression of a type.
fn print(ty: &Type, value: &str) -> String {
    match ty {
        Type::Callback(_) => format!("address(Out, reinterpret_cast<void *>({value}))"),
        Type::Enum(_) | Type::Struct(_) => format!("write(Out, {value})"),
        Type::Float => format!("real(Out, {value})"),
        _ if ty.can_be_null() => format!("printPtr(Out, {value})"),
        _ => format!("Out << {value}"),
    }
}
