//! A metric is kept as numerator and denominator, so that a ratio of two is a single division.
//! 60/100 against 75/100 is then 0.8, where dividing the two rates gives 0.7999999999999999.

pub trait Metric: Copy {
    const ZERO: Self;
    /// Above every metric.
    const TOP: Self;

    /// False where the denominator is zero. Such a metric is neither below nor above another.
    fn exists(self) -> bool;
    fn below(self, other: Self) -> bool;
    fn over(self, other: Self) -> f64;
    fn terms(self) -> (f64, f64);
}

/// A count over a count. Where the denominator is zero, so is the numerator.
#[derive(Clone, Copy)]
pub struct Fraction(pub u64, pub u64);

impl Fraction {
    #[inline(always)]
    fn cross(self, other: Self) -> (u128, u128) {
        (u128::from(self.0) * u128::from(other.1), u128::from(other.0) * u128::from(self.1))
    }
}

impl Metric for Fraction {
    const ZERO: Self = Self(0, 1);
    const TOP: Self = Self(1, 0);

    #[inline(always)]
    fn exists(self) -> bool {
        self.1 > 0
    }

    #[inline(always)]
    fn below(self, other: Self) -> bool {
        let (ours, theirs) = self.cross(other);
        ours < theirs
    }

    #[inline(always)]
    fn over(self, other: Self) -> f64 {
        match self.cross(other) {
            (ours, theirs) if theirs < 1 << 53 => ours as i64 as f64 / theirs as i64 as f64,
            (ours, theirs) => long_division(ours, theirs),
        }
    }

    fn terms(self) -> (f64, f64) {
        (self.0 as f64, self.1 as f64)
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

/// A metric that involves scores.
#[derive(Clone, Copy)]
pub struct Quotient {
    numerator: f64,
    denominator: f64,
    pub value: f64,
}

impl Quotient {
    #[inline(always)]
    pub fn new(numerator: f64, denominator: f64) -> Self {
        Self {
            numerator,
            denominator,
            value: if denominator == 0.0 { f64::NAN } else { numerator / denominator },
        }
    }
}

impl Metric for Quotient {
    const ZERO: Self = Self { numerator: 0.0, denominator: 1.0, value: 0.0 };
    const TOP: Self = Self { numerator: 1.0, denominator: 0.0, value: f64::INFINITY };

    #[inline(always)]
    fn exists(self) -> bool {
        !self.value.is_nan()
    }

    #[inline(always)]
    fn below(self, other: Self) -> bool {
        self.value < other.value
    }

    fn over(self, other: Self) -> f64 {
        let (ours, theirs) = (self.numerator * other.denominator, other.numerator * self.denominator);
        let ratio = if self.denominator == other.denominator {
            self.numerator / other.numerator
        } else if ours.is_normal() && theirs.is_normal() {
            ours / theirs
        } else {
            self.value / other.value
        };
        ratio.min(1.0)
    }

    fn terms(self) -> (f64, f64) {
        (self.numerator, self.denominator)
    }
}
