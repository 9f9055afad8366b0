//! The operations of A2.5, each exact enough to be rounded once by [`Fpscr::pack`].

use std::cmp::Ordering;

use super::number::{Class, DIVIDED_BY_ZERO, Fpscr, INEXACT, INVALID, Number, Rounding};

/// Where operands are aligned, which leaves room for a carry above and for rounding below.
const TOP_BIT: i32 = 124;

/// `FPProcessNaNs`: the first signalling NaN, or else the first quiet one.
fn chosen_nan(operands: &[Number]) -> Option<Number> {
    let first = |class| operands.iter().copied().find(|x| x.class == class);
    first(Class::SignallingNan).or_else(|| first(Class::QuietNan))
}

fn infinity(negative: bool) -> Number {
    Number {
        class: Class::Infinite,
        ..Number::finite(negative, 0, 0)
    }
}

/// Of two that are not NaNs, with minus zero below plus zero.
fn order(a: Number, b: Number) -> Ordering {
    let size = |x: Number| match x.class {
        Class::Finite if x.is_zero() => (i32::MIN, 0),
        Class::Finite => (x.magnitude(), x.scaled_to(x.magnitude() - TOP_BIT)),
        _ => (i32::MAX, 0),
    };
    let by_size = size(a).cmp(&size(b));
    b.negative.cmp(&a.negative).then(if a.negative {
        by_size.reverse()
    } else {
        by_size
    })
}

impl Fpscr {
    fn invalid(&mut self) -> Number {
        self.raise(INVALID, true);
        Number {
            class: Class::QuietNan,
            ..Number::finite(false, 0, 0)
        }
    }

    pub fn add(&mut self, a: Number, b: Number) -> Number {
        if let Some(nan) = chosen_nan(&[a, b]) {
            return nan;
        }
        let cancelled = Number::finite(self.rounding() == Rounding::Down, 0, 0);
        let is_opposed = a.negative != b.negative;
        if a.is_infinite() && b.is_infinite() && is_opposed {
            self.invalid()
        } else if a.is_zero() && b.is_zero() && is_opposed {
            cancelled
        } else if a.is_infinite() || b.is_zero() {
            a
        } else if b.is_infinite() || a.is_zero() {
            b
        } else {
            let exponent = a.magnitude().max(b.magnitude()) - TOP_BIT;
            let signed =
                |x: Number| x.scaled_to(exponent).cast_signed() * if x.negative { -1 } else { 1 };
            match signed(a) + signed(b) {
                0 => cancelled,
                sum => Number::finite(sum < 0, sum.unsigned_abs(), exponent),
            }
        }
    }

    pub fn subtract(&mut self, a: Number, b: Number) -> Number {
        self.add(
            a,
            Number {
                negative: b.negative == b.is_nan(),
                ..b
            },
        )
    }

    pub fn multiply(&mut self, a: Number, b: Number) -> Number {
        let negative = a.negative != b.negative;
        match chosen_nan(&[a, b]) {
            Some(nan) => nan,
            None if !a.is_infinite() && !b.is_infinite() => Number::finite(
                negative,
                a.significand * b.significand,
                a.exponent + b.exponent,
            ),
            None if a.is_zero() || b.is_zero() => self.invalid(),
            None => infinity(negative),
        }
    }

    pub fn fused(&mut self, addend: Number, a: Number, b: Number) -> Number {
        let is_invalid = a.is_infinite() && b.is_zero() || a.is_zero() && b.is_infinite();
        match chosen_nan(&[addend, a, b]) {
            _ if is_invalid && addend.class != Class::SignallingNan => self.invalid(),
            Some(nan) => nan,
            None => {
                let product = self.multiply(a, b);
                self.add(addend, product)
            }
        }
    }

    pub fn divide(&mut self, a: Number, b: Number) -> Number {
        let negative = a.negative != b.negative;
        if let Some(nan) = chosen_nan(&[a, b]) {
            nan
        } else if a.is_infinite() && b.is_infinite() || a.is_zero() && b.is_zero() {
            self.invalid()
        } else if a.is_infinite() || b.is_zero() {
            self.raise(DIVIDED_BY_ZERO, !a.is_infinite());
            infinity(negative)
        } else if a.is_zero() || b.is_infinite() {
            Number::finite(negative, 0, 0)
        } else {
            let exponent = a.magnitude() - TOP_BIT;
            let dividend = a.scaled_to(exponent);
            let has_rest = !dividend.is_multiple_of(b.significand);
            Number::finite(
                negative,
                (dividend / b.significand) | u128::from(has_rest),
                exponent - b.exponent,
            )
        }
    }

    pub fn square_root(&mut self, a: Number) -> Number {
        if a.is_nan() || a.is_zero() || a.is_infinite() && !a.negative {
            return a;
        }
        if a.negative {
            return self.invalid();
        }
        let exponent = (a.magnitude() - TOP_BIT) & !1;
        let square = a.scaled_to(exponent);
        let root = square.isqrt();
        Number::finite(
            false,
            root | u128::from(root * root != square),
            exponent / 2,
        )
    }

    /// VMINNM and VMAXNM: `a` if it lies on the `wanted` side of `b`. A number beats a quiet NaN.
    pub fn extreme(a: Number, b: Number, wanted: Ordering) -> Number {
        match chosen_nan(&[a, b]) {
            Some(nan) if nan.class == Class::SignallingNan || a.is_nan() && b.is_nan() => nan,
            _ if b.is_nan() || !a.is_nan() && order(a, b) == wanted => a,
            _ => b,
        }
    }

    pub fn compare(&mut self, a: Number, b: Number, quiet_nan_is_invalid: bool) {
        let flags = match chosen_nan(&[a, b]) {
            Some(nan) => {
                self.raise(
                    INVALID,
                    quiet_nan_is_invalid || nan.class == Class::SignallingNan,
                );
                0b0011
            }
            None if a.is_zero() && b.is_zero() => 0b0110,
            None => match order(a, b) {
                Ordering::Less => 0b1000,
                Ordering::Equal => 0b0110,
                Ordering::Greater => 0b0010,
            },
        };
        self.0 = self.0 & 0x0fff_ffff | flags << 28;
    }

    pub fn integral(&mut self, a: Number, rounding: Rounding, reports_inexact: bool) -> Number {
        if a.class != Class::Finite || a.exponent >= 0 {
            return a;
        }
        let (units, inexact) = a.in_units(0, rounding);
        self.raise(INEXACT, inexact && reports_inexact);
        Number::finite(a.negative, units, 0)
    }

    /// Saturates, and extends the result to 64 bits.
    pub fn fixed_point(&mut self, a: Number, to: Fixed, rounding: Rounding) -> u64 {
        let (units, inexact) = match a.class {
            _ if a.is_zero() => (0, false),
            Class::Finite if a.magnitude() < 64 => a.in_units(-to.fraction, rounding),
            Class::Finite | Class::Infinite => (1 << 64, false),
            Class::QuietNan | Class::SignallingNan => (0, false),
        };
        let exact = units.cast_signed() * if a.negative { -1 } else { 1 };
        let lowest = if to.signed { -(1 << (to.width - 1)) } else { 0 };
        let result = exact.clamp(lowest, lowest + (1 << to.width) - 1);
        self.raise(INVALID, a.is_nan() || result != exact);
        self.raise(INEXACT, inexact && result == exact);
        result as u64
    }
}

/// An integer or fixed-point format.
#[derive(Clone, Copy)]
pub(super) struct Fixed {
    pub width: u32,
    pub fraction: i32,
    pub signed: bool,
}

impl Fixed {
    pub fn integer(signed: bool) -> Self {
        Self {
            width: 32,
            fraction: 0,
            signed,
        }
    }

    pub fn unpack(self, bits: u64) -> Number {
        let raised = bits << (64 - self.width);
        let negative = self.signed && raised.cast_signed() < 0;
        let size = if negative {
            raised.wrapping_neg()
        } else {
            raised
        };
        Number::finite(negative, (size >> (64 - self.width)).into(), -self.fraction)
    }
}
