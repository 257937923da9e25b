//! The law of the hidden path: transition counts, and the urns' hyperparameters.

use crate::engine::Stream;
use crate::groups::oracle::{self, Hierarchy, step_concentration};
use crate::latent::partition::Partition;
use crate::latent::split::Prior;
use crate::latent::triangle::add_scaled;
use crate::numerics::random;
use crate::numerics::special::ln_rising;
use crate::species::{PitmanYor, slice_step};

/// The rate of the exponential prior of the oracle's concentration. Copies of a state fit as well
/// as the state, so only a prior that keeps this small lets the data's own number show.
pub const ORACLE_RATE: f64 = 20.0;

/// How often each state followed each other. The last row counts the sequences' first states.
#[derive(Clone, Debug)]
pub struct Counts {
    states: usize,
    cells: Vec<f64>,
}

impl Counts {
    fn zeros(states: usize) -> Self {
        Self { states, cells: vec![0.0; (states + 1) * states] }
    }

    pub fn new(partition: &Partition, begins: &[bool]) -> Self {
        let (states, mut from) = (partition.clusters(), 0);
        // Whole numbers add faster, which counts when one cell is hit time after time.
        let mut cells = vec![0_u32; (states + 1) * states];
        for (&to, &begins) in partition.labels.iter().zip(begins) {
            cells[if begins { states } else { from } * states + to as usize] += 1;
            from = to as usize;
        }
        Self { states, cells: cells.into_iter().map(f64::from).collect() }
    }

    fn row(&self, from: usize) -> &[f64] {
        &self.cells[from * self.states..][..self.states]
    }

    #[inline]
    fn cell(&mut self, from: usize, to: usize) -> &mut f64 {
        &mut self.cells[from * self.states + to]
    }

    /// These counts among `states` states, with each renamed or dropped.
    fn renamed(&self, states: usize, name: impl Fn(usize) -> Option<usize>) -> Self {
        let mut counts = Self::zeros(states);
        for from in 0..=self.states {
            let Some(row) = (if from < self.states { name(from) } else { Some(states) }) else {
                continue;
            };
            for (to, count) in self.row(from).iter().enumerate() {
                name(to).into_iter().for_each(|to| *counts.cell(row, to) += count);
            }
        }
        counts
    }
}

/// A state's urn starts with `concentration` black balls, and `stickiness` of its own colour.
///
/// A priori those two have the density 1/(1 + x)², and the oracle's concentration is exponential.
#[derive(Clone, Debug)]
pub struct Urns {
    pub concentration: f64,
    pub stickiness: f64,
    pub oracle_concentration: f64,
    /// The oracle's limiting weight for each listed state, and for the `rest` together.
    pub weights: Vec<f64>,
    pub rest: f64,
}

impl Urns {
    pub fn settings(&self) -> [f64; 3] {
        [self.concentration, self.stickiness, self.oracle_concentration]
    }

    /// The prior weight of a transition.
    #[inline]
    fn prior(&self, from: usize, to: usize) -> f64 {
        self.concentration * self.weights[to] + if from == to { self.stickiness } else { 0.0 }
    }

    /// The Dirichlet parameters of the row of `from`, with the rest last.
    fn balls(&self, from: usize, counts: &Counts) -> Vec<f64> {
        let mut balls: Vec<_> = (0..self.weights.len()).map(|to| self.prior(from, to)).collect();
        if from < counts.states {
            add_scaled(&mut balls, 1.0, counts.row(from));
        }
        balls.push(self.concentration * self.rest);
        balls
    }

    pub fn mean_row(&self, from: usize, counts: &Counts) -> Vec<f64> {
        let balls = self.balls(from, counts);
        let total: f64 = balls.iter().sum();
        balls.iter().map(|each| each / total).collect()
    }

    /// A draw of each listed state's transition probabilities, with the rest last.
    pub fn rows(&self, counts: &Counts, rng: &mut Stream) -> Vec<Vec<f64>> {
        let mut rows: Vec<_> =
            (0..self.weights.len()).map(|from| self.balls(from, counts)).collect();
        rows.iter_mut().for_each(|row| random::dirichlet(row, rng));
        rows
    }

    /// These urns with every state listed whose weight is above `slice`.
    pub fn down_to(&self, slice: f64, rng: &mut Stream) -> Self {
        let (mut wider, mut unbroken) = (Self { rest: 0.0, ..self.clone() }, self.rest);
        while unbroken > slice {
            let (share, left) = random::beta(1.0, self.oracle_concentration, rng);
            match unbroken * share {
                weight if weight > slice => wider.weights.push(weight),
                weight => wider.rest += weight,
            }
            unbroken *= left;
        }
        wider.rest += unbroken;
        wider
    }

    /// Lists only the `kept` states.
    pub fn keep(&mut self, kept: &[usize]) {
        let weights = kept.iter().map(|&state| std::mem::take(&mut self.weights[state])).collect();
        self.rest += self.weights.iter().sum::<f64>();
        self.weights = weights;
    }

    pub fn merged(mut self, kept: usize, other: usize) -> Self {
        self.weights[kept] += std::mem::take(&mut self.weights[other]);
        self
    }

    /// Draws the settings to `learn` and the oracle's weights, by way of the black balls drawn.
    pub fn update(&mut self, counts: &Counts, learn: [bool; 3], rng: &mut Stream) {
        let states = counts.states;
        if learn[0] && learn[1] {
            self.rescale(counts, rng);
        }
        let (mut asked, mut stuck) = (counts.row(states).to_vec(), 0.0);
        let mut black = 0.0;
        for from in 0..states {
            for (to, &count) in counts.row(from).iter().enumerate().filter(|(_, n)| **n > 0.0) {
                let prior = self.prior(from, to);
                let tables = f64::from(oracle::tables(count as u32, prior, rng));
                // Those that drew one of the state's own first balls did not ask the oracle.
                let own = match from == to {
                    true => random::binomial(tables, self.stickiness / prior, rng),
                    false => 0.0,
                };
                (asked[to], black, stuck) =
                    (asked[to] + tables - own, black + tables - own, stuck + own);
            }
        }
        let departures: Vec<f64> = (0..states).map(|from| counts.row(from).iter().sum()).collect();
        let spread = |total: f64| departures.iter().map(|&n| ln_rising(total, n)).sum::<f64>();
        if learn[0] {
            let fit = |x: f64| black * x.ln() - spread(x + self.stickiness);
            self.concentration = step_concentration(self.concentration, fit, rng);
        }
        if learn[1] {
            let fit = |x: f64| stuck * x.ln() - spread(x + self.concentration);
            self.stickiness = step_concentration(self.stickiness, fit, rng);
        }
        if learn[2] {
            let all = asked.iter().sum();
            let density = |log: f64| {
                let rule = PitmanYor { discount: 0.0, concentration: log.exp() };
                rule.log_weight(all, states as f64) + log - ORACLE_RATE * log.exp()
            };
            self.oracle_concentration =
                slice_step(self.oracle_concentration.ln(), 2.0, density, rng).exp();
        }
        let Self { concentration, oracle_concentration, .. } = *self;
        self.weights = Hierarchy { concentration, oracle_concentration }.weights(&asked, rng);
        self.rest = self.weights.pop().expect("the rest comes last");
    }

    /// Scales the concentration and the stickiness together. The data fix their ratio far better
    /// than their sum, so one at a time they would creep.
    fn rescale(&mut self, counts: &Counts, rng: &mut Stream) {
        let settings = [self.concentration, self.stickiness];
        let density = |log: f64| {
            let factor = log.exp();
            let row = |from: usize| {
                let cells = counts.row(from).iter().enumerate();
                cells.map(|(to, &n)| ln_rising(factor * self.prior(from, to), n)).sum::<f64>()
                    - ln_rising(factor * (settings[0] + settings[1]), counts.row(from).iter().sum())
            };
            let prior: f64 = settings.iter().map(|x| log - 2.0 * (factor * x).ln_1p()).sum();
            prior + (0..counts.states).map(row).sum::<f64>()
        };
        let factor = slice_step(0.0, 2.0, density, rng).exp();
        [self.concentration, self.stickiness] = settings.map(|x| factor * x);
    }

    /// The terms of a path's log probability that involve either of two states.
    fn log_probability(&self, counts: &Counts, sides: [usize; 2]) -> f64 {
        let mut total = 0.0;
        for side in sides {
            let departures = counts.row(side).iter().sum();
            total -= ln_rising(self.concentration + self.stickiness, departures);
            let starts = counts.row(counts.states)[side];
            total += if starts > 0.0 { starts * self.weights[side].ln() } else { 0.0 };
            for other in 0..counts.states {
                total += ln_rising(self.prior(side, other), counts.row(side)[other]);
                if !sides.contains(&other) {
                    total += ln_rising(self.prior(other, side), counts.row(other)[side]);
                }
            }
        }
        total
    }
}

/// Deals a state's visits between two sides in the order of time. The `urns` list both sides.
pub struct Dealer<'a> {
    urns: &'a Urns,
    counts: &'a Counts,
    begins: &'a [bool],
    sides: [usize; 2],
    /// The transitions into and out of the visits dealt before the `last` batch.
    seen: Counts,
    last: Vec<u32>,
    /// From each row, the weight of going to each side.
    entering: Vec<[f64; 2]>,
}

impl<'a> Dealer<'a> {
    pub fn new(urns: &'a Urns, counts: &'a Counts, begins: &'a [bool], sides: [usize; 2]) -> Self {
        let seen = Counts::zeros(urns.weights.len());
        Self { urns, counts, begins, sides, seen, last: Vec::new(), entering: Vec::new() }
    }

    /// The row that led to `time`, and the state after it, if any.
    #[inline]
    fn neighbours(&self, labels: &[u32], time: usize) -> (usize, Option<usize>) {
        let from = if self.begins[time] { self.seen.states } else { labels[time - 1] as usize };
        let goes_on = self.begins.get(time + 1) == Some(&false);
        (from, goes_on.then(|| labels[time + 1] as usize))
    }

    /// Counts the transition into each visit, and the one out if that leaves both sides.
    fn count(&self, labels: &[u32], times: &[u32], counts: &mut Counts) {
        for &time in times {
            let ((from, to), own) = (self.neighbours(labels, time as usize), labels[time as usize]);
            *counts.cell(from, own as usize) += 1.0;
            if let Some(to) = to.filter(|&to| to != self.sides[0] && to != self.sides[1]) {
                *counts.cell(own as usize, to) += 1.0;
            }
        }
    }
}

impl Prior for Dealer<'_> {
    const SHUFFLED: bool = false;

    /// The backward pass of a chain of two states, through each run of visits.
    fn look_ahead(&mut self, labels: &[u32], batch: &[u32], likelihoods: &mut [[f64; 2]]) {
        let mut seen = self.seen.clone();
        self.count(labels, &self.last, &mut seen);
        let [a, b] = self.sides;
        let balls = |from: usize, to: usize| seen.row(from)[to] + self.urns.prior(from, to);
        self.entering = (0..=seen.states).map(|from| [balls(from, a), balls(from, b)]).collect();
        let start = self.urns.concentration + self.urns.stickiness;
        let totals = self.sides.map(|side| start + seen.row(side).iter().sum::<f64>());
        let leaving: Vec<_> = (0..seen.states)
            .map(|to| [balls(a, to) / totals[0], balls(b, to) / totals[1]])
            .collect();
        // The side of a visit that is not dealt yet must not be looked at.
        let (mut next, mut ahead) = (0, [1.0; 2]);
        for (&time, own) in batch.iter().zip(likelihoods).rev() {
            let onward = match self.neighbours(labels, time as usize).1 {
                Some(to) if to == a || to == b => {
                    let [x, y] = if next == time + 1 { ahead } else { [1.0; 2] };
                    [x * leaving[a][0] + y * leaving[b][0], x * leaving[a][1] + y * leaving[b][1]]
                }
                Some(to) => leaving[to],
                None => [1.0; 2],
            };
            *own = [own[0] * onward[0] + 1e-100, own[1] * onward[1] + 1e-100];
            if own[0] + own[1] < 1e-10 {
                *own = own.map(|weight| weight / (own[0] + own[1]));
            }
            (next, ahead) = (time, *own);
        }
        (self.seen, self.last) = (seen, batch.to_vec());
    }

    #[inline]
    fn guide(&self, labels: &[u32], time: usize, _: [f64; 2]) -> [f64; 2] {
        self.entering[self.neighbours(labels, time).0]
    }

    fn apart(&self, labels: &[u32], dealt: &[u32], _: [f64; 2]) -> f64 {
        let ([a, b], states) = (self.sides, self.seen.states);
        let mut apart = self.counts.renamed(states, |x| (dealt.is_empty() || x != a).then_some(x));
        self.count(labels, dealt, &mut apart);
        let together = apart.renamed(states, |x| Some(if x == b { a } else { x }));
        let merged = self.urns.clone().merged(a, b);
        // The density of the oracle's weights, and the Jacobian of dividing one uniformly.
        let shares =
            self.urns.weights[a] / merged.weights[a] * self.urns.weights[b] / merged.weights[a];
        self.urns.log_probability(&apart, self.sides)
            - merged.log_probability(&together, self.sides)
            + (self.urns.oracle_concentration / shares).ln()
    }
}
