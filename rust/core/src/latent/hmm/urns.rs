//! The law of the hidden path: transition counts, and the urns' hyperparameters.

use crate::engine::Stream;
use crate::groups::oracle::{self, Hierarchy, dirichlet, step_concentration};
use crate::latent::partition::Partition;
use crate::latent::split::Prior;
use crate::latent::triangle::add_scaled;
use crate::numerics::random;
use crate::numerics::special::ln_rising;
use crate::species::{PitmanYor, slice_step};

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
    pub fn balls(&self, from: usize, counts: &Counts) -> Vec<f64> {
        let mut balls: Vec<_> = (0..self.weights.len()).map(|to| self.prior(from, to)).collect();
        if from < counts.states {
            add_scaled(&mut balls, 1.0, counts.row(from));
        }
        balls.push(self.concentration * self.rest);
        balls
    }

    /// A draw of each listed state's transition probabilities, with the rest last.
    pub fn rows(&self, counts: &Counts, rng: &mut Stream) -> Vec<Vec<f64>> {
        let mut rows: Vec<_> =
            (0..self.weights.len()).map(|from| self.balls(from, counts)).collect();
        rows.iter_mut().for_each(|row| dirichlet(row, rng));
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
                rule.log_weight(all, states as f64) + log - log.exp()
            };
            self.oracle_concentration =
                slice_step(self.oracle_concentration.ln(), 2.0, density, rng).exp();
        }
        let Self { concentration, oracle_concentration, .. } = *self;
        self.weights = Hierarchy { concentration, oracle_concentration }.weights(&asked, rng);
        self.rest = self.weights.pop().expect("the rest comes last");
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
    /// The transitions into and out of the visits dealt so far, and each side's departures.
    seen: Counts,
    departures: [f64; 2],
    last: Option<usize>,
}

impl<'a> Dealer<'a> {
    pub fn new(urns: &'a Urns, counts: &'a Counts, begins: &'a [bool], sides: [usize; 2]) -> Self {
        let seen = Counts::zeros(urns.weights.len());
        Self { urns, counts, begins, sides, seen, departures: [0.0; 2], last: None }
    }

    /// The row that led to `time`, and the state after it, if any.
    #[inline]
    fn neighbours(&self, labels: &[u32], time: usize) -> (usize, Option<usize>) {
        let from = if self.begins[time] { self.seen.states } else { labels[time - 1] as usize };
        let goes_on = self.begins.get(time + 1) == Some(&false);
        (from, goes_on.then(|| labels[time + 1] as usize))
    }

    /// The transition into the visit at `time`, and the one out if that leaves both sides.
    #[inline]
    fn transitions(&self, labels: &[u32], time: usize) -> [Option<(usize, usize)>; 2] {
        let ((from, to), own) = (self.neighbours(labels, time), labels[time] as usize);
        [Some((from, own)), to.filter(|to| !self.sides.contains(to)).map(|to| (own, to))]
    }
}

impl Prior for Dealer<'_> {
    const SHUFFLED: bool = false;

    #[inline]
    fn guide(&mut self, labels: &[u32], time: usize, _: [f64; 2]) -> [f64; 2] {
        if let Some(last) = self.last.replace(time) {
            for (from, to) in self.transitions(labels, last).into_iter().flatten() {
                *self.seen.cell(from, to) += 1.0;
                (0..2)
                    .for_each(|side| self.departures[side] += f64::from(from == self.sides[side]));
            }
        }
        let balls = |from: usize, to: usize| self.seen.row(from)[to] + self.urns.prior(from, to);
        let ((from, to), [a, b]) = (self.neighbours(labels, time), self.sides);
        let start = self.urns.concentration + self.urns.stickiness;
        [0, 1].map(|side| {
            let (own, total) = (self.sides[side], self.departures[side] + start);
            // The next visit is not dealt yet, so its side must not be looked at.
            let onward = match to {
                Some(to) if to == a || to == b => balls(own, a) + balls(own, b),
                Some(to) => balls(own, to),
                None => total,
            };
            balls(from, own) * onward / total
        })
    }

    fn apart(&self, labels: &[u32], dealt: &[u32], _: [f64; 2]) -> f64 {
        let ([a, b], states) = (self.sides, self.seen.states);
        let mut apart = self.counts.renamed(states, |x| (dealt.is_empty() || x != a).then_some(x));
        for &time in dealt {
            for (from, to) in self.transitions(labels, time as usize).into_iter().flatten() {
                *apart.cell(from, to) += 1.0;
            }
        }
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
