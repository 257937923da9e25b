//! The steps that carry a recursive rule to its limit.
//!
//! A rule Tᵢ = Tᵢ₋₁ + aᵢ·Δ(Tᵢ₋₁, Xᵢ) that stops m steps after n observations has shown only about
//! m/(n + m) of its variance. A [`Schedule`] instead replaces stretches of small steps by larger
//! ones that carry the same Σaᵢ², the last of which reaches infinity. Each is a step of the same
//! martingale with a weight of at most one, so it keeps the mean and the rule's constraints.

use super::Engine;
use crate::Result;
use crate::error::require;

/// Horizons up to this many steps are walked rather than pooled.
const SHORT: u64 = 64;

/// One update: T ← T + `weight`·∫Δ(T, x) dD(x), where D is a Dirichlet process around the current
/// prediction with this `concentration`. At concentration 0, D is one drawn observation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Step {
    pub weight: f64,
    pub concentration: f64,
    /// If finite, D is instead the empirical law of this many draws from that process.
    pub draws: f64,
    /// The typical aᵢ of the steps that this one stands for.
    pub literal: f64,
}

impl Step {
    fn single(weight: f64, literal: f64) -> Self {
        Self { weight, concentration: 0.0, draws: f64::INFINITY, literal }
    }

    /// The urn that has the total weight and the variance of a `block` of steps.
    fn urn(block: &[Stretch], endless: bool) -> Self {
        let [draws, sum, squares] = [0, 1, 2].map(|power| power_sum(block, power));
        let draws = if endless { f64::INFINITY } else { (draws - 1e-3).ceil().max(2.0) };
        let (weight, literal) = (-(-sum - squares / 2.0).exp_m1(), squares / sum);
        let excess = -(-squares).exp_m1() / (weight * weight) - draws.recip();
        let concentration = (1.0 - draws.recip()) / excess.max(1e-3 * literal) - 1.0;
        Self { weight, concentration: concentration.max(0.0), draws, literal }
    }

    /// The variance that this step adds, as a multiple of Δ's.
    pub fn variance(&self) -> f64 {
        self.weight * self.weight * (1.0 + self.concentration / self.draws)
            / (1.0 + self.concentration)
    }
}

/// The future of a recursion whose observation i, counted from 1, has the weight `weights(i)`.
///
/// `weights` must be smooth in i, and in the end fall like a power of it.
pub struct Schedule<'a> {
    weights: Box<dyn Fn(f64) -> f64 + Send + Sync + 'a>,
    seen: u64,
    walked: u64,
    rest: Vec<Step>,
}

impl<'a> Schedule<'a> {
    /// Each of the `steps` after `seen` observations.
    pub fn literal(weights: impl Fn(f64) -> f64 + Send + Sync + 'a, seen: u64, steps: u64) -> Self {
        Self { weights: Box::new(weights), seen, walked: steps, rest: Vec::new() }
    }

    /// At most `budget` steps of one observation each, to the `horizon` or else the limit.
    ///
    /// Weights fall from first to last, as literal ones do. An event of probability p is resolved
    /// once p·`budget` is well above one; a budget of 5n also gives the right skewness.
    pub fn merged(
        weights: impl Fn(f64) -> f64 + Send + Sync + 'a,
        seen: u64,
        horizon: Option<u64>,
        budget: usize,
    ) -> Result<Self> {
        require!(budget > 0, "a schedule needs at least one step");
        if let Some(steps) = horizon.filter(|&steps| steps <= budget as u64) {
            return Ok(Self::literal(weights, seen, steps));
        }
        let mut left = total(&stretches(&weights, seen, horizon)?);
        let mut walked = 0;
        // Walk for as long as a merged step would be no larger than the literal one.
        while walked + 1 < budget {
            let square = weights((seen + walked as u64 + 1) as f64).powi(2);
            if square < 2.0 * left / (budget - walked) as f64 {
                break;
            }
            (left, walked) = (left - square, walked + 1);
        }
        let mut schedule = Self::literal(weights, seen, walked as u64);
        let mut future = schedule.after_walk(horizon)?;
        let total = total(&future);
        let count = if total > 0.0 { budget - walked } else { 0 };
        for left in (1..=count).rev() {
            let squares = total * (2 * left - 1) as f64 / (count * count) as f64;
            let block = take(&mut future, squares);
            let typical = power_sum(&block, 3) / squares;
            schedule.rest.push(Step::single(squares.sqrt().min(1.0), typical));
        }
        Ok(schedule)
    }

    /// A few dozen Pólya urns, to the `horizon` or else the limit, for rules that can sum Δ over
    /// cells of the sample space.
    ///
    /// Each makes as many draws as the steps that it stands for, and has their total weight and
    /// variance. So a cell too rare to be hit fades just as it would on a literal path.
    pub fn urns(
        weights: impl Fn(f64) -> f64 + Send + Sync + 'a,
        seen: u64,
        horizon: Option<u64>,
    ) -> Result<Self> {
        const LARGEST_POOLED: f64 = 0.06;
        const MOST_WALKED: u64 = 4096;
        const MOST_URNS: f64 = 4096.0;
        const MOST_VARIANCE: f64 = 0.02;
        let most = horizon.unwrap_or(u64::MAX);
        let large = |step: &u64| weights((seen + step) as f64) > LARGEST_POOLED;
        let walked = (1..=MOST_WALKED).take_while(large).count() as u64;
        if most <= walked + SHORT {
            return Ok(Self::literal(weights, seen, most));
        }
        let mut schedule = Self::literal(weights, seen, walked);
        let mut future = schedule.after_walk(horizon)?;
        let all = total(&future);
        let mut left = all;
        while let Some(next) = future.last() {
            // The state stands still while an urn is drawn, so its Σaᵢ is kept small. Where weights
            // fall so slowly that this would take too many, it carries a share of the variance.
            let (sum, share) = if left > all / 16.0 { (0.4, 1.0 / 16.0) } else { (0.75, 0.25) };
            let squares = (sum * next.weight).max(MOST_VARIANCE.min(share * left));
            let squares = squares.max(all / MOST_URNS);
            let last = left - squares < all / MOST_URNS;
            let block = take(&mut future, if last { f64::INFINITY } else { squares });
            schedule.rest.push(Step::urn(&block, last && horizon.is_none()));
            left -= squares;
        }
        Ok(schedule)
    }

    pub fn steps(&self) -> impl Iterator<Item = Step> + '_ {
        let walked = (1..=self.walked).map(|step| (self.weights)((self.seen + step) as f64));
        walked.map(|weight| Step::single(weight, weight)).chain(self.rest.iter().copied())
    }

    /// How many steps there are.
    pub fn count(&self) -> u64 {
        self.walked + self.rest.len() as u64
    }

    /// How many of them stand for several literal ones.
    pub fn shortcuts(&self) -> usize {
        self.rest.len()
    }

    /// The stretches that are left after the literal steps, the latest first.
    fn after_walk(&self, horizon: Option<u64>) -> Result<Vec<Stretch>> {
        let horizon = horizon.map(|steps| steps - self.walked);
        let mut future = stretches(&self.weights, self.seen + self.walked, horizon)?;
        future.reverse();
        Ok(future)
    }
}

/// A rule whose futures take the steps of a [`Schedule`].
pub trait Recursion: Sync {
    /// Each of the next `steps`.
    fn literal(&self, steps: u64) -> Schedule<'_>;

    /// Few steps to the `horizon`, or else the limit.
    fn shortcut(&self, horizon: Option<u64>) -> Result<Schedule<'_>>;

    /// Stores each path's last state.
    fn ends(&self, engine: &mut Engine, schedule: &Schedule, out: &mut [f64]) -> Result<()>;

    /// Stores two numbers that describe the observation, for each path and literal step.
    fn record(&self, engine: &mut Engine, schedule: &Schedule, out: &mut [f64]) -> Result<()>;
}

/// Σaᵢ² over the steps from `seen` observations to the `horizon` or else the limit. Times the
/// variance of Δ, it is the variance still to come.
pub fn remaining(weights: impl Fn(f64) -> f64, seen: u64, horizon: Option<u64>) -> Result<f64> {
    Ok(total(&stretches(&weights, seen, horizon)?))
}

/// Successive steps: their Σaᵢ², and Σaᵢ³ over that.
#[derive(Clone, Copy)]
struct Stretch {
    squares: f64,
    weight: f64,
}

/// Σaᵢ to a `power`, over all their steps.
fn power_sum(stretches: &[Stretch], power: i32) -> f64 {
    stretches.iter().map(|stretch| stretch.squares * stretch.weight.powi(power - 2)).sum()
}

fn total(stretches: &[Stretch]) -> f64 {
    power_sum(stretches, 2)
}

/// Removes steps from the end of `stretches` until their Σaᵢ² is what is `wanted`.
fn take(stretches: &mut Vec<Stretch>, mut wanted: f64) -> Vec<Stretch> {
    let mut taken = Vec::new();
    while let Some(next) = stretches.last_mut().filter(|_| wanted > 0.0) {
        let squares = next.squares.min(wanted);
        taken.push(Stretch { squares, ..*next });
        (wanted, next.squares) = (wanted - squares, next.squares - squares);
        stretches.pop_if(|next| next.squares <= 0.0);
    }
    taken
}

/// The future in stretches over which the weight barely changes, and then a power law's tail.
fn stretches(
    weights: &dyn Fn(f64) -> f64,
    seen: u64,
    horizon: Option<u64>,
) -> Result<Vec<Stretch>> {
    const GROWTH: f64 = 1.0 / 128.0;
    let mut done = seen as f64;
    let end = horizon.map_or(1e4 * (done + 1e3), |steps| done + steps as f64);
    let mut stretches = Vec::new();
    while done < end {
        let length = (done * GROWTH).floor().clamp(1.0, end - done);
        let weight = weights(done + (length + 1.0) / 2.0);
        require!(weight.is_finite() && weight >= 0.0, "weights must not be negative, got {weight}");
        stretches.push(Stretch { squares: length * weight * weight, weight });
        done += length;
    }
    let weight = weights(end);
    if horizon.is_none() && weight > 0.0 {
        let power = (weight / weights(2.0 * end)).log2();
        require!(
            power > 0.500_1,
            "the weights fall like i^-{power:.3}, too slowly for the rule to have a limit; \
             the exponent must be above 0.5"
        );
        let squares = end * weight * weight / (2.0 * power - 1.0);
        let weight = weight * (2.0 * power - 1.0) / (3.0 * power - 1.0);
        stretches.push(Stretch { squares, weight });
    }
    stretches.retain(|stretch| stretch.squares > 0.0);
    Ok(stretches)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_variance_is_lost_at_any_size() {
        for power in [0.55, 0.67, 1.0] {
            let weights = move |i: f64| (i + 1.0).powf(-power);
            for seen in [1000, 100_000, 1_000_000_000_000] {
                let exact = (seen as f64 + 1.5).powf(1.0 - 2.0 * power) / (2.0 * power - 1.0);
                let merged = Schedule::merged(weights, seen, None, 300).unwrap();
                assert_eq!(merged.count(), 300);
                let found: f64 = merged.steps().map(|step| step.variance()).sum();
                assert!((found / exact - 1.0).abs() < 1e-4, "{power} {seen}: {found} for {exact}");
                let urns = Schedule::urns(weights, seen, None).unwrap();
                let found: f64 = urns.steps().map(|step| -(-step.variance()).ln_1p()).sum();
                assert!((found / exact - 1.0).abs() < 1e-4, "{power} {seen}: {found} for {exact}");
                assert!(urns.steps().chain(merged.steps()).all(|step| step.weight <= 1.0));
            }
        }
    }

    #[test]
    fn a_horizon_has_the_variance_of_its_literal_steps() {
        let weights = |i: f64| (2.0 - 1.0 / i) / (i + 1.0);
        let variance = |schedule: Schedule| schedule.steps().map(|s| s.variance()).sum::<f64>();
        for (seen, steps) in [(0, 5), (0, 5000), (82, 301), (82, 100_000), (100_000, 400)] {
            let exact = variance(Schedule::literal(weights, seen, steps));
            let merged = variance(Schedule::merged(weights, seen, Some(steps), 300).unwrap());
            let urns = variance(Schedule::urns(weights, seen, Some(steps)).unwrap());
            assert!((merged / exact - 1.0).abs() < 1e-4 && (urns / exact - 1.0).abs() < 1e-2);
        }
    }

    #[test]
    fn urns_keep_the_variance_and_the_decay_of_literal_steps() {
        let weights = |i: f64| (2.0 - 1.0 / i) / (i + 1.0);
        let totals = |schedule: Schedule| {
            let add = |sums: [f64; 2], step: Step| {
                [sums[0] - (-step.variance()).ln_1p(), sums[1] - (-step.weight).ln_1p()]
            };
            schedule.steps().fold([0.0; 2], add)
        };
        for (seen, steps) in [(0, 5000), (82, 65), (82, 103), (82, 1_000_000), (1_000_000, 400)] {
            let exact = totals(Schedule::literal(weights, seen, steps));
            let found = totals(Schedule::urns(weights, seen, Some(steps)).unwrap());
            assert!((0..2).all(|k| (found[k] / exact[k] - 1.0).abs() < 1e-2), "{seen} {steps}");
        }
        for seen in [82, 1_000_000_000_000] {
            let [found, _] = totals(Schedule::urns(weights, seen, None).unwrap());
            assert!((found / remaining(weights, seen, None).unwrap() - 1.0).abs() < 1e-4);
        }
    }

    #[test]
    fn urns_are_few_unless_the_weights_barely_have_a_limit() {
        for (power, most) in [(1.0, 24), (0.67, 80), (0.5002, 8192)] {
            let urns = Schedule::urns(move |i| (i + 1.0).powf(-power), 1000, None).unwrap();
            assert!(urns.count() <= most, "{power}: {}", urns.count());
            assert!(urns.steps().all(|step| step.weight <= 1.0 && step.variance() > 0.0));
        }
    }

    #[test]
    fn weights_that_fall_too_slowly_have_no_limit() {
        assert!(remaining(|i| i.powf(-0.5), 10, None).is_err());
        assert!(remaining(|i| i.powf(-0.5), 10, Some(1000)).is_ok());
    }
}
