//! C enumerations and flags, whose values belong to an ABI.

use std::marker::PhantomData;

use super::types::Abi;
use crate::Result;
use crate::error::{ensure, error};

pub trait Enumeration: Copy + PartialEq + 'static {
    const C_NAME: &str;
    /// Whether the values go 1, 2, 4 instead of 0, 1, 2.
    const BITS: bool;

    /// The members that an ABI has, in the order of their values, with their C names.
    fn members(abi: Abi) -> &'static [(Self, &'static str)];

    #[inline]
    fn decode(value: u32, abi: Abi) -> Result<Self> {
        match member(value, abi) {
            Some((member, _)) => Ok(member),
            None => Err(error!(
                InvalidEnumeration,
                "{value} is not a member of {}",
                Self::C_NAME
            )),
        }
    }

    /// `None` if the ABI lacks this member.
    fn encode(self, abi: Abi) -> Option<u32> {
        let position = Self::members(abi)
            .iter()
            .position(|&(member, _)| member == self)?;
        Some(if Self::BITS {
            1 << position
        } else {
            position as u32
        })
    }

    fn name_of(value: u32, abi: Abi) -> Option<&'static str> {
        member::<Self>(value, abi).map(|(_, name)| name)
    }
}

#[inline]
fn member<E: Enumeration>(value: u32, abi: Abi) -> Option<(E, &'static str)> {
    let position = if E::BITS {
        value.is_power_of_two().then(|| value.ilog2())?
    } else {
        value
    };
    E::members(abi).get(position as usize).copied()
}

/// A set of the members of an enumeration of bits.
#[derive(Clone, Copy)]
pub struct Flags<E> {
    bits: u32,
    abi: Abi,
    members: PhantomData<E>,
}

impl<E: Enumeration> Flags<E> {
    pub fn are_known(bits: u32, abi: Abi) -> bool {
        bits >> E::members(abi).len() == 0
    }

    pub fn decode(bits: u32, abi: Abi) -> Result<Self> {
        let known = Self::are_known(bits, abi);
        ensure!(
            known,
            InvalidEnumeration,
            "{bits:#x} has a bit that is not in {}",
            E::C_NAME
        );
        Ok(Self {
            bits,
            abi,
            members: PhantomData,
        })
    }

    pub fn contains(self, member: E) -> bool {
        member
            .encode(self.abi)
            .is_some_and(|bit| self.bits & bit != 0)
    }
}
