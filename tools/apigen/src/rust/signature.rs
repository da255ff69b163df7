//! The tables from which a call is traced.

use heck::ToUpperCamelCase;

use super::c_types::identifier;
use crate::api::Api;
use crate::model::*;
use crate::text::{commas, emit};

impl Api {
    pub(super) fn signature(&self, out: &mut String, function: &Function, abi: Abi) {
        emit!(
            out,
            "static SIGNATURE: trace::Signature = trace::Signature {{"
        );
        emit!(out, "    name: \"{}\",\n    abi: ABI,", function.name);
        emit!(
            out,
            "    initializes: {},\n    params: &[",
            function.initializes
        );
        for param in function.params_of(abi) {
            emit!(
                out,
                "        (\"{}\", {}),",
                param.name,
                self.param_shape(function, param, abi)
            );
        }
        emit!(out, "    ],\n}};");
    }

    fn param_shape(&self, function: &Function, param: &Param, abi: Abi) -> String {
        if let (Role::QueryValue, Direction::Out) = (function.role, param.direction)
            && let Type::Enum(properties) = &function.params[1].ty
        {
            let members = self
                .enumeration(properties)
                .expect("checked on loading")
                .members_of(abi);
            let values = members
                .filter_map(|member| member.value.as_ref())
                .map(|ty| {
                    let size = match ty {
                        Type::Text => "1".into(),
                        _ => format!("size_of::<{}>()", ty.in_rust()),
                    };
                    format!("\n            ({size}, {})", self.shape(ty))
                });
            return format!("Shape::Property(&[{}\n        ])", commas(values));
        }
        let count = function
            .params_of(abi)
            .position(|each| Some(&each.name) == param.count.as_ref());
        match (param.ty.pointee(), count) {
            (Some(element), Some(count)) => {
                format!(
                    "Shape::Array {{ of: &{}, count: {count} }}",
                    self.shape(element)
                )
            }
            (Some(pointee), None) => format!("Shape::Pointer(&{})", self.shape(pointee)),
            (None, _) => self.shape(&param.ty),
        }
    }

    /// Only a parameter is known to point to something, so other pointers show as addresses.
    fn shape(&self, ty: &Type) -> String {
        let shape = match ty {
            Type::Bool => "Bool".into(),
            Type::U32 | Type::Unsigned | Type::Flags(_) => "U32".into(),
            Type::U64 => "U64".into(),
            Type::Size => "Size".into(),
            Type::Float => "Float".into(),
            Type::Text => "Text".into(),
            Type::Address | Type::ConstAddress | Type::Pointer(_) | Type::ConstPointer(_) => {
                "Address".into()
            }
            Type::Handle(_) => "Handle".into(),
            Type::Callback(_) => "Callback".into(),
            Type::Enum(name) => format!("Enum(types::{}::name_of)", name.to_upper_camel_case()),
            Type::Struct(name) => {
                let fields = self
                    .structure(name)
                    .expect("checked on loading")
                    .fields
                    .iter();
                let fields = fields.map(|field| {
                    let offset = format!("offset_of!(ol_{name}_t, {})", identifier(&field.name));
                    format!("(\"{}\", {offset}, {})", field.name, self.shape(&field.ty))
                });
                format!("Struct(\"ol_{name}_t\", &[{}])", commas(fields))
            }
        };
        format!("Shape::{shape}")
    }
}
