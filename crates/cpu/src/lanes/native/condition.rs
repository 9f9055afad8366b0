//! An Arm condition as a formula over the flags, from the one definition that the engines use.

use std::ops::{BitAnd, BitXor, Not};

use crate::ir::{Condition, Flag};

#[derive(Default)]
pub(super) enum Formula {
    #[default]
    False,
    Flag(Flag),
    Not(Box<Self>),
    And(Box<[Self; 2]>),
    Xor(Box<[Self; 2]>),
}

impl From<Condition> for Formula {
    fn from(condition: Condition) -> Self {
        condition.holds(Self::Flag)
    }
}

impl Not for Formula {
    type Output = Self;

    fn not(self) -> Self {
        match self {
            Self::Not(inner) => *inner,
            _ => Self::Not(Box::new(self)),
        }
    }
}

impl BitAnd for Formula {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self::And(Box::new([self, other]))
    }
}

impl BitXor for Formula {
    type Output = Self;

    fn bitxor(self, other: Self) -> Self {
        Self::Xor(Box::new([self, other]))
    }
}
