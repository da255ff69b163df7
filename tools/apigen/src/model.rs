//! The language of the description: each file is a list of [`Item`]s.
//!
//! Types are named without `ol_` and `_t`, and enumerators without their prefix. Whatever has an
//! `abis` field belongs to every ABI unless that lists some.

use std::fmt;

use serde::Deserialize;

use crate::source::Name;

/// A version of the binary interface, named after the LLVM release that has it.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "u32")]
pub struct Abi(u32);

impl Abi {
    /// Every ABI, oldest first.
    pub const ALL: [Self; 2] = [Self(22), Self(23)];
    /// The newest.
    pub const PRIMARY: Self = Self::ALL[Self::ALL.len() - 1];
}

impl TryFrom<u32> for Abi {
    type Error = String;

    fn try_from(number: u32) -> Result<Self, String> {
        let known = Self::ALL.into_iter().find(|abi| abi.0 == number);
        known.ok_or_else(|| {
            format!(
                "there is no ABI {number}, only {:?}",
                Self::ALL.map(|abi| abi.0)
            )
        })
    }
}

impl fmt::Display for Abi {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

#[derive(Clone, Deserialize)]
#[serde(try_from = "Vec<Abi>")]
pub(crate) struct Abis(Vec<Abi>);

impl Abis {
    pub fn has(&self, abi: Abi) -> bool {
        self.0.contains(&abi)
    }

    pub fn newest(&self) -> Abi {
        let newest = self.iter().max_by_key(|abi| abi.0);
        newest.expect("an empty list is refused on loading")
    }

    pub fn iter(&self) -> impl Iterator<Item = Abi> {
        self.0.iter().copied()
    }
}

impl Default for Abis {
    fn default() -> Self {
        Self(Abi::ALL.to_vec())
    }
}

impl TryFrom<Vec<Abi>> for Abis {
    type Error = &'static str;

    fn try_from(abis: Vec<Abi>) -> Result<Self, Self::Error> {
        if abis.is_empty() {
            Err("`abis` is empty; leave it out to mean all")
        } else {
            Ok(Self(abis))
        }
    }
}

#[derive(Deserialize)]
pub(crate) enum Item {
    Constant(Constant),
    Handle(Handle),
    Enum(Enum),
    Flags(Flags),
    Struct(Struct),
    Callback(Callback),
    Function(Function),
    Query(Query),
}

#[derive(Clone, Deserialize)]
pub(crate) enum Type {
    Bool,
    U32,
    U64,
    Unsigned,
    Size,
    Float,
    /// A C string.
    Text,
    /// `void *`
    Address,
    /// `const void *`
    ConstAddress,
    Handle(Name),
    Enum(Name),
    Flags(Name),
    Struct(Name),
    Callback(Name),
    Pointer(Box<Type>),
    ConstPointer(Box<Type>),
}

/// A preprocessor macro.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Constant {
    pub name: Name,
    #[serde(default)]
    pub abis: Abis,
    pub doc: String,
    pub value: Value,
}

#[derive(Deserialize)]
pub(crate) enum Value {
    Null,
    Number(u32),
    /// The size of a structure.
    SizeOf(Name),
    Enumerator {
        of: Name,
        name: Name,
    },
    /// A structure's initialiser.
    Fields(Vec<Value>),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Handle {
    pub name: Name,
    #[serde(default)]
    pub abis: Abis,
    pub doc: String,
    /// The error code for a value that is not a live handle of this kind.
    pub stale: Name,
}

/// Members take their values from their order within each ABI.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Enum {
    pub name: Name,
    #[serde(default)]
    pub abis: Abis,
    /// Whether the values go 1, 2, 4 instead of 0, 1, 2.
    #[serde(default)]
    pub bits: bool,
    pub doc: String,
    pub members: Vec<Member>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Member {
    pub name: Name,
    #[serde(default)]
    pub abis: Abis,
    /// The type of the property that this member names in a [`Query`].
    pub value: Option<Type>,
    pub doc: String,
}

/// A set of the members of an enumeration of bits, which some of its ABIs may lack.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Flags {
    pub name: Name,
    #[serde(default)]
    pub abis: Abis,
    pub of: Name,
    pub doc: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Struct {
    pub name: Name,
    #[serde(default)]
    pub abis: Abis,
    pub doc: String,
    pub fields: Vec<Field>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Field {
    pub name: Name,
    pub ty: Type,
    pub doc: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Callback {
    pub name: Name,
    #[serde(default)]
    pub abis: Abis,
    pub doc: String,
    pub params: Vec<Field>,
    pub returns: Option<Type>,
}

/// An exported function and its `WithCodeLoc` twin.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Function {
    pub name: Name,
    #[serde(default)]
    pub abis: Abis,
    /// The safe function that does the work, in the module named like this item's file.
    ///
    /// It takes the `In` parameters in order, as handles, enumerations, slices and values, and
    /// returns the `Out` parameter. One that may be null, or that only some of the function's ABIs
    /// have, is an `Option`. Counts go into their slices.
    pub handler: Name,
    /// Whether it may be called before the library is initialised.
    #[serde(default)]
    pub initializes: bool,
    pub doc: String,
    #[serde(default)]
    pub params: Vec<Param>,
    #[serde(default)]
    pub adapters: Vec<Adapter>,
    /// Error codes and their conditions, tested in this order before any test for null.
    #[serde(default)]
    pub checks: Vec<(Name, Condition)>,
    /// What the handler may answer.
    #[serde(default)]
    pub errors: Vec<Failure>,
    #[serde(skip)]
    pub role: Role,
}

/// Whether a function is one half of a [`Query`].
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Role {
    #[default]
    Plain,
    QueryValue,
    QuerySize,
}

#[derive(Clone, Deserialize)]
#[serde(from = "DirectedParam")]
pub(crate) struct Param {
    pub direction: Direction,
    pub name: Name,
    pub abis: Abis,
    /// The type as C sees it: for an `Out` parameter, a pointer to what the description says.
    pub ty: Type,
    pub optional: bool,
    pub count: Option<Name>,
    pub doc: String,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Direction {
    In,
    Out,
    /// Checked for null and traced, but not given to the handler.
    Ignored,
}

#[derive(Deserialize)]
enum DirectedParam {
    In(ParamFields),
    Out(ParamFields),
    Ignored(ParamFields),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ParamFields {
    name: Name,
    #[serde(default)]
    abis: Abis,
    ty: Type,
    /// Whether it may be null.
    #[serde(default)]
    optional: bool,
    /// Makes it an array, and names the parameter that holds the length.
    count: Option<Name>,
    doc: String,
}

impl From<DirectedParam> for Param {
    fn from(param: DirectedParam) -> Self {
        let (direction, fields) = match param {
            DirectedParam::In(fields) => (Direction::In, fields),
            DirectedParam::Out(fields) => (Direction::Out, fields),
            DirectedParam::Ignored(fields) => (Direction::Ignored, fields),
        };
        let ParamFields {
            name,
            abis,
            mut ty,
            optional,
            count,
            doc,
        } = fields;
        if direction == Direction::Out {
            ty = Type::Pointer(Box::new(ty));
        }
        Self {
            direction,
            name,
            abis,
            ty,
            optional,
            count,
            doc,
        }
    }
}

/// An unsafe function of the `adapters` module that makes one safe value out of raw parameters.
/// The handler gets that value in the place of the first of them.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Adapter {
    pub name: Name,
    pub takes: Vec<Name>,
}

#[derive(Deserialize)]
pub(crate) enum Condition {
    Zero(Name),
    NotPowerOfTwo(Name),
    /// Never true when `of` is zero.
    NotMultiple {
        value: Name,
        of: Name,
    },
    /// An array is null although its count is not zero.
    MissingArray(Name),
    OnlyOneNull(Name, Name),
    UnknownBits(Name),
    /// Follows from a parameter that is not `optional`.
    #[serde(skip)]
    Null(Name),
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Failure {
    pub code: Name,
    #[serde(default)]
    pub abis: Abis,
    pub when: String,
}

/// A pair of functions, `name` and `nameSize`, that read one property of something.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Query {
    pub name: Name,
    #[serde(default)]
    pub abis: Abis,
    /// Takes the subject and the outcome of decoding the property, and returns the value.
    pub handler: Name,
    /// What the subject is, for the documentation: "a queue".
    pub of: String,
    pub subject: Field,
    /// The enumeration of its properties.
    pub properties: Name,
    #[serde(default)]
    pub errors: Vec<Failure>,
}
