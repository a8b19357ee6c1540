//! `exp` and `ln` without branches or calls, so that loops over them vectorise.

/// Saturates outside -87..88.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    // Adding this leaves the nearest integer in the low bits.
    const ROUND: f32 = 12_582_912.;
    let x = x.clamp(-87., 88.);
    let shifted = x * std::f32::consts::LOG2_E + ROUND;
    let n = shifted - ROUND;
    let r = x - n * 0.693_359_4 + n * 2.121_944_4e-4;
    let series = 1. + r * (1. + r * (0.5 + r * (1. / 6. + r * (1. / 24. + r * (1. / 120. + r * (1. / 720.))))));
    series * f32::from_bits(shifted.to_bits().wrapping_add(127) << 23)
}

/// For a finite number. Any below the smallest normal one counts as zero.
#[inline(always)]
pub fn ln(x: f32) -> f32 {
    // Splits it into a power of two and a factor near 1.
    let bits = x.to_bits() as i32;
    let exponent = bits.wrapping_sub(std::f32::consts::FRAC_1_SQRT_2.to_bits() as i32) >> 23;
    let factor = f32::from_bits(bits.wrapping_sub(exponent << 23) as u32);
    let s = (factor - 1.) / (factor + 1.);
    let t = s * s;
    let log = s * (2. + t * (2. / 3. + t * (2. / 5. + t * (2. / 7. + t * (2. / 9.)))))
        + exponent as f32 * std::f32::consts::LN_2;
    if x < f32::MIN_POSITIVE { f32::NEG_INFINITY } else { log }
}

#[cfg(test)]
mod tests {
    #[test]
    fn both_agree_with_the_standard_library() {
        for x in (-800..800).map(|step| step as f32 * 0.1003) {
            assert!((super::exp(x) / x.exp() - 1.).abs() < 1e-6, "exp {x}");
            assert!((super::ln(x.exp()) - x.exp().ln()).abs() <= 2e-7 * x.abs().max(0.5), "ln exp {x}");
        }
        assert_eq!([super::ln(1.), super::ln(0.)], [0., f32::NEG_INFINITY]);
    }
}
