//! Random numbers from a counter: a draw depends on its stream and its position, never on other draws.

/// A named stream of random numbers. Streams derived by different names are independent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stream(u64);

const GOLDEN_GAMMA: u64 = 0x9e37_79b9_7f4a_7c15;

/// The SplitMix64 finaliser.
#[inline]
fn mix(mut x: u64) -> u64 {
    x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ (x >> 31)
}

impl Stream {
    pub fn new(seed: u64) -> Stream {
        Stream(mix(seed.wrapping_add(GOLDEN_GAMMA)))
    }

    pub fn named(self, name: &str) -> Stream {
        name.bytes().fold(self.numbered(name.len() as u64), |stream, byte| stream.numbered(byte.into()))
    }

    pub fn numbered(self, number: u64) -> Stream {
        Stream(mix(self.bits(number) ^ GOLDEN_GAMMA))
    }

    #[inline]
    fn bits(self, position: u64) -> u64 {
        mix(self.0.wrapping_add(position.wrapping_add(1).wrapping_mul(GOLDEN_GAMMA)))
    }

    /// Uniform in [0, 1).
    #[inline]
    pub fn uniform(self, position: u64) -> f64 {
        (self.bits(position) >> 11) as f64 / (1u64 << 53) as f64
    }

    pub fn normal(self, position: u64) -> f64 {
        let radius = (-2. * (1. - self.uniform(2 * position)).ln()).sqrt();
        radius * (std::f64::consts::TAU * self.uniform(2 * position + 1)).cos()
    }

    pub fn shuffle<T>(self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            let other = (u128::from(self.bits(last as u64)) * (last as u128 + 1)) >> 64;
            items.swap(last, other as usize);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn draws_have_the_right_moments() {
        let stream = Stream::new(0).named("moments");
        let mean = |draw: &dyn Fn(u64) -> f64| (0..100_000).map(draw).sum::<f64>() / 1e5;
        assert!((mean(&|i| stream.uniform(i)) - 0.5).abs() < 0.005);
        assert!(mean(&|i| stream.normal(i)).abs() < 0.01);
        assert!((mean(&|i| stream.normal(i).powi(2)) - 1.).abs() < 0.02);
    }

    #[test]
    fn a_shuffle_is_a_permutation_that_depends_on_its_stream() {
        let shuffled = |seed| {
            let mut items: Vec<u32> = (0..50).collect();
            Stream::new(seed).shuffle(&mut items);
            items
        };
        assert_eq!(shuffled(1), shuffled(1));
        assert_ne!(shuffled(1), shuffled(2));
        let mut sorted = shuffled(1);
        sorted.sort_unstable();
        assert_eq!(sorted, (0..50).collect::<Vec<_>>());
    }
}
