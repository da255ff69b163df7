//! The entries of a construct's map clauses, with those of mappers put in their place.

use std::ffi::{c_char, c_void};
use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use crate::abi::{MapArrays, MapType, Mapper, POINTER_BYTES};
use crate::mapping::Mapping;
use crate::report::{Failure, Name, Result, Site, Variable, fail};

pub type Items = SmallVec<[Item; 24]>;

pub struct Item {
    pub base: usize,
    pub range: Range<usize>,
    pub kind: MapType,
    pub name: Name,
    /// Its index in the caller's arrays, unless it came from a mapper.
    pub argument: Option<u32>,
    /// Whether it maps anything itself. One with a mapper leaves that to the items before it.
    pub is_mapped: bool,
    /// Whether it is the one that takes, or gives up, this construct's reference to `mapping`.
    pub is_counted: bool,
    pub has_left: bool,
    /// Whether it stands for the pointer that leads to another item.
    pub is_pointer: bool,
    pub mapping: Option<Arc<Mapping>>,
}

impl Item {
    #[inline]
    fn new(base: usize, begin: usize, size: i64, kind: MapType, name: Name) -> Result<Self> {
        // A literal's "address" is its value.
        let size = if kind.contains(MapType::LITERAL) {
            0
        } else {
            size
        };
        let end = usize::try_from(size)
            .ok()
            .and_then(|size| begin.checked_add(size));
        let Some(end) = end else {
            return Err(impossible_length(name, begin, size));
        };
        let is_mapped = !kind.intersects(MapType::LITERAL | MapType::PRIVATE | MapType::ATTACH);
        Ok(Self {
            base,
            range: begin..end,
            kind,
            name,
            argument: None,
            is_mapped,
            is_counted: false,
            has_left: false,
            is_pointer: false,
            mapping: None,
        })
    }

    #[inline]
    pub fn has(&self, kind: MapType) -> bool {
        self.kind.contains(kind)
    }

    /// Whether `base` is the address of a pointer to the object, rather than of the object.
    #[inline]
    pub fn is_behind_pointer(&self) -> bool {
        self.kind.intersects(MapType::PTR_AND_OBJ | MapType::ATTACH)
    }

    /// Where the object starts that `range` is a section of.
    #[inline]
    pub fn object(&self) -> usize {
        if !self.is_behind_pointer() {
            return self.base;
        }
        // SAFETY: clang passes the address of a host pointer.
        unsafe { std::ptr::with_exposed_provenance::<usize>(self.base).read_unaligned() }
    }

    /// The device's address for that object, or the host's if it is not mapped.
    #[inline]
    pub fn device_object(&self) -> usize {
        let object = self.object();
        self.mapping
            .as_ref()
            .map_or(object, |mapping| mapping.translate(object))
    }

    /// Whether it is no member of another item. What a pointer leads to is whole.
    #[inline]
    pub fn is_whole(&self) -> bool {
        self.kind.parent().is_none() || self.has(MapType::PTR_AND_OBJ)
    }

    #[inline]
    pub fn is_held(&self) -> bool {
        self.has(MapType::HOLD)
    }

    /// A mapping that never goes counts only `ompx_hold`.
    #[inline]
    pub fn has_count_in(&self, mapping: &Mapping) -> bool {
        !mapping.is_permanent() || self.is_held()
    }

    /// Whether it uses a mapping that holds only a part of it, or none.
    #[inline]
    pub fn may_exceed_mapping(&self) -> bool {
        self.range.is_empty() || self.has(MapType::IMPLICIT)
    }

    /// An item for the pointer that leads to this one.
    pub fn pointer(&self) -> Self {
        let kept = MapType::MEMBER_OF | MapType::HOLD | MapType::DELETE | MapType::CLOSE;
        Self {
            base: self.base,
            range: self.base..self.base + POINTER_BYTES,
            kind: self.kind & kept,
            name: self.name,
            argument: None,
            is_mapped: true,
            is_counted: false,
            has_left: false,
            is_pointer: true,
            mapping: None,
        }
    }
}

#[cold]
fn impossible_length(name: Name, begin: usize, size: i64) -> Failure {
    let variable = Site::without_maps(None).variable(None, name);
    let name = Variable::expression(variable.as_ref());
    let name = name.map_or("a section".to_owned(), |name| format!("'{name}'"));
    fail!("{name} at {begin:#x} has the impossible length of {size} bytes")
}

/// What a mapper is handed, to push its components onto.
pub type Components = Vec<Result<Item>>;

/// # Safety
/// `handle` was given to a mapper that is running, and `name` is null or a C string of the program.
pub unsafe fn push_component(
    handle: *mut c_void,
    base: usize,
    begin: usize,
    size: i64,
    kind: MapType,
    name: *const c_char,
) {
    // SAFETY: the caller's promise.
    unsafe {
        (*handle.cast::<Components>()).push(Item::new(base, begin, size, kind, Name::new(name)))
    };
}

/// # Safety
/// Each array that is not null has `count` entries, as clang makes them.
#[inline]
pub unsafe fn read(
    maps: &MapArrays,
    count: usize,
    items: &mut Items,
    is_wanted: impl Fn(MapType) -> bool,
) -> Result {
    let maps = *maps;
    for index in 0..count {
        // SAFETY: the caller's promise.
        let kind = unsafe { *maps.kinds.add(index) };
        if !is_wanted(kind) {
            continue;
        }
        // SAFETY: the caller's promise.
        let mut item = unsafe {
            let name = Name::new(if maps.names.is_null() {
                std::ptr::null()
            } else {
                *maps.names.add(index)
            });
            Item::new(
                *maps.bases.add(index),
                *maps.begins.add(index),
                *maps.sizes.add(index),
                kind,
                name,
            )?
        };
        item.argument = Some(index as u32);
        if item.has(MapType::LITERAL | MapType::PTR_AND_OBJ) && item.range.start == item.base {
            // For a captured `this`, clang passes the closure's field in place of its value.
            item.range = item.object()..item.object();
        }
        items.push(item);
        if !maps.mappers.is_null()
            // SAFETY: the caller's promise.
            && let Some(mapper) = unsafe { *maps.mappers.add(index) }
        {
            // SAFETY: clang made the mapper for this entry.
            unsafe { expand_last(items, mapper)? };
        }
    }
    Ok(())
}

/// Puts a mapper's components before the last item.
///
/// # Safety
/// The mapper was made for that item.
unsafe fn expand_last(items: &mut Items, mapper: Mapper) -> Result {
    let mut item = items.pop().expect("it was just added");
    if item.is_mapped && !item.has(MapType::NON_CONTIG) {
        let mut components = Components::new();
        let (handle, size) = ((&raw mut components).cast(), item.range.len() as i64);
        let (begin, name) = (item.range.start, item.name.as_ptr());
        // SAFETY: the caller's promise.
        unsafe { mapper(handle, item.base, begin, size, item.kind, name) };
        add_components(&item, components, items)?;
        item.is_mapped = false;
    }
    items.push(item);
    Ok(())
}

fn add_components(whole: &Item, components: Components, items: &mut Items) -> Result {
    // OpenMP applies these to a mapper's clauses too, but clang does not pass them on.
    let mut inherited = whole.kind
        & (MapType::ALWAYS | MapType::DELETE | MapType::HOLD | MapType::CLOSE | MapType::PRESENT);
    // Nor does it say that the object is a member, whose count is its parent's.
    let parent = if whole.is_whole() {
        MapType::empty()
    } else {
        whole.kind & MapType::MEMBER_OF
    };
    for component in components {
        let mut component = component?;
        component.kind |= inherited;
        if whole.range.contains(&component.range.start) && !component.is_behind_pointer() {
            component.kind |= parent;
        }
        component.name = component.name.or(whole.name);
        items.push(component);
        inherited.remove(MapType::PRESENT);
    }
    Ok(())
}
