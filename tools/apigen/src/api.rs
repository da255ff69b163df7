//! A whole description, and what follows from it for each ABI.

use std::path::Path;

use heck::ToSnakeCase;

use crate::check;
use crate::model::*;
use crate::source::{Mistake, Name, Sources};

/// A description that has been read and found free of mistakes.
pub struct Api {
    pub(crate) sources: Sources,
    pub(crate) constants: Vec<Constant>,
    pub(crate) handles: Vec<Handle>,
    pub(crate) enums: Vec<Enum>,
    pub(crate) flags: Vec<Flags>,
    pub(crate) structs: Vec<Struct>,
    pub(crate) callbacks: Vec<Callback>,
    pub(crate) functions: Vec<Function>,
}

impl Api {
    /// Reads and checks the `.ron` files of a directory.
    pub fn load(directory: &Path) -> Result<Self, Mistake> {
        let mut api = Self {
            sources: Sources::read(directory)?,
            constants: Vec::new(),
            handles: Vec::new(),
            enums: Vec::new(),
            flags: Vec::new(),
            structs: Vec::new(),
            callbacks: Vec::new(),
            functions: Vec::new(),
        };
        for item in api.sources.parse()? {
            match item {
                Item::Constant(item) => api.constants.push(item),
                Item::Handle(item) => api.handles.push(item),
                Item::Enum(item) => api.enums.push(item),
                Item::Flags(item) => api.flags.push(item),
                Item::Struct(item) => api.structs.push(item),
                Item::Callback(item) => api.callbacks.push(item),
                Item::Function(item) => api.functions.push(item),
                Item::Query(item) => api.functions.extend(item.functions()),
            }
        }
        check::everything(&api)?;
        Ok(api)
    }

    /// The names that the library of an ABI exports, sorted.
    pub fn exports(&self, abi: Abi) -> Vec<String> {
        let both = |function: &Function| [function.name.to_string(), function.twin_name()];
        let mut names: Vec<_> = self.functions_of(abi).flat_map(both).collect();
        names.sort();
        names
    }

    pub(crate) fn functions_of(&self, abi: Abi) -> impl Iterator<Item = &Function> {
        self.functions
            .iter()
            .filter(move |function| function.abis.has(abi))
    }

    /// Whether it is one of our additions to LLVM's API, which have a header of their own.
    pub(crate) fn is_extension(&self, name: &Name) -> bool {
        self.sources.topic(name) == "extension"
    }

    pub(crate) fn enumeration(&self, name: &str) -> Option<&Enum> {
        self.enums.iter().find(|each| &*each.name == name)
    }

    pub(crate) fn handle(&self, name: &Name) -> Option<&Handle> {
        self.handles.iter().find(|each| each.name == *name)
    }

    pub(crate) fn flag_set(&self, name: &Name) -> Option<&Flags> {
        self.flags.iter().find(|each| each.name == *name)
    }

    pub(crate) fn structure(&self, name: &str) -> Option<&Struct> {
        self.structs.iter().find(|each| &*each.name == name)
    }
}

impl Type {
    pub fn pointee(&self) -> Option<&Type> {
        match self {
            Self::Pointer(pointee) | Self::ConstPointer(pointee) => Some(pointee),
            _ => None,
        }
    }

    pub fn can_be_null(&self) -> bool {
        use Type::*;
        matches!(
            self,
            Text | Address | ConstAddress | Handle(_) | Callback(_)
        ) || self.pointee().is_some()
    }

    pub fn is_integer(&self) -> bool {
        matches!(self, Self::U32 | Self::U64 | Self::Unsigned | Self::Size)
    }

    /// The type as C spells it.
    pub fn in_c(&self) -> String {
        match self {
            Self::Bool => "bool".into(),
            Self::U32 => "uint32_t".into(),
            Self::U64 => "uint64_t".into(),
            Self::Unsigned => "unsigned".into(),
            Self::Size => "size_t".into(),
            Self::Float => "float".into(),
            Self::Text => "const char *".into(),
            Self::Address => "void *".into(),
            Self::ConstAddress => "const void *".into(),
            Self::Handle(name) => format!("ol_{name}_handle_t"),
            Self::Enum(name) | Self::Flags(name) | Self::Struct(name) | Self::Callback(name) => {
                format!("ol_{name}_t")
            }
            Self::Pointer(pointee) => pointee.declare("*"),
            Self::ConstPointer(pointee) if pointee.in_c().ends_with('*') => {
                pointee.declare("const *")
            }
            Self::ConstPointer(pointee) => format!("const {}", pointee.declare("*")),
        }
    }

    /// A C declaration of `name` with this type.
    pub fn declare(&self, name: &str) -> String {
        let ty = self.in_c();
        let gap = if ty.ends_with('*') { "" } else { " " };
        format!("{ty}{gap}{name}")
    }
}

impl Enum {
    pub fn members_of(&self, abi: Abi) -> impl Iterator<Item = &Member> {
        self.members
            .iter()
            .filter(move |member| self.abis.has(abi) && member.abis.has(abi))
    }

    pub fn value_at(&self, position: usize) -> usize {
        if self.bits { 1 << position } else { position }
    }

    /// Whether its members name the properties of a query.
    pub fn names_properties(&self) -> bool {
        self.members.iter().any(|member| member.value.is_some())
    }
}

/// The C name of a member of an enumeration.
pub(crate) fn enumerator(enumeration: &str, member: &str) -> String {
    format!("OL_{}_{member}", enumeration.to_uppercase())
}

impl Function {
    pub fn twin_name(&self) -> String {
        format!("{}WithCodeLoc", self.name)
    }

    pub fn params_struct(&self) -> String {
        format!("{}_params_t", self.name.to_snake_case())
    }

    pub fn params_of(&self, abi: Abi) -> impl Iterator<Item = &Param> {
        self.params.iter().filter(move |param| param.abis.has(abi))
    }

    pub fn param(&self, name: &Name, abi: Abi) -> Option<&Param> {
        self.params_of(abi).find(|param| param.name == *name)
    }

    pub fn adapter_of(&self, param: &Param) -> Option<&Adapter> {
        self.adapters
            .iter()
            .find(|adapter| adapter.takes.contains(&param.name))
    }

    /// The tests for null that follow from the parameters: handles first, then pointers.
    pub fn null_checks(&self, abi: Abi) -> Vec<(Name, Condition)> {
        let (handles, pointers): (Vec<_>, Vec<_>) = (self.params_of(abi))
            .filter(|param| param.ty.can_be_null() && !param.optional)
            .partition(|param| matches!(param.ty, Type::Handle(_)));
        let check = |code, param: &Param| {
            (
                param.name.implying(code),
                Condition::Null(param.name.clone()),
            )
        };
        let handles = handles
            .into_iter()
            .map(|param| check("INVALID_NULL_HANDLE", param));
        handles
            .chain(
                pointers
                    .into_iter()
                    .map(|param| check("INVALID_NULL_POINTER", param)),
            )
            .collect()
    }

    /// The parameter that holds the length of an array.
    pub fn count_of(&self, array: &Name, abi: Abi) -> Option<&Name> {
        self.param(array, abi)?.count.as_ref()
    }

    /// A condition as the documentation and the details of a failure state it.
    pub fn describe(&self, condition: &Condition, abi: Abi) -> String {
        match condition {
            Condition::Zero(name) => format!("{name} == 0"),
            Condition::NotPowerOfTwo(name) => format!("{name} is not a power of two"),
            Condition::NotMultiple { value, of } => format!("{value} % {of} != 0"),
            Condition::MissingArray(array) => {
                let count = self.count_of(array, abi).expect("checked on loading");
                format!("{count} > 0 && {array} == NULL")
            }
            Condition::OnlyOneNull(one, other) => format!("({one} == NULL) != ({other} == NULL)"),
            Condition::UnknownBits(name) => format!("{name} has an unknown bit"),
            Condition::Null(name) => format!("NULL == {name}"),
        }
    }
}
