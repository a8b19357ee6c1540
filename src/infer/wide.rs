//! Probabilities too small for an `f64`.

/// What a circuit computes with.
pub trait Real: Copy {
    const ZERO: Self;
    fn of(value: f64) -> Self;
    fn plus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
    fn wide(self) -> Wide;
}

impl Real for f64 {
    const ZERO: f64 = 0.;

    #[inline]
    fn of(value: f64) -> f64 {
        value
    }

    #[inline]
    fn plus(self, other: f64) -> f64 {
        self + other
    }

    #[inline]
    fn times(self, other: f64) -> f64 {
        self * other
    }

    fn wide(self) -> Wide {
        Wide::of(self)
    }
}

/// The number `digits * UNIT ** scale`, which is never negative. Unlike a logarithm it adds quickly and exactly.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Wide {
    scale: i32,
    /// 0, or at least `UNIT`.
    digits: f64,
}

/// 2 to the power -256.
const UNIT: f64 = f64::from_bits((1023 - 256) << 52);

impl Wide {
    pub const ONE: Wide = Wide { scale: 0, digits: 1. };

    #[inline]
    fn normalised(mut digits: f64, mut scale: i32) -> Wide {
        if digits == 0. {
            return Wide::ZERO;
        }
        while digits < UNIT && digits > 0. {
            (digits, scale) = (digits / UNIT, scale + 1);
        }
        while digits > 1. && scale > 0 {
            (digits, scale) = (digits * UNIT, scale - 1);
        }
        Wide { scale, digits }
    }

    pub fn is_zero(self) -> bool {
        self.digits == 0.
    }

    pub fn over(self, other: Wide) -> Wide {
        if self.is_zero() { self } else { Wide::normalised(self.digits / other.digits, self.scale - other.scale) }
    }

    pub fn to_f64(self) -> f64 {
        (0..self.scale.unsigned_abs().min(6))
            .fold(self.digits, |value, _| if self.scale > 0 { value * UNIT } else { value / UNIT })
    }

    pub fn ln(self) -> f64 {
        self.digits.ln() + f64::from(self.scale) * UNIT.ln()
    }

    pub fn exceeds(self, other: Wide) -> bool {
        (-self.scale, self.digits) > (-other.scale, other.digits)
    }
}

impl Real for Wide {
    const ZERO: Wide = Wide { scale: i32::MAX / 4, digits: 0. };

    #[inline]
    fn of(value: f64) -> Wide {
        Wide::normalised(value, 0)
    }

    #[inline]
    fn plus(self, other: Wide) -> Wide {
        let (large, small) = if self.scale <= other.scale { (self, other) } else { (other, self) };
        match small.scale - large.scale {
            0 => Wide::normalised(large.digits + small.digits, large.scale),
            1 => Wide::normalised(large.digits + small.digits * UNIT, large.scale),
            _ => large,
        }
    }

    #[inline]
    fn times(self, other: Wide) -> Wide {
        Wide::normalised(self.digits * other.digits, self.scale + other.scale)
    }

    fn wide(self) -> Wide {
        self
    }
}
