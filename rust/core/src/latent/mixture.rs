//! The Dirichlet and Pitman-Yor mixture.
//!
//! Each occupied cluster gets a drawn component and an unnormalised weight, Gamma(size − discount),
//! while the unoccupied ones stay integrated out. Given those, an
//! observation's weights change only when a cluster opens or closes. So an exact Gibbs scan can
//! weigh a tile at once, and weigh it again after such an event.

use super::components::{Base, Blend, Law, TILE, Tile};
use super::partition::{Partition, scattered, shuffled};
use super::split::{Move, Prior, attempts};
use super::{Ask, Model, Query, Stored};
use crate::Result;
use crate::engine::{Chain, Path, Stream};
use crate::error::require;
use crate::numerics::random;
use crate::numerics::special::ln_rising;
use crate::population::Table;
use crate::species::{ConcentrationPrior, Learn, PitmanYor, Spectrum};

const MOST_CLUSTERS: usize = 1000;
/// The rate of the concentration's exponential prior.
pub(super) const CONCENTRATION_RATE: f64 = 2.0;

pub struct Mixture<'a> {
    data: Table<'a>,
    base: &'a Base,
    seating: PitmanYor,
    learn: Learn,
}

pub struct State {
    pub(super) partition: Partition,
    pub(super) base: Base,
    pub(super) seating: PitmanYor,
    /// The log likelihood that the last scan met.
    pub(super) fit: f64,
}

impl<'a> Mixture<'a> {
    /// The concentration and the discount are learned if they are not given.
    pub fn new(data: Table<'a>, base: &'a Base, given: [Option<f64>; 2]) -> Result<Self> {
        base.check(data)?;
        let [concentration, discount] = given;
        let seating = PitmanYor::new(discount.unwrap_or(0.1), concentration.unwrap_or(1.0))?;
        let learn = Learn { discount: discount.is_none(), concentration: concentration.is_none() };
        Ok(Self { data, base, seating, learn })
    }

    /// Draws each observation's cluster in turn.
    fn scan(&self, state: &mut State, path: &mut Path) -> Result<()> {
        let State { partition, base, seating, fit } = state;
        let mut seats = Seats::new(partition, base, *seating, &mut path.rng);
        let (labels, mut tile) = (&mut partition.labels, Tile::new(self.data.columns()));
        let mut at = 0;
        *fit = 0.0;
        while at < labels.len() {
            path.watch.check()?;
            seats.close_if_alone(labels[at] as usize);
            let rows = at..labels.len().min(at + TILE);
            tile.weigh((self.data, rows.clone()), &seats.laws, &seats.log_weights);
            let mut choices = std::array::from_fn(|_| random::uniform(&mut path.rng));
            let totals = tile.choose(&mut choices);
            let (fresh, mut product) = (seats.sizes.len(), 1.0);
            for lane in 0..rows.len() {
                let (own, choice) = (labels[at] as usize, choices[lane] as u32 as usize);
                if lane > 0 && seats.sizes[own] == 1 {
                    break;
                }
                let slot = if choice == fresh {
                    seats.open(self.data.row(at), &mut path.rng)?
                } else {
                    choice
                };
                seats.sizes[own] -= 1;
                seats.sizes[slot] += 1;
                (labels[at], at) = (slot as u32, at + 1);
                (product, *fit) = (product * totals[lane], *fit + tile.log_top[lane]);
                if choice == fresh {
                    break;
                }
            }
            *fit += product.ln();
        }
        *fit -= labels.len() as f64 * seats.mass.ln();
        partition.recount(base, self.data);
        Ok(())
    }

    /// A draw of the population's law. Its smallest components are replaced by their mean.
    fn population(&self, state: &State, rng: &mut Stream) -> Blend {
        const MOST_STICKS: usize = 256;
        const NEGLIGIBLE: f64 = 1e-2;
        let (seating, clusters) = (state.seating, state.partition.clusters());
        let laws = state.base.draw_each(&state.partition.tallies, rng);
        let mut weights: Vec<_> = state.partition.sizes().map(|size| seating.join(size)).collect();
        weights.push(seating.open(clusters as f64));
        random::dirichlet(&mut weights, rng);
        let mut rest = weights.pop().expect("it was just pushed");
        let (mut blend, empty) = (Blend { weights, laws }, state.base.empty());
        // Negligible beside one observation's weight, and beside a prior's spread.
        let enough = NEGLIGIBLE / (self.data.rows() as f64 + 10.0);
        while rest > enough && blend.laws.len() < clusters + MOST_STICKS {
            let others = seating.open(blend.laws.len() as f64 + 1.0);
            let (share, left) = random::beta(seating.join(1.0), others, rng);
            blend.push(rest * share, state.base.draw(&empty, rng));
            rest *= left;
        }
        blend.push(rest, state.base.fresh());
        blend
    }

    /// The chance that each new row joins each cluster of the reference, given that it joins one.
    fn assign(
        &self,
        state: &State,
        values: &[f64],
        path: &mut Path,
        out: &mut [f64],
    ) -> Result<()> {
        let State { partition, base, seating, .. } = state;
        let (reference, points) = values.split_at(self.data.rows());
        let (matching, points) =
            (partition.matched(reference), Table::new(points, base.columns())?);
        let laws = base.draw_each(&partition.tallies, &mut path.rng);
        let log_weights: Vec<_> = partition.sizes().map(|size| seating.join(size).ln()).collect();
        let (mut tile, known) = (Tile::new(base.columns()), matching.closest.len());
        out.fill(0.0);
        for (first, out) in (0..).step_by(TILE).zip(out.chunks_mut(TILE * known)) {
            path.watch.check()?;
            tile.weigh((points, first..first + out.len() / known), &laws, &log_weights);
            for (lane, out) in out.chunks_mut(known).enumerate() {
                let total: f64 = tile.relative.iter().map(|weights| weights[lane]).sum();
                let named = matching.names.iter().zip(&tile.relative);
                named.for_each(|(&name, weights)| out[name] += weights[lane] / total);
            }
        }
        Ok(())
    }

    fn walk(&self, state: &State, path: &mut Path, out: &mut [f64]) -> Result<()> {
        let (seating, rng, empty) = (state.seating, &mut path.rng, state.base.empty());
        let mut laws = state.base.draw_each(&state.partition.tallies, rng);
        let mut weights: Vec<_> = state.partition.sizes().map(|size| seating.join(size)).collect();
        for (seated, row) in (self.data.rows()..).zip(out.chunks_mut(self.data.columns())) {
            path.watch.check()?;
            let open = seating.open(laws.len() as f64);
            let position = random::uniform(rng) * seating.total(seated as f64) - open;
            let cluster = if position < 0.0 {
                laws.push(state.base.draw(&empty, rng));
                weights.push(seating.join(0.0));
                laws.len() - 1
            } else {
                random::pick(&weights, position)
            };
            weights[cluster] += 1.0;
            laws[cluster].sample(rng, row);
        }
        Ok(())
    }
}

/// The clusters during a scan. The last law stands for all that are not open.
struct Seats<'a> {
    base: &'a Base,
    seating: PitmanYor,
    laws: Vec<Law>,
    log_weights: Vec<f64>,
    sizes: Vec<u32>,
    closed: Vec<usize>,
    /// The sum of the weights when the scan began.
    mass: f64,
}

impl<'a> Seats<'a> {
    fn new(
        partition: &Partition,
        base: &'a mut Base,
        seating: PitmanYor,
        rng: &mut Stream,
    ) -> Self {
        let mut laws = base.refresh(&partition.tallies, rng);
        let mut sizes = vec![0; laws.len()];
        partition.labels.iter().for_each(|&label| sizes[label as usize] += 1);
        let (mut log_weights, mut mass) = (Vec::new(), seating.open(laws.len() as f64));
        for (size, law) in partition.sizes().zip(&laws) {
            let log_weight = random::log_gamma(seating.join(size), rng);
            mass += log_weight.exp();
            log_weights.push(log_weight + base.handicap(law));
        }
        laws.push(base.fresh());
        log_weights.push(0.0);
        let mut seats = Self { base, seating, laws, log_weights, sizes, closed: Vec::new(), mass };
        seats.weigh_fresh();
        seats
    }

    fn weigh_fresh(&mut self) {
        let slots = self.sizes.len();
        let open = self.seating.open((slots - self.closed.len()) as f64);
        self.log_weights[slots] = open.ln() + self.base.handicap(&self.laws[slots]);
    }

    fn close_if_alone(&mut self, slot: usize) {
        if self.sizes[slot] == 1 {
            self.log_weights[slot] = f64::NEG_INFINITY;
            self.closed.push(slot);
            self.weigh_fresh();
        }
    }

    #[cold]
    fn open(&mut self, first: &[f64], rng: &mut Stream) -> Result<usize> {
        let mut tally = self.base.empty();
        self.base.add(&mut tally, first);
        let law = self.base.draw(&tally, rng);
        let log_weight = random::log_gamma(self.seating.join(1.0), rng) + self.base.handicap(&law);
        let slot = self.closed.pop().unwrap_or(self.sizes.len());
        if slot < self.sizes.len() {
            (self.laws[slot], self.log_weights[slot]) = (law, log_weight);
        } else {
            require!(
                slot < MOST_CLUSTERS,
                "the mixture reached its limit of {MOST_CLUSTERS} clusters; use a smaller \
                 concentration or discount"
            );
            self.laws.insert(slot, law);
            self.log_weights.insert(slot, log_weight);
            self.sizes.push(0);
        }
        self.weigh_fresh();
        Ok(slot)
    }
}

/// The seating rule, and the number of clusters when a move's two sides are together.
struct Seated(PitmanYor, f64);

impl Prior for Seated {
    const SHUFFLED: bool = true;

    #[inline]
    fn guide(&self, _: &[u32], _: usize, sizes: [f64; 2]) -> [f64; 2] {
        sizes.map(|size| self.0.join(size))
    }

    fn apart(&self, _: &[u32], _: &[u32], [a, b]: [f64; 2]) -> f64 {
        let repeats = |size: f64| ln_rising(self.0.join(1.0), size - 1.0);
        self.0.open(self.1).ln() + repeats(a) + repeats(b) - repeats(a + b)
    }
}

impl Chain for Mixture<'_> {
    type State = State;

    fn cost(&self) -> f64 {
        (self.data.rows() as f64 + 300.0) * 15.0 * self.base.cost()
    }

    fn sweep(&self, state: &mut State, path: &mut Path) -> Result<()> {
        let State { partition, base, seating, .. } = state;
        for _ in 0..attempts(self.data.rows()) {
            let Some(step) = Move::draw(partition, &mut path.rng) else { continue };
            let together = partition.clusters() - usize::from(!step.splits);
            let mut prior = Seated(*seating, together as f64);
            if step.settle(partition, (base, self.data), &mut prior, path)? {
                partition.recount(base, self.data);
            }
        }
        let sizes = Spectrum::from_sizes(partition.sizes().map(|size| size as usize));
        let prior = ConcentrationPrior::Light(CONCENTRATION_RATE);
        seating.update(&[sizes], self.learn, prior, &mut path.rng);
        self.scan(state, path)
    }
}

impl Model for Mixture<'_> {
    /// Settles on a small sample, where large moves are cheap, and then lets the sample grow.
    fn start(&self, path: &mut Path) -> Result<State> {
        const SEEDS: usize = 24;
        let (values, order) = shuffled(self.data, &mut path.rng);
        let (rows, columns) = (self.data.rows(), self.data.columns());
        let first = |size: usize| Table::new(&values[..size * columns], columns);
        let mut size = rows.min(400 + 100 * columns);
        let labels = scattered(first(size)?, SEEDS.min(1 + size / 10), path)?;
        let partition = Partition::new(labels, self.base, first(size)?)?;
        let mut state =
            State { partition, base: self.base.clone(), seating: self.seating, fit: 0.0 };
        // Scans come first, so that no merge is judged under hyperparameters that are still guesses.
        (0..5).try_for_each(|_| Mixture { data: first(size)?, ..*self }.scan(&mut state, path))?;
        while size < rows {
            let part = Mixture { data: first(size)?, ..*self };
            (0..60).try_for_each(|_| part.sweep(&mut state, path))?;
            size = rows.min(3 * size);
            state.partition.labels.resize(size, 0);
            Mixture { data: first(size)?, ..*self }.scan(&mut state, path)?;
        }
        let labels = state.partition.labels.clone();
        order.iter().zip(labels).for_each(|(&row, label)| state.partition.labels[row] = label);
        Ok(state)
    }

    fn load(&self, Stored { labels, numbers }: Stored) -> Result<State> {
        require!(numbers.len() >= 3, "a stored state lacks hyperparameters");
        let (base, _) = self.base.with_learned(&numbers[3..])?;
        let partition = Partition::new(labels, &base, self.data)?;
        let seating = PitmanYor::new(numbers[2], numbers[1])?;
        Ok(State { partition, base, seating, fit: numbers[0] })
    }

    fn store(&self, State { partition, base, seating, fit }: State) -> Stored {
        let numbers = [&[fit, seating.concentration, seating.discount], base.learned()].concat();
        Stored { labels: partition.labels, numbers }
    }

    fn read(&self, state: &State, query: Query, path: &mut Path, out: &mut [f64]) -> Result<()> {
        let State { partition, base, seating, .. } = state;
        match query.ask {
            Ask::Fit => out[0] = state.fit,
            Ask::Hyperparameters => out.copy_from_slice(&[seating.concentration, seating.discount]),
            Ask::Future => {
                let mut paths = out.chunks_mut(query.values[0] as usize * self.data.columns());
                paths.try_for_each(|out| self.walk(state, path, out))?;
            }
            Ask::Transform => self.assign(state, query.values, path, out)?,
            Ask::Parameters => {
                let (blend, matching) =
                    (self.population(state, &mut path.rng), partition.matched(query.values));
                let width = out.len() / matching.closest.len();
                for (out, &cluster) in out.chunks_mut(width).zip(&matching.closest) {
                    out[0] = 0.0;
                    out[1..].copy_from_slice(&blend.laws[cluster].parameters());
                }
                let named = matching.names.iter().zip(&blend.weights);
                named.for_each(|(name, weight)| out[name * width] += weight);
            }
            Ask::LogDensity | Ask::Cdf | Ask::Quantile | Ask::Moments => {
                let blend = self.population(state, &mut path.rng);
                blend.read(query.ask, query.values, path.watch, out)?;
            }
            _ => {
                partition.read(query, || base.draw_each(&partition.tallies, &mut path.rng), out)?
            }
        }
        Ok(())
    }

    fn next(&self, State { partition, base, seating, .. }: &State, rng: &mut Stream) -> Blend {
        let total = seating.total(self.data.rows() as f64);
        let weights = partition.sizes().map(|size| seating.join(size) / total).collect();
        let mut blend = Blend { weights, laws: base.draw_each(&partition.tallies, rng) };
        blend.push(seating.open(partition.clusters() as f64) / total, base.fresh());
        blend
    }
}
