//! Common arithmetic. Each function is branch-free, so that a loop over lanes becomes vector code.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Alu {
    /// The second operand.
    Move,
    Add,
    Sub,
    ReverseSub,
    And,
    AndNot,
    Or,
    OrNot,
    Xor,
    Less,
    LessUnsigned,
    /// These four take the low five bits of the amount.
    Shl,
    Shr,
    Sar,
    Ror,
    /// These three take the low byte of the amount, as Thumb does.
    ShlByte,
    ShrByte,
    SarByte,
    /// The last bit that a Thumb shift moves out, or [`NO_CARRY`] for an amount of zero.
    ShlCarry,
    ShrCarry,
    SarCarry,
    RorCarry,
    /// The second operand, unless it is [`NO_CARRY`].
    UpdateCarry,
    Mul,
    MulHigh,
    MulHighUnsigned,
    ReverseBytes,
}

const NO_CARRY: u32 = 2;

/// Runs `$body` with `$name` bound to `$f` as a constant, so that each function gets its own loop.
macro_rules! specialise_alu {
    ($f:expr, $name:ident => $body:expr) => {
        specialise_alu!(@list @each $f, $name, $body,)
    };
    (@array $($variant:ident)*) => {
        &[$($crate::ir::Alu::$variant),*]
    };
    (@list $($form:tt)*) => {
        specialise_alu!($($form)*
            Move Add Sub ReverseSub And AndNot Or OrNot Xor Less LessUnsigned Shl Shr Sar Ror
            ShlByte ShrByte SarByte ShlCarry ShrCarry SarCarry RorCarry UpdateCarry
            Mul MulHigh MulHighUnsigned ReverseBytes)
    };
    (@each $f:expr, $name:ident, $body:expr, $($variant:ident)*) => {
        match $f {
            $($crate::ir::Alu::$variant => {
                const $name: $crate::ir::Alu = $crate::ir::Alu::$variant;
                $body
            })*
        }
    };
}
pub(crate) use specialise_alu;

impl Alu {
    #[cfg(test)]
    pub const ALL: &[Self] = specialise_alu!(@list @array);

    #[inline(always)]
    pub fn apply(self, a: u32, b: u32) -> u32 {
        let amount = b & 0xff;
        let all_but_last = amount.wrapping_sub(1);
        let carry = |bit: u32| if amount == 0 { NO_CARRY } else { bit & 1 };
        match self {
            Self::Move => b,
            Self::Add => a.wrapping_add(b),
            Self::Sub => a.wrapping_sub(b),
            Self::ReverseSub => b.wrapping_sub(a),
            Self::And => a & b,
            Self::AndNot => a & !b,
            Self::Or => a | b,
            Self::OrNot => a | !b,
            Self::Xor => a ^ b,
            Self::Less => u32::from(a.cast_signed() < b.cast_signed()),
            Self::LessUnsigned => u32::from(a < b),
            Self::Shl => a.wrapping_shl(b),
            Self::Shr => a.wrapping_shr(b),
            Self::Sar => a.cast_signed().wrapping_shr(b).cast_unsigned(),
            Self::Ror => a.rotate_right(b),
            Self::ShlByte => a.unbounded_shl(amount),
            Self::ShrByte => a.unbounded_shr(amount),
            Self::SarByte => a.cast_signed().unbounded_shr(amount).cast_unsigned(),
            Self::ShlCarry => carry(a.unbounded_shl(all_but_last) >> 31),
            Self::ShrCarry => carry(a.unbounded_shr(all_but_last)),
            Self::SarCarry => carry(a >> all_but_last.min(31)),
            Self::RorCarry => carry(a.rotate_right(all_but_last)),
            Self::UpdateCarry if b == NO_CARRY => a,
            Self::UpdateCarry => b,
            Self::Mul => a.wrapping_mul(b),
            Self::MulHigh => {
                (i64::from(a.cast_signed()).wrapping_mul(b.cast_signed().into()) >> 32) as u32
            }
            Self::MulHighUnsigned => (u64::from(a).wrapping_mul(b.into()) >> 32) as u32,
            Self::ReverseBytes => a.swap_bytes(),
        }
    }
}

/// The forms of the Arm manual's `AddWithCarry`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sum {
    Add,
    Sub,
    AddWithCarry,
    SubWithCarry,
}

impl Sum {
    pub fn reads_carry(self) -> bool {
        matches!(self, Self::AddWithCarry | Self::SubWithCarry)
    }

    /// The result, and the contents of the C and V slots.
    #[inline(always)]
    pub fn apply(self, a: u32, b: u32, carry: u32) -> [u32; 3] {
        let (b, carry) = match self {
            Self::Add => (b, 0),
            Self::Sub => (!b, 1),
            Self::AddWithCarry => (b, carry),
            Self::SubWithCarry => (!b, carry),
        };
        let result = a.wrapping_add(b).wrapping_add(carry);
        [
            result,
            (a & b | (a | b) & !result) >> 31,
            (a ^ result) & (b ^ result),
        ]
    }
}
