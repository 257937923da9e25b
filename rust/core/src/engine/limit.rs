//! The steps that carry a recursive rule to its limit.
//!
//! A rule Tᵢ = Tᵢ₋₁ + aᵢ·Δ(Tᵢ₋₁, Xᵢ) that stops m steps after n observations has shown only about
//! m/(n + m) of its variance. A [`Schedule`] instead replaces stretches of small steps by larger
//! ones that carry the same Σaᵢ², the last of which reaches infinity. Each is a step of the same
//! martingale with a weight of at most one, so it keeps the mean and the rule's constraints.

use crate::Result;
use crate::error::require;

/// Steps with a larger weight than this are never pooled.
const LARGEST_POOLED: f64 = 1.0 / 16.0;
/// A pooled step carries at most this Σaᵢ², since the state stands still while it is drawn.
const MOST_VARIANCE: f64 = 0.02;
const FEWEST_POOLS: usize = 12;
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
        Self::literal(weights, seen, walked as u64).finish(
            horizon,
            |_| budget - walked,
            |block| Step::single(block.squares.sqrt().min(1.0), block.weight),
        )
    }

    /// About a dozen Dirichlet steps, to the `horizon` or else the limit, for rules that can sum Δ
    /// over cells of the sample space.
    ///
    /// Each has the variance and the skewness of the steps that it stands for, and gives rare cells
    /// their many small jumps.
    pub fn pooled(
        weights: impl Fn(f64) -> f64 + Send + Sync + 'a,
        seen: u64,
        horizon: Option<u64>,
    ) -> Result<Self> {
        const MOST_WALKED: u64 = 4096;
        let most = horizon.unwrap_or(u64::MAX);
        let large = |step: &u64| weights((seen + step) as f64) > LARGEST_POOLED;
        let walked = (1..=MOST_WALKED).take_while(large).count() as u64;
        if most <= walked + SHORT {
            return Ok(Self::literal(weights, seen, most));
        }
        let count = |total: f64| ((2.0 * total / MOST_VARIANCE) as usize).clamp(FEWEST_POOLS, 4096);
        Self::literal(weights, seen, walked).finish(horizon, count, |block| {
            // Matches an urn's third moment: Σaᵢ³ from the jumps and 1.5(Σaᵢ²)² from reinforcement.
            let weight = (2.0 / (block.weight / block.squares + 1.5)).min(1.0);
            let variance = -(-block.squares).exp_m1();
            match weight * weight / variance - 1.0 {
                concentration if concentration > 0.0 => {
                    Step { concentration, ..Step::single(weight, block.weight) }
                }
                _ => Step::single(variance.sqrt(), block.weight),
            }
        })
    }

    /// Two dozen Pólya urns, to the `horizon` or else the limit, for rules with weights of order 1/i.
    ///
    /// Each makes as many draws as the steps that it stands for, and has their total weight and
    /// variance. So unlike in [`pooled`](Self::pooled), a cell too rare to be hit fades just as it
    /// would on a literal path.
    pub fn urns(
        weights: impl Fn(f64) -> f64 + Send + Sync + 'a,
        seen: u64,
        horizon: Option<u64>,
    ) -> Result<Self> {
        const FIRST_POOLED: u64 = 32;
        let (most, walked) = (horizon.unwrap_or(u64::MAX), FIRST_POOLED.saturating_sub(seen));
        if most <= walked + SHORT {
            return Ok(Self::literal(weights, seen, most));
        }
        let (start, end) = (seen + walked, seen.saturating_add(most));
        let (mut done, mut rest) = (start, Vec::new());
        while done < end {
            // Later blocks are longer, and the last takes the 4096th of the variance that is left.
            let length = match done / start {
                ..16 => Some((done / 4).min(end - done)),
                16..4096 => Some((done / 5 * 3).min(end - done)),
                _ => horizon.map(|_| end - done),
            };
            let block = stretches(&weights, done, length)?;
            let (squares, draws) = (total(&block), length.map_or(f64::INFINITY, |n| n as f64));
            let sum: f64 = block.iter().map(|stretch| stretch.squares / stretch.weight).sum();
            let (weight, literal) = (-(-sum - squares / 2.0).exp_m1(), squares / sum);
            let excess = -(-squares).exp_m1() / (weight * weight) - draws.recip();
            let concentration = ((1.0 - draws.recip()) / excess.max(1e-3 * literal) - 1.0).max(0.0);
            rest.push(Step { weight, concentration, draws, literal });
            done = length.map_or(end, |length| done + length);
        }
        Ok(Self { rest, ..Self::literal(weights, seen, walked) })
    }

    pub fn steps(&self) -> impl Iterator<Item = Step> + '_ {
        let walked = (1..=self.walked).map(|step| (self.weights)((self.seen + step) as f64));
        walked.map(|weight| Step::single(weight, weight)).chain(self.rest.iter().copied())
    }

    /// How many steps there are.
    pub fn count(&self) -> u64 {
        self.walked + self.rest.len() as u64
    }

    /// Cuts what is left after the walk into blocks whose Σaᵢ² falls linearly to zero.
    fn finish(
        mut self,
        horizon: Option<u64>,
        count: impl Fn(f64) -> usize,
        step: impl Fn(Stretch) -> Step,
    ) -> Result<Self> {
        let horizon = horizon.map(|steps| steps - self.walked);
        let mut stretches = stretches(&self.weights, self.seen + self.walked, horizon)?;
        let total = total(&stretches);
        let count = if total > 0.0 { count(total) } else { 0 };
        stretches.reverse();
        for left in (1..=count).rev() {
            let squares = total * (2 * left - 1) as f64 / (count * count) as f64;
            let (mut wanted, mut cubes) = (squares, 0.0);
            while let Some(next) = stretches.last_mut().filter(|_| wanted > 0.0) {
                let taken = next.squares.min(wanted);
                (wanted, cubes) = (wanted - taken, cubes + taken * next.weight);
                next.squares -= taken;
                if next.squares <= 0.0 {
                    stretches.pop();
                }
            }
            self.rest.push(step(Stretch { squares, weight: cubes / squares }));
        }
        Ok(self)
    }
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

fn total(stretches: &[Stretch]) -> f64 {
    stretches.iter().map(|stretch| stretch.squares).sum()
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
                let pooled = Schedule::pooled(weights, seen, None).unwrap();
                let found: f64 = pooled.steps().map(|step| -(-step.variance()).ln_1p()).sum();
                assert!((found / exact - 1.0).abs() < 1e-4, "{power} {seen}: {found} for {exact}");
                assert!(pooled.steps().chain(merged.steps()).all(|step| step.weight <= 1.0));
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
            let pooled = variance(Schedule::pooled(weights, seen, Some(steps)).unwrap());
            assert!((merged / exact - 1.0).abs() < 1e-4 && (pooled / exact - 1.0).abs() < 1e-2);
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
    fn weights_that_fall_too_slowly_have_no_limit() {
        assert!(remaining(|i| i.powf(-0.5), 10, None).is_err());
        assert!(remaining(|i| i.powf(-0.5), 10, Some(1000)).is_ok());
    }
}
