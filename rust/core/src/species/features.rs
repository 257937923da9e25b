//! The Indian buffet fitted to the column sums of a binary matrix, and its futures.

use super::contour::bisect;
use super::family::{pitman_yor, uniform_share, vague_scale};
use super::quadrature::{Axis, Grid, ROUGHLY, Surface};
use super::readings::Reading;
use super::{Buffet, Spectrum};
use crate::Result;
use crate::engine::{Engine, Path, Purpose, Stream};
use crate::error::require;
use crate::numerics::random::{self, uniform};
use crate::numerics::special::{ln_gamma, ln_rising};
use crate::numerics::vector;

/// The shape and the rate of the gamma prior on the mass.
const MASS_PRIOR: (f64, f64) = (0.5, 0.01);
const MOST_CELLS: f64 = 5e8;

/// Parameters that are `None` are learned.
#[derive(Clone, Copy)]
pub struct Settings {
    pub mass: Option<f64>,
    pub concentration: Option<f64>,
    pub discount: Option<f64>,
}

#[derive(Clone)]
struct Likelihood {
    settings: Settings,
    rows: f64,
    sums: Spectrum,
    bayesian: bool,
}

impl Likelihood {
    /// The buffet at (x, y) with a mass of 1, and the shape and rate of the mass's posterior there.
    fn unit(&self, (x, y): (f64, f64)) -> (Buffet, f64, f64) {
        let rule = pitman_yor(self.settings.discount, self.settings.concentration, x, y);
        let buffet =
            Buffet { mass: 1.0, concentration: rule.concentration, discount: rule.discount };
        let (shape, rate) = if self.bayesian { MASS_PRIOR } else { (0.0, 0.0) };
        (buffet, shape + self.sums.blocks(), rate + buffet.discoveries(0.0, self.rows))
    }

    /// With the mean mass, or else the likeliest.
    fn buffet(&self, point: (f64, f64)) -> Buffet {
        let (unit, shape, rate) = self.unit(point);
        Buffet { mass: self.settings.mass.unwrap_or(shape / rate), ..unit }
    }
}

impl Surface for Likelihood {
    fn axes(&self) -> [Axis; 2] {
        let Settings { concentration, discount, .. } = self.settings;
        [Axis::unless(discount, 0.0, -30.0, 20.0), Axis::unless(concentration, 0.0, -20.0, 120.0)]
    }

    fn row(&self, x: f64) -> impl Fn(f64) -> f64 {
        move |y| {
            let Settings { mass, concentration, discount } = self.settings;
            let buffet = self.buffet((x, y));
            let mut log = buffet.log_probability(self.rows, &self.sums);
            if self.bayesian {
                log += discount.map_or(uniform_share(x), |_| 0.0)
                    + concentration.map_or(vague_scale(y), |_| 0.0);
            }
            if self.bayesian && mass.is_none() {
                // The prior over the posterior, at any mass, integrates the mass out.
                let density = |shape: f64, rate: f64| {
                    shape * (rate * buffet.mass).ln() - rate * buffet.mass - ln_gamma(shape)
                };
                let (_, shape, rate) = self.unit((x, y));
                log += density(MASS_PRIOR.0, MASS_PRIOR.1) - density(shape, rate);
            }
            log
        }
    }
}

pub struct Features {
    surface: Likelihood,
    /// The same on condensed sums, which differs from it by a constant.
    quick: Likelihood,
    grid: Grid,
}

impl Features {
    pub fn fit(settings: Settings, rows: f64, sums: Spectrum) -> Self {
        let quick = Likelihood { settings, rows, sums: sums.condensed_below(rows), bayesian: true };
        let grid = Grid::new(&quick, quick.summit(ROUGHLY));
        Self { surface: Likelihood { sums, ..quick }, quick, grid }
    }

    /// See [`Buffet::log_probability`].
    pub fn log_evidence(&self) -> f64 {
        let (x, y) = self.grid.quantile(0.5, 0.5);
        let constant = self.surface.row(x)(y) - self.quick.row(x)(y);
        if self.surface.rows > 0.0 { self.grid.log_total() + constant } else { 0.0 }
    }

    /// The mass, concentration and discount at the maximum of the likelihood.
    pub fn maximum_likelihood(&self) -> [f64; 3] {
        let surface = Likelihood { bayesian: false, ..self.quick.clone() };
        let (peak, y) = surface.summit(1e-10);
        let Buffet { mass, concentration, discount } = surface.buffet((peak.at, y));
        [mass, concentration, discount]
    }

    /// The next row's mean number of new features, and its chance of each class's features.
    pub fn outlook(&self) -> (f64, Vec<f64>) {
        let Likelihood { rows, ref sums, .. } = self.surface;
        let (mut new, mut chances) = (0.0, vec![0.0; sums.classes().len()]);
        for (point, weight) in self.grid.nodes() {
            let buffet = self.surface.buffet(point);
            new += weight * buffet.novelty(rows);
            for (chance, class) in chances.iter_mut().zip(sums.classes()) {
                *chance += weight * buffet.take(class.0, rows);
            }
        }
        (new, chances)
    }

    fn draw(&self, rng: &mut Stream) -> Buffet {
        let (unit, shape, rate) = self.surface.unit(self.grid.draw(rng));
        Buffet {
            mass: self.surface.settings.mass.unwrap_or_else(|| random::gamma(shape, rng) / rate),
            ..unit
        }
    }

    fn counts(&self) -> impl Iterator<Item = f64> + '_ {
        self.surface
            .sums
            .classes()
            .iter()
            .flat_map(|class| std::iter::repeat_n(class.0, class.1 as usize))
    }

    /// Each path's next `steps` rows, and their width, which is that of the widest path.
    pub fn simulate(
        &self,
        engine: &mut Engine,
        steps: usize,
        paths: usize,
    ) -> Result<(Vec<bool>, usize)> {
        let Likelihood { rows, ref sums, .. } = self.surface;
        let cost =
            10.0 * steps as f64 * (self.surface.settings.mass.unwrap_or(1e3) + sums.blocks());
        let drawn = engine.map(Purpose::Walk, cost, paths, |Path { rng, watch, .. }| {
            let buffet = self.draw(rng);
            let cells = (steps * paths) as f64 * (8.0 + sums.blocks() + buffet.discoveries(rows, steps as f64));
            require!(
                cells <= MOST_CELLS,
                "these rows would fill about {cells:.1e} cells, and the limit is {:e}; ask for fewer steps or paths",
                MOST_CELLS
            );
            let (mut counts, mut cells, mut widths) = (Vec::from_iter(self.counts()), Vec::new(), Vec::new());
            for step in 0..steps as u32 {
                watch.check()?;
                let rows = rows + f64::from(step);
                for count in &mut counts {
                    let taken = uniform(rng) < buffet.take(*count, rows);
                    *count += f64::from(taken);
                    cells.push(taken);
                }
                let new = random::poisson(buffet.novelty(rows), rng) as usize;
                counts.resize(counts.len() + new, 1.0);
                cells.resize(cells.len() + new, true);
                widths.push(counts.len());
            }
            Ok((cells, widths))
        })?;
        let width = drawn.iter().flat_map(|path| path.1.last()).copied().max().unwrap_or(0);
        let mut out = vec![false; paths * steps * width];
        let mut rows = out.chunks_mut(width.max(1));
        for (cells, widths) in &drawn {
            let mut cells = &cells[..];
            for (&width, row) in widths.iter().zip(&mut rows) {
                row[..width].copy_from_slice(&cells[..width]);
                cells = &cells[width..];
            }
        }
        Ok((out, width))
    }

    /// Fills a row of `out` for each path, with a Poisson draw for each further row if `literal`.
    pub fn answer(
        &self,
        engine: &mut Engine,
        readings: &[Reading],
        (horizon, literal): (Option<f64>, bool),
        out: &mut [f64],
    ) -> Result<()> {
        let Likelihood { rows, ref sums, .. } = self.surface;
        let width_of = |reading: &Reading| {
            if let Reading::Parameters = reading { 3 } else { reading.width(sums) }
        };
        let (mut stops, mut sticks, mut cost) = (Vec::from_iter(horizon), 0, 1e3);
        for reading in readings {
            match reading {
                Reading::Curve { sizes, .. } => {
                    stops
                        .extend(sizes.iter().filter(|&&size| size >= rows).map(|size| size - rows));
                    cost += 100.0 * (sizes.len() * (10 + sums.classes().len())) as f64;
                }
                Reading::Weights { sticks: wanted, .. } => {
                    (sticks, cost) =
                        (sticks.max(*wanted), cost + 100.0 * sums.blocks() + 3e4 * *wanted as f64);
                }
                _ => {}
            }
        }
        stops.sort_by(f64::total_cmp);
        cost += if literal { 100.0 * horizon.unwrap_or(0.0) } else { 0.0 };
        let width = readings.iter().map(width_of).sum();
        engine.fill(Purpose::Jump, cost, (out, width), |path, mut row| {
            let buffet = self.draw(&mut path.rng);
            // New features are the points of a Poisson process, on the scale of their expected number.
            let mut arrivals: Vec<_> =
                (0..sticks).map(|_| random::exponential(&mut path.rng)).collect();
            vector::accumulate(&mut arrivals);
            let (mut reached, mut done, mut later) =
                (arrivals.last().copied().unwrap_or(0.0), 0.0, 0.0);
            let mut found = Vec::new();
            for &stop in &stops {
                while done < stop {
                    path.watch.check()?;
                    done = if literal { done + 1.0 } else { stop };
                    let expected = buffet.discoveries(rows, done).max(reached);
                    later += random::poisson(expected - reached, &mut path.rng);
                    reached = expected;
                }
                let expected = if sticks > 0 { buffet.discoveries(rows, stop) } else { 0.0 };
                found.push(later + arrivals.partition_point(|&time| time <= expected) as f64);
            }
            let new_in = |more: f64| found[stops.partition_point(|&stop| stop < more)];
            for reading in readings {
                let out;
                (out, row) = row.split_at_mut(width_of(reading));
                match reading {
                    Reading::Parameters => {
                        out.copy_from_slice(&[buffet.mass, buffet.concentration, buffet.discount])
                    }
                    Reading::Curve { sizes, .. } => {
                        let past = sizes.partition_point(|&size| size < rows);
                        self.rarefy(&sizes[..past], &mut out[..past], path)?;
                        for (slot, size) in out.iter_mut().zip(sizes).skip(past) {
                            *slot = sums.blocks() + new_in(size - rows);
                        }
                    }
                    Reading::Weights { sticks, .. } => {
                        self.weights(buffet, &arrivals[..*sticks], out, path)?
                    }
                    _ => out[0] = horizon.map_or(f64::INFINITY, new_in),
                }
            }
            Ok(())
        })
    }

    /// The features in the first rows. Given its sum, each column's ones fall on rows at random.
    fn rarefy(&self, sizes: &[f64], out: &mut [f64], path: &mut Path) -> Result<()> {
        out.fill(self.surface.sums.blocks());
        for &(count, mut hidden) in self.surface.sums.classes() {
            path.watch.check()?;
            let mut left = self.surface.rows;
            for (slot, size) in out.iter_mut().zip(sizes) {
                let rest = self.surface.rows - size;
                if rest < count || hidden == 0.0 {
                    break;
                }
                let missed =
                    ln_rising(rest - count + 1.0, count) - ln_rising(left - count + 1.0, count);
                (hidden, left) = (random::binomial(hidden, missed.exp(), &mut path.rng), rest);
                *slot -= hidden;
            }
        }
        Ok(())
    }

    /// The weights of the seen features, those of the next to arrive, and the mean sum of the rest.
    fn weights(
        &self,
        buffet: Buffet,
        arrivals: &[f64],
        out: &mut [f64],
        path: &mut Path,
    ) -> Result<()> {
        let (rows, mut slots) = (self.surface.rows, out.iter_mut());
        let mut put = |count: f64, rows: f64| {
            let (taken, left) = buffet.shapes(count, rows);
            *slots.next().expect("each has a slot") = random::beta(taken, left, &mut path.rng).0;
            path.watch.check()
        };
        self.counts().try_for_each(|count| put(count, rows))?;
        let mut more = 0.0;
        for &time in arrivals {
            let short = |log: f64| buffet.discoveries(rows, log.exp().ceil()) - time;
            // The upper end of the last bracket is in the row of the arrival, or within 10⁻⁹ of it.
            more = (bisect(-1.0, 600.0, 40, short) + 601.0 / 2f64.powi(41)).exp().ceil();
            put(1.0, rows + more)?;
        }
        // The row of the last arrival may bring others, and so may all the later rows.
        let sharing =
            arrivals.last().map_or(0.0, |time| (buffet.discoveries(rows, more) - time).max(0.0));
        let each = if more > 0.0 { buffet.take(1.0, rows + more) } else { 0.0 };
        out[out.len() - 1] = sharing * each + buffet.novelty(rows + more);
        Ok(())
    }
}
