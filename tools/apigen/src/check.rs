//! Finds the mistakes that are valid RON, so that the generators need not.

use crate::api::Api;
use crate::model::*;
use crate::source::{Mistake, Name};

type Outcome = Result<(), Mistake>;

/// `LAST` takes one more bit, and a C enumerator must fit an `int`.
const MAX_FLAG_BITS: usize = 30;

pub(crate) fn everything(api: &Api) -> Outcome {
    Abi::ALL
        .into_iter()
        .try_for_each(|abi| Checker { api, abi }.items())
}

/// Checks the description as one ABI sees it.
struct Checker<'a> {
    api: &'a Api,
    abi: Abi,
}

/// Fails at the place of a name unless the condition holds.
macro_rules! require {
    ($checker:expr, $condition:expr, $name:expr, $($cause:tt)+) => {
        if !$condition {
            return Err($checker.api.sources.blame($name, format_args!($($cause)+)));
        }
    };
}

impl Checker<'_> {
    fn items(&self) -> Outcome {
        let (api, abi) = (self.api, self.abi);
        // The ABIs share one Rust definition of each type, so a type's name is taken in them all.
        let types = (api.enums.iter().map(|each| &each.name))
            .chain(api.flags.iter().map(|each| &each.name))
            .chain(api.structs.iter().map(|each| &each.name))
            .chain(api.callbacks.iter().map(|each| &each.name));
        self.distinct(types)?;
        self.distinct(api.handles.iter().map(|each| &each.name))?;
        self.distinct(api.constants.iter().map(|each| &each.name))?;
        self.distinct(api.functions_of(abi).map(|each| &each.name))?;

        for constant in api.constants.iter().filter(|each| each.abis.has(abi)) {
            self.value(&constant.value)?;
        }
        for handle in api.handles.iter().filter(|each| each.abis.has(abi)) {
            self.member("errc", &handle.stale)?;
        }
        for enumeration in api.enums.iter().filter(|each| each.abis.has(abi)) {
            self.enumeration(enumeration)?;
        }
        for Flags { of, .. } in &api.flags {
            let has_bits = api.enumeration(of).is_some_and(|each| each.bits);
            require!(
                self,
                has_bits,
                of,
                "`{of}` is not an Enum with `bits: true`"
            );
        }
        for (position, each) in api.structs.iter().enumerate() {
            if each.abis.has(abi) {
                self.structure(each, &api.structs[..position])?;
            }
        }
        for callback in api.callbacks.iter().filter(|each| each.abis.has(abi)) {
            self.fields(&callback.params)?;
            callback.returns.iter().try_for_each(|ty| self.ty(ty))?;
        }
        api.functions_of(abi)
            .try_for_each(|function| self.function(function))
    }

    fn distinct<'a>(&self, names: impl Iterator<Item = &'a Name>) -> Outcome {
        let mut seen: Vec<&Name> = Vec::new();
        for name in names {
            if let Some(first) = seen.iter().find(|first| **first == name) {
                let sources = &self.api.sources;
                let cause = format!("`{name}` is already used at {}", sources.place(first));
                return Err(sources.blame(name, cause));
            }
            seen.push(name);
        }
        Ok(())
    }

    fn ty(&self, ty: &Type) -> Outcome {
        let api = self.api;
        let (sort, name, abis) = match ty {
            Type::Handle(name) => ("Handle", name, api.handle(name).map(|each| &each.abis)),
            Type::Enum(name) => ("Enum", name, api.enumeration(name).map(|each| &each.abis)),
            Type::Flags(name) => ("Flags", name, api.flag_set(name).map(|each| &each.abis)),
            Type::Struct(name) => ("Struct", name, api.structure(name).map(|each| &each.abis)),
            Type::Callback(name) => {
                let callback = api.callbacks.iter().find(|each| each.name == *name);
                ("Callback", name, callback.map(|each| &each.abis))
            }
            _ => return ty.pointee().map_or(Ok(()), |pointee| self.ty(pointee)),
        };
        require!(
            self,
            abis.is_some(),
            name,
            "there is no {sort} named `{name}`"
        );
        let present = abis.is_some_and(|abis| abis.has(self.abi));
        require!(
            self,
            present,
            name,
            "`{name}` is used in ABI {}, which lacks it",
            self.abi
        );
        Ok(())
    }

    fn member(&self, enumeration: &str, name: &Name) -> Outcome {
        let exists = (self.api.enumeration(enumeration))
            .is_some_and(|each| each.members_of(self.abi).any(|member| member.name == *name));
        require!(
            self,
            exists,
            name,
            "`{enumeration}` has no member `{name}` in ABI {}",
            self.abi
        );
        Ok(())
    }

    fn value(&self, value: &Value) -> Outcome {
        match value {
            Value::Null | Value::Number(_) => Ok(()),
            Value::SizeOf(name) => self.ty(&Type::Struct(name.clone())),
            Value::Enumerator { of, name } => self.member(of, name),
            Value::Fields(values) => values.iter().try_for_each(|each| self.value(each)),
        }
    }

    fn enumeration(&self, enumeration: &Enum) -> Outcome {
        let name = &enumeration.name;
        self.distinct(enumeration.members.iter().map(|member| &member.name))?;
        let count = enumeration.members_of(self.abi).count();
        require!(
            self,
            count > 0,
            name,
            "`{name}` has no members in ABI {}",
            self.abi
        );
        let fits = !enumeration.bits || count <= MAX_FLAG_BITS;
        require!(
            self,
            fits,
            name,
            "`{name}` has more than {MAX_FLAG_BITS} bits"
        );
        for Member { name, value, .. } in enumeration.members_of(self.abi) {
            let reserved = matches!(&**name, "LAST" | "FORCE_UINT32");
            require!(
                self,
                !reserved,
                name,
                "`{name}` is added to every enumeration"
            );
            let consistent = value.is_some() || !enumeration.names_properties();
            require!(
                self,
                consistent,
                name,
                "`{name}` needs a `value` type like the others"
            );
            value.iter().try_for_each(|ty| self.ty(ty))?;
        }
        Ok(())
    }

    fn fields(&self, fields: &[Field]) -> Outcome {
        self.distinct(fields.iter().map(|field| &field.name))?;
        for field in fields {
            self.ty(&field.ty)?;
            let nested = matches!(innermost(&field.ty), Type::Callback(_));
            require!(
                self,
                !nested,
                &field.name,
                "only a Function can take a callback"
            );
        }
        Ok(())
    }

    fn structure(&self, structure: &Struct, earlier: &[Struct]) -> Outcome {
        let name = &structure.name;
        require!(
            self,
            !structure.fields.is_empty(),
            name,
            "`{name}` has no fields"
        );
        self.fields(&structure.fields)?;
        for field in &structure.fields {
            if let Type::Struct(inner) = innermost(&field.ty) {
                let defined = earlier.iter().any(|each| each.name == *inner);
                require!(
                    self,
                    defined,
                    inner,
                    "`{inner}` must be described before `{name}`"
                );
            }
        }
        Ok(())
    }

    fn function(&self, function: &Function) -> Outcome {
        let abi = self.abi;
        self.distinct(function.params_of(abi).map(|param| &param.name))?;
        let mut outputs = function
            .params_of(abi)
            .filter(|each| each.direction == Direction::Out);
        if let Some(second) = outputs.nth(1) {
            return Err(self
                .api
                .sources
                .blame(&second.name, "a function has only one Out"));
        }
        self.distinct(function.adapters.iter().flat_map(|adapter| &adapter.takes))?;
        for Adapter { name, takes } in &function.adapters {
            require!(
                self,
                !takes.is_empty(),
                name,
                "`{name}` takes no parameters"
            );
            let anywhere = function.params.iter().any(|param| param.name == takes[0]);
            if !anywhere || function.param(&takes[0], abi).is_some() {
                let is_input = |param: &Param| param.direction == Direction::In;
                for taken in takes {
                    self.refers(function, taken, "an In parameter", is_input)?;
                }
            }
        }
        function
            .params_of(abi)
            .try_for_each(|param| self.param(function, param))?;
        for (code, condition) in &function.checks {
            self.member("errc", code)?;
            self.condition(function, condition)?;
        }
        for failure in function.errors.iter().filter(|each| each.abis.has(abi)) {
            self.member("errc", &failure.code)?;
        }
        if function.role != Role::Plain
            && let Type::Enum(name) = &function.params[1].ty
        {
            let typed = self
                .api
                .enumeration(name)
                .is_some_and(Enum::names_properties);
            require!(
                self,
                typed,
                name,
                "the members of `{name}` need `value` types"
            );
        }
        Ok(())
    }

    fn param(&self, function: &Function, param: &Param) -> Outcome {
        let Param { name, ty, .. } = param;
        let capital = name.starts_with(|first: char| first.is_ascii_uppercase());
        require!(
            self,
            capital,
            name,
            "`{name}` must start with a capital letter"
        );
        self.ty(ty)?;
        let nullable = ty.can_be_null() || !param.optional;
        require!(
            self,
            nullable,
            name,
            "`{name}` cannot be null, so it cannot be optional"
        );
        let by_value = matches!(ty, Type::Struct(_) | Type::Float);
        require!(
            self,
            !by_value,
            name,
            "`{name}` must be passed through a pointer"
        );

        if let Some(count) = &param.count {
            let is_array = param.direction == Direction::In
                && (ty.pointee().is_some() || matches!(ty, Type::ConstAddress));
            require!(
                self,
                is_array,
                name,
                "`{name}` has a count but is not an input array"
            );
            self.refers(function, count, "a Size", |count| {
                matches!(count.ty, Type::Size)
            })?;
            let guarded = function.checks.iter().any(
                |(_, condition)| matches!(condition, Condition::MissingArray(array) if array == name),
            );
            let safe = guarded || !param.optional;
            require!(
                self,
                safe,
                name,
                "the optional array `{name}` needs a MissingArray check"
            );
        }

        let convertible = match (param.direction, ty) {
            (Direction::Ignored, _) => true,
            (Direction::Out, _) => ty.pointee().is_none_or(|written| {
                use Type::*;
                written.is_integer() || matches!(written, Bool | Float | Address | Handle(_))
            }),
            _ if function.adapter_of(param).is_some() => true,
            _ if param.count.is_some() => ty
                .pointee()
                .is_none_or(|each| each.is_integer() || matches!(each, Type::Handle(_))),
            (_, Type::ConstPointer(pointee)) => matches!(**pointee, Type::Struct(_)),
            _ => !matches!(ty, Type::Pointer(_) | Type::Callback(_)),
        };
        require!(
            self,
            convertible,
            name,
            "`{name}` has no safe form; change its type or adapt it"
        );
        Ok(())
    }

    fn condition(&self, function: &Function, condition: &Condition) -> Outcome {
        let integer = |name| self.refers(function, name, "an integer", |it| it.ty.is_integer());
        let pointer = |name| {
            self.refers(function, name, "a pointer", |it| {
                it.ty.can_be_null() && !matches!(it.ty, Type::Callback(_))
            })
        };
        match condition {
            Condition::Zero(name) | Condition::NotPowerOfTwo(name) => integer(name),
            Condition::NotMultiple { value, of } => integer(value).and(integer(of)),
            Condition::MissingArray(name) => {
                self.refers(function, name, "an array", |it| it.count.is_some())
            }
            Condition::OnlyOneNull(one, other) => pointer(one).and(pointer(other)),
            Condition::UnknownBits(name) => self.refers(function, name, "a set of flags", |it| {
                matches!(it.ty, Type::Flags(_))
            }),
            Condition::Null(name) => pointer(name),
        }
    }

    /// Checks that `name` is a parameter of the sort that `suits` accepts.
    fn refers(
        &self,
        function: &Function,
        name: &Name,
        sort: &str,
        suits: impl Fn(&Param) -> bool,
    ) -> Outcome {
        let (param, owner, abi) = (function.param(name, self.abi), &function.name, self.abi);
        require!(
            self,
            param.is_some(),
            name,
            "`{owner}` has no parameter `{name}` in ABI {abi}"
        );
        require!(
            self,
            param.is_some_and(suits),
            name,
            "`{name}` is not {sort}"
        );
        Ok(())
    }
}

fn innermost(ty: &Type) -> &Type {
    ty.pointee().map_or(ty, innermost)
}
