//! The enumerations and handle kinds that hand-written code uses.

use heck::ToUpperCamelCase;

use crate::api::{Api, enumerator};
use crate::model::*;
use crate::text::{commas, comment, emit};

impl Api {
    pub(super) fn rust_safe_types(&self) -> String {
        let mut out = String::new();
        emit!(out, "use super::handle::{{Kind, Object}};");
        emit!(
            out,
            "use super::{{enumeration::Enumeration, objects, table::Table}};"
        );
        emit!(out, "use crate::ErrorKind;\n");

        emit!(
            out,
            "/// A version of the binary interface.\n#[derive(Clone, Copy)]"
        );
        emit!(
            out,
            "pub enum Abi {{ {} }}\n",
            commas(Abi::ALL.map(|abi| format!("V{abi}")))
        );
        let all = commas(Abi::ALL.map(|abi| format!("Self::V{abi}")));
        emit!(
            out,
            "impl Abi {{\n    pub const ALL: [Self; {}] = [{all}];\n}}",
            Abi::ALL.len()
        );

        self.handle_kinds(&mut out);
        self.enums
            .iter()
            .for_each(|each| enumeration(&mut out, each));
        out
    }

    fn handle_kinds(&self, out: &mut String) {
        let is_passed = |handle: &&Handle| {
            self.functions
                .iter()
                .flat_map(|function| &function.params)
                .any(|param| {
                    let ty = param.ty.pointee().unwrap_or(&param.ty);
                    matches!(ty, Type::Handle(name) if *name == handle.name)
                })
        };
        let handles: Vec<_> = self.handles.iter().filter(is_passed).collect();

        emit!(out, "\npub(super) const KINDS: &[Kind] = &[");
        for Handle { name, stale, .. } in &handles {
            let (kind, place) = (stale.to_upper_camel_case(), self.sources.place(stale));
            emit!(
                out,
                "    Kind {{ noun: \"{name}\", stale: ErrorKind::{kind} }}, // {place}"
            );
        }
        emit!(out, "];");
        for (position, Handle { name, .. }) in handles.iter().enumerate() {
            let (object, place) = (name.to_upper_camel_case(), self.sources.place(name));
            emit!(out, "\nimpl Object for objects::{object} {{ // {place}");
            emit!(out, "    const KIND: usize = {position};\n");
            emit!(
                out,
                "    #[inline]\n    fn table() -> &'static Table<Self> {{"
            );
            emit!(
                out,
                "        static TABLE: Table<objects::{object}> = Table::new();"
            );
            emit!(out, "        &TABLE\n    }}\n}}");
        }
    }
}

fn enumeration(out: &mut String, enumeration: &Enum) {
    let Enum {
        name,
        doc,
        bits,
        members,
        ..
    } = enumeration;
    let rust_name = name.to_upper_camel_case();
    emit!(out);
    comment(out, "", doc);
    emit!(
        out,
        "#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]"
    );
    emit!(out, "pub enum {rust_name} {{");
    for member in members {
        emit!(out, "    {},", member.name.to_upper_camel_case());
    }
    emit!(out, "}}\n\nimpl Enumeration for {rust_name} {{");
    emit!(
        out,
        "    const C_NAME: &str = \"ol_{name}_t\";\n    const BITS: bool = {bits};\n"
    );
    emit!(
        out,
        "    #[inline]\n    fn members(abi: Abi) -> &'static [(Self, &'static str)] {{"
    );
    emit!(out, "        match abi {{");
    for abi in Abi::ALL {
        emit!(out, "            Abi::V{abi} => &[");
        for member in enumeration.members_of(abi) {
            let (variant, c_name) = (
                member.name.to_upper_camel_case(),
                enumerator(name, &member.name),
            );
            emit!(out, "                (Self::{variant}, \"{c_name}\"),");
        }
        emit!(out, "            ],");
    }
    emit!(out, "        }}\n    }}\n}}");
}
