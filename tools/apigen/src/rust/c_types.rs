//! The C types, spelled in Rust under their C names.

use crate::api::Api;
use crate::model::*;
use crate::text::{commas, emit};

impl Api {
    /// The Rust definitions of the types of every ABI.
    pub fn rust_c_types(&self) -> String {
        let mut out = String::new();
        emit!(out, "pub use ::core::ffi::{{c_char, c_uint, c_void}};\n");
        emit!(out, "pub type ol_result_t = *const ol_error_struct_t;");
        for Constant { name, value, .. } in &self.constants {
            if let Value::Number(number) = value {
                emit!(out, "pub const {name}: u32 = {number};");
            }
        }
        for Handle { name, .. } in &self.handles {
            emit!(out, "pub enum ol_{name}_impl_t {{}}");
            emit!(out, "pub type ol_{name}_handle_t = *mut ol_{name}_impl_t;");
        }
        // Integers, because C may pass a value that is no enumerator.
        for name in self
            .enums
            .iter()
            .map(|it| &it.name)
            .chain(self.flags.iter().map(|it| &it.name))
        {
            emit!(out, "pub type ol_{name}_t = u32;");
        }
        for Callback {
            name,
            params,
            returns,
            ..
        } in &self.callbacks
        {
            let params = commas(params.iter().map(|it| declare(&it.name, &it.ty)));
            let returns = returns.as_ref().map(|ty| format!(" -> {}", ty.in_rust()));
            let returns = returns.unwrap_or_default();
            emit!(
                out,
                "pub type ol_{name}_t = Option<unsafe extern \"C\" fn({params}){returns}>;"
            );
        }
        for Struct { name, fields, .. } in &self.structs {
            emit!(
                out,
                "\n#[repr(C)]\n#[derive(Clone, Copy)]\npub struct ol_{name}_t {{"
            );
            for field in fields {
                emit!(out, "    pub {},", declare(&field.name, &field.ty));
            }
            emit!(out, "}}");
        }
        out
    }
}

impl Type {
    pub fn in_rust(&self) -> String {
        match self {
            Self::Bool => "bool".into(),
            Self::U32 => "u32".into(),
            Self::U64 => "u64".into(),
            Self::Unsigned => "c_uint".into(),
            Self::Size => "usize".into(),
            Self::Float => "f32".into(),
            Self::Text => "*const c_char".into(),
            Self::Address => "*mut c_void".into(),
            Self::ConstAddress => "*const c_void".into(),
            Self::Pointer(pointee) => format!("*mut {}", pointee.in_rust()),
            Self::ConstPointer(pointee) => format!("*const {}", pointee.in_rust()),
            Self::Handle(_)
            | Self::Enum(_)
            | Self::Flags(_)
            | Self::Struct(_)
            | Self::Callback(_) => self.in_c(),
        }
    }
}

/// A field's name in Rust, where one in lower case may be a keyword.
pub(super) fn identifier(name: &str) -> String {
    let may_be_keyword = name.starts_with(|first: char| first.is_ascii_lowercase());
    if may_be_keyword {
        format!("r#{name}")
    } else {
        name.to_owned()
    }
}

pub(super) fn declare(name: &str, ty: &Type) -> String {
    format!("{}: {}", identifier(name), ty.in_rust())
}

impl Function {
    pub(super) fn rust_params(&self, abi: Abi) -> Vec<String> {
        self.params_of(abi)
            .map(|param| declare(&param.name, &param.ty))
            .collect()
    }

    pub(super) fn rust_arguments(&self, abi: Abi) -> String {
        commas(self.params_of(abi).map(|param| param.name.to_string()))
    }
}
