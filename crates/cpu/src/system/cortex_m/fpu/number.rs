//! Unpacking and rounding, in integers, as the manual's `FPUnpack` and `FPRound` define them (A2.5).
//!
//! Arm detects underflow before rounding and flushes to zero, which IEEE 754 libraries do not.

use crate::ir::Bits;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Format {
    pub exponent: u32,
    pub fraction: u32,
}

pub(super) const HALF: Format = Format {
    exponent: 5,
    fraction: 10,
};
pub(super) const SINGLE: Format = Format {
    exponent: 8,
    fraction: 23,
};
pub(super) const DOUBLE: Format = Format {
    exponent: 11,
    fraction: 52,
};

// The cumulative flags.
pub(super) const INVALID: u32 = 1 << 0;
pub(super) const DIVIDED_BY_ZERO: u32 = 1 << 1;
const OVERFLOW: u32 = 1 << 2;
const UNDERFLOW: u32 = 1 << 3;
pub(super) const INEXACT: u32 = 1 << 4;
const INPUT_DENORMAL: u32 = 1 << 7;

impl Format {
    pub fn sign(self, negative: bool) -> u64 {
        u64::from(negative) << (self.exponent + self.fraction)
    }

    pub fn infinity(self, negative: bool) -> u64 {
        self.sign(negative) | ((1 << self.exponent) - 1) << self.fraction
    }

    pub fn default_nan(self) -> u64 {
        self.infinity(false) | 1 << (self.fraction - 1)
    }

    fn least_exponent(self) -> i32 {
        2 - (1 << (self.exponent - 1))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Class {
    Finite,
    Infinite,
    QuietNan,
    SignallingNan,
}

/// If finite, `significand` times two to the `exponent`. A NaN has its fraction at the top of 64 bits.
#[derive(Clone, Copy)]
pub(super) struct Number {
    pub class: Class,
    pub negative: bool,
    pub significand: u128,
    pub exponent: i32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Rounding {
    NearestEven,
    Up,
    Down,
    TowardZero,
    NearestAway,
}

impl Number {
    pub fn finite(negative: bool, significand: u128, exponent: i32) -> Self {
        Self {
            class: Class::Finite,
            negative,
            significand,
            exponent,
        }
    }

    pub fn is_zero(self) -> bool {
        self.class == Class::Finite && self.significand == 0
    }

    pub fn is_infinite(self) -> bool {
        self.class == Class::Infinite
    }

    pub fn is_nan(self) -> bool {
        matches!(self.class, Class::QuietNan | Class::SignallingNan)
    }

    /// The exponent of the highest bit.
    pub fn magnitude(self) -> i32 {
        self.exponent + 127 - self.significand.leading_zeros().cast_signed()
    }

    /// The significand for another exponent. Bits that fall off leave a one in the lowest place.
    pub fn scaled_to(self, exponent: i32) -> u128 {
        let distance = exponent.abs_diff(self.exponent);
        if exponent <= self.exponent {
            return self.significand.unbounded_shl(distance);
        }
        let kept = self.significand.unbounded_shr(distance);
        kept | u128::from(kept.unbounded_shl(distance) != self.significand)
    }

    /// The nearest count of units of two to the `exponent`, and whether that is inexact.
    pub fn in_units(self, exponent: i32, rounding: Rounding) -> (u128, bool) {
        let quarters = self.scaled_to(exponent - 2);
        let (units, rest) = (quarters >> 2, quarters & 3);
        let goes_up = match rounding {
            Rounding::NearestEven => rest + (units & 1) > 2,
            Rounding::NearestAway => rest >= 2,
            Rounding::Up => rest != 0 && !self.negative,
            Rounding::Down => rest != 0 && self.negative,
            Rounding::TowardZero => false,
        };
        (units + u128::from(goes_up), rest != 0)
    }
}

/// The modes that govern arithmetic, and the flags that it raises.
pub(super) struct Fpscr(pub u32);

impl Fpscr {
    pub fn rounding(&self) -> Rounding {
        [
            Rounding::NearestEven,
            Rounding::Up,
            Rounding::Down,
            Rounding::TowardZero,
        ][self.0.bits(23, 22) as usize]
    }

    pub fn raise(&mut self, flags: u32, if_so: bool) {
        self.0 |= if if_so { flags } else { 0 };
    }

    fn flushes(&self, format: Format) -> bool {
        self.0.bit(24) && format != HALF
    }

    /// The alternative half-precision format has no infinities and no NaNs.
    pub fn is_alternative(&self, format: Format) -> bool {
        self.0.bit(26) && format == HALF
    }

    pub fn unpack(&mut self, format: Format, bits: u64) -> Number {
        let negative = bits & format.sign(true) != 0;
        let biased = (bits & format.infinity(false)) >> format.fraction;
        let fraction = bits & ((1 << format.fraction) - 1);
        if biased + 1 == 1 << format.exponent && !self.is_alternative(format) {
            let payload = fraction << (64 - format.fraction);
            let class = match payload.cast_signed() {
                0 => Class::Infinite,
                ..0 => Class::QuietNan,
                _ => Class::SignallingNan,
            };
            return Number {
                class,
                negative,
                significand: payload.into(),
                exponent: 0,
            };
        }
        if biased == 0 && self.flushes(format) {
            self.raise(INPUT_DENORMAL, fraction != 0);
            return Number::finite(negative, 0, 0);
        }
        let significand = fraction | u64::from(biased != 0) << format.fraction;
        let exponent = format.least_exponent() + biased.max(1) as i32 - 1;
        Number::finite(
            negative,
            significand.into(),
            exponent - format.fraction.cast_signed(),
        )
    }

    pub fn pack(&mut self, format: Format, x: Number) -> u64 {
        match x.class {
            Class::Finite if x.is_zero() => format.sign(x.negative),
            Class::Finite => self.round(format, x),
            _ if self.is_alternative(format) => {
                self.raise(INVALID, true);
                format.sign(x.negative) | if x.is_nan() { 0 } else { 0x7fff }
            }
            Class::Infinite => format.infinity(x.negative),
            Class::QuietNan | Class::SignallingNan => {
                self.raise(INVALID, x.class == Class::SignallingNan);
                let own =
                    format.sign(x.negative) | (x.significand >> (64 - format.fraction)) as u64;
                format.default_nan() | if self.0.bit(25) { 0 } else { own }
            }
        }
    }

    fn round(&mut self, format: Format, x: Number) -> u64 {
        let (sign, least) = (format.sign(x.negative), format.least_exponent());
        let is_tiny = x.magnitude() < least;
        if is_tiny && self.flushes(format) {
            self.raise(UNDERFLOW, true);
            return sign;
        }
        let exponent = x.magnitude().max(least);
        let (units, inexact) =
            x.in_units(exponent - format.fraction.cast_signed(), self.rounding());
        // The hidden bit carries into the exponent's field.
        let bits = (u128::from(exponent.abs_diff(least)) << format.fraction) + units;
        if self.is_alternative(format) {
            if bits > 0x7fff {
                self.raise(INVALID, true);
                return sign | 0x7fff;
            }
        } else if bits >= format.infinity(false).into() {
            self.raise(OVERFLOW | INEXACT, true);
            let stays_finite = match self.rounding() {
                Rounding::Up => x.negative,
                Rounding::Down => !x.negative,
                other => other == Rounding::TowardZero,
            };
            return format.infinity(x.negative) - u64::from(stays_finite);
        }
        self.raise(UNDERFLOW, is_tiny && inexact);
        self.raise(INEXACT, inexact);
        sign | bits as u64
    }
}
