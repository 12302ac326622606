//! A metric is kept as numerator and denominator, so that a ratio of two is a single division.
//! 60/100 against 75/100 is then 0.8, where dividing the two rates gives 0.7999999999999999.

pub trait Metric: Copy {
    /// Orders metrics that are not negative.
    type Key: Copy;
    const ZERO: Self::Key;
    /// Above every finite metric.
    const TOP: Self::Key;

    fn of(terms: (f64, f64)) -> Self;
    /// `None` where the denominator is zero.
    fn key(self) -> Option<Self::Key>;
    fn below(key: Self::Key, other: Self::Key) -> bool;
    fn over(self, other: Self) -> f64;
}

/// A count over a count, compared exactly.
#[derive(Clone, Copy)]
pub struct Fraction(pub u64, pub u64);

impl Fraction {
    #[inline(always)]
    fn cross(self, other: Self) -> (u128, u128) {
        (u128::from(self.0) * u128::from(other.1), u128::from(other.0) * u128::from(self.1))
    }
}

impl Metric for Fraction {
    type Key = Self;
    const ZERO: Self = Self(0, 1);
    const TOP: Self = Self(1, 0);

    #[inline(always)]
    fn key(self) -> Option<Self> {
        (self.1 > 0).then_some(self)
    }

    #[inline(always)]
    fn below(key: Self, other: Self) -> bool {
        let (ours, theirs) = key.cross(other);
        ours < theirs
    }

    #[inline(always)]
    fn over(self, other: Self) -> f64 {
        match self.cross(other) {
            (ours, theirs) if theirs < 1 << 53 => ours as i64 as f64 / theirs as i64 as f64,
            (ours, theirs) => long_division(ours, theirs),
        }
    }

    fn of((numerator, denominator): (f64, f64)) -> Self {
        Self(numerator as u64, denominator as u64)
    }
}

/// `numerator / denominator`, correctly rounded, for `numerator <= denominator < 2^127`.
#[cold]
fn long_division(mut numerator: u128, denominator: u128) -> f64 {
    let (mut quotient, mut scale) = (0_u64, 2.0);
    while quotient < 1 << 62 && numerator > 0 {
        let digit = numerator >= denominator;
        quotient = quotient << 1 | u64::from(digit);
        numerator = (numerator - if digit { denominator } else { 0 }) << 1;
        scale /= 2.0;
    }
    // A remainder is marked in the last bit, far below those kept, so that ties round right.
    (quotient | u64::from(numerator > 0)) as f64 * scale
}

/// A metric that involves scores, or one of counts below [`SMALL_COUNT`].
#[derive(Clone, Copy)]
pub struct Quotient(pub f64, pub f64);

/// Below this, cross-products of counts are exact in float64 and unequal fractions stay unequal.
pub const SMALL_COUNT: u64 = 1 << 26;

/// Exact for any count, and quicker than the unsigned conversion.
#[inline(always)]
pub fn float(count: u64) -> f64 {
    count as i64 as f64
}

impl Quotient {
    pub fn value(self) -> f64 {
        if self.1 == 0.0 { f64::NAN } else { self.0 / self.1 }
    }
}

impl Metric for Quotient {
    /// The bits of a float that is not negative sort as it does, and integers compare faster.
    type Key = u64;
    const ZERO: u64 = 0;
    const TOP: u64 = f64::INFINITY.to_bits();

    #[inline(always)]
    fn key(self) -> Option<u64> {
        (self.1 != 0.0).then_some((self.0 / self.1).abs().to_bits())
    }

    #[inline(always)]
    fn below(key: u64, other: u64) -> bool {
        key < other
    }

    #[inline(always)]
    fn over(self, other: Self) -> f64 {
        let (ours, theirs) = (self.0 * other.1, other.0 * self.1);
        let in_range = ((ours >= f64::MIN_POSITIVE) | (self.0 == 0.0)) & (ours <= f64::MAX) & theirs.is_normal();
        let (ours, theirs) = match self.1 == other.1 {
            true => (self.0, other.0),
            false if in_range => (ours, theirs),
            false => (self.value(), other.value()),
        };
        (ours / theirs).min(1.0)
    }

    #[inline(always)]
    fn of((numerator, denominator): (f64, f64)) -> Self {
        Self(numerator, denominator)
    }
}
