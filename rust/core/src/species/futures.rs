//! Draws a model's futures by the cheapest way that answers all the questions, and reads them.

use super::census::{Census, Heap, Tally, Tracking};
use super::community::{Detail, Drafter};
use super::family::{Law, Source};
use super::free::Curve;
use super::rarefaction::Rarefaction;
use super::rates::{gamma_with, total_rate};
use super::readings::{Reading, View};
use super::urn::{Seats, Urn};
use super::walks::Walks;
use super::{Enriched, Model, Spectrum};
use crate::Result;
use crate::engine::{Engine, Path, Purpose};
use crate::error::require;
use crate::numerics::random;

const MOST_WALKED: f64 = 1e8;
/// So many steps of an urn cost less than a community.
const FEW_STEPS: f64 = 1000.0;

pub struct Questions<'a> {
    seen: &'a Spectrum,
    /// Each with its first column, and its sizes below the data's if it is a curve.
    readings: Vec<(Reading, usize, Option<Rarefaction>)>,
    width: usize,
    horizon: Option<f64>,
    with_data: bool,
    /// The ascending numbers of further items at which something is read.
    stops: Vec<f64>,
}

/// What a future is known by, besides its counts.
#[derive(Clone, Copy)]
struct Origin {
    law: Option<Law>,
    source: Source,
    /// The log mass of its generalized gamma process.
    log_mass: f64,
}

impl<'a> Questions<'a> {
    pub fn new(
        engine: &mut Engine,
        seen: &'a Spectrum,
        asked: Vec<Reading>,
        horizon: Option<f64>,
        with_data: bool,
    ) -> Result<Self> {
        let (mut readings, mut width, mut stops) = (Vec::new(), 0, Vec::from_iter(horizon));
        for reading in asked {
            let mut past = None;
            if let Reading::Curve { at_least, sizes } = &reading {
                let (below, beyond) =
                    sizes.split_at(sizes.partition_point(|&size| size < seen.items()));
                stops.extend(beyond.iter().map(|size| size - seen.items()));
                past = Some(Rarefaction::new(engine, seen, *at_least, below)?);
            }
            let first = width;
            width += reading.width(seen);
            readings.push((reading, first, past));
        }
        stops.sort_by(f64::total_cmp);
        stops.dedup();
        Ok(Self { seen, readings, width, horizon, with_data, stops })
    }

    fn each(&self) -> impl Iterator<Item = &Reading> {
        self.readings.iter().map(|each| &each.0)
    }

    fn reach(&self) -> f64 {
        self.stops.last().copied().unwrap_or(0.0)
    }

    fn cost(&self) -> f64 {
        let past = self.readings.iter().flat_map(|each| &each.2).map(Rarefaction::cost);
        3e3 * self.stops.len() as f64 + past.sum::<f64>()
    }

    /// Whether the number of blocks at each stop answers everything.
    fn blocks_suffice(&self) -> bool {
        self.each().all(|reading| match *reading {
            Reading::Parameters | Reading::Trial => true,
            Reading::Curve { at_least, .. } => at_least == 1.0,
            Reading::New(at_least) => at_least == 1.0 && self.horizon.is_some(),
            Reading::Richness(at_least) => {
                at_least == 1.0 && self.horizon.is_some() && self.with_data
            }
            _ => false,
        })
    }

    fn detail(&self) -> Detail {
        let tracking = Tracking { seen: 0.0, unseen: 1.0, with_data: self.with_data };
        let smooth = self.stops.is_empty()
            && self.each().all(|reading| match *reading {
                Reading::Hill(order) => 0.0 < order && order <= 4.0,
                Reading::Weights { .. } | Reading::Richness(_) => false,
                _ => true,
            });
        let horizon = self.reach();
        let mut detail =
            Detail { tracking, named: false, composed: false, sticks: 0, horizon, smooth };
        for reading in self.each() {
            let (seen, unseen) = match *reading {
                Reading::New(at_least) => (0.0, at_least),
                Reading::Richness(at_least) | Reading::Curve { at_least, .. } => {
                    (at_least, at_least)
                }
                Reading::Growth | Reading::Hill(0.0) => (1.0, 1.0),
                Reading::Hill(_) | Reading::Entropy => (f64::INFINITY, f64::INFINITY),
                Reading::Weights { sticks, composed } => {
                    detail.sticks = detail.sticks.max(sticks);
                    (detail.named, detail.composed) = (true, detail.composed || composed);
                    (f64::INFINITY, f64::INFINITY)
                }
                _ => (0.0, 0.0),
            };
            detail.tracking.seen = detail.tracking.seen.max(seen);
            detail.tracking.unseen = detail.tracking.unseen.max(unseen);
        }
        detail
    }

    /// Fills the columns that belong to a `census` at a stop, or at its `limit`.
    fn read(
        &self,
        census: &Census,
        limit: bool,
        origin: Option<Origin>,
        path: &mut Path,
        row: &mut [f64],
    ) {
        let view = View { census, limit };
        let last = self.horizon.map_or(limit, |horizon| !limit && horizon == census.added);
        for (reading, first, _) in &self.readings {
            let out = &mut row[*first..][..reading.width(self.seen)];
            match *reading {
                Reading::Curve { at_least, ref sizes } if !limit => {
                    let size = census.before + census.added;
                    if let Ok(index) = sizes.binary_search_by(|each| each.total_cmp(&size)) {
                        out[index] = view.richness(at_least, false);
                    }
                }
                _ if !last => {}
                Reading::New(at_least) => out[0] = view.richness(at_least, true),
                Reading::Richness(at_least) => out[0] = view.richness(at_least, false),
                Reading::Unseen => out[0] = view.unseen(),
                Reading::Hill(order) => out[0] = view.hill(order),
                Reading::Entropy => out[0] = view.entropy(),
                Reading::Effort(wanted) => out[0] = view.effort(wanted),
                Reading::Weights { .. } => view.weights(self.seen, out, &mut path.rng),
                Reading::Growth => out[0] = origin.map_or(f64::NAN, |origin| origin.growth(view)),
                Reading::Curve { .. } | Reading::Parameters | Reading::Trial => {}
            }
        }
    }

    /// Fills the columns that no census holds.
    fn finish(&self, origin: Option<Origin>, trial: [f64; 2], path: &mut Path, row: &mut [f64]) {
        for (reading, first, past) in &self.readings {
            let out = &mut row[*first..];
            match (reading, past, origin) {
                (_, Some(past), _) => past.draw(&mut out[..past.count()], &mut path.rng),
                (Reading::Trial, ..) => out[..2].copy_from_slice(&trial),
                (Reading::Parameters, _, Some(Origin { law: Some(law), source, .. })) => {
                    out[..2].copy_from_slice(
                        &law.parameters(self.seen.blocks().max(1.0) + source.unseen()),
                    );
                }
                _ => {}
            }
        }
    }

    fn read_walk(
        &self,
        (seats, walk): (&Seats, &[i64]),
        origin: Option<Origin>,
        path: &mut Path,
        row: &mut [f64],
    ) -> Result<()> {
        let (mut tally, mut done) = (Tally::default(), 0);
        for &stop in &self.stops {
            tally.add(seats, &walk[done..stop as usize], path.watch)?;
            done = stop as usize;
            self.read(&tally.census(seats, self.with_data), false, origin, path, row);
        }
        Ok(())
    }

    /// Fills `out` with the futures of an enriched urn, whose pairs are the seen species.
    pub fn answer_nested(
        &self,
        engine: &mut Engine,
        urn: &Enriched,
        out: &mut [f64],
    ) -> Result<()> {
        let simple = self.blocks_suffice();
        let each = 200.0 * (self.seen.blocks() + self.reach().sqrt());
        let cost = self.cost() + each * self.stops.len() as f64;
        engine.fill(Purpose::Jump, cost, (out, self.width), |path, row| {
            let (mut future, mut done) = (urn.future(!simple, &mut path.rng), 0.0);
            for &stop in &self.stops {
                future.grow(stop - done, &mut path.rng, path.watch)?;
                done = stop;
                if simple {
                    self.read_count(stop, future.species() - self.seen.blocks(), path, row);
                } else {
                    self.read(&future.census(self.with_data), false, None, path, row);
                }
            }
            self.finish(None, [0.0; 2], path, row);
            Ok(())
        })
    }

    /// Reads walks that were made elsewhere, whose species are numbered as in [`super::simulate`].
    pub fn read_walks(&self, engine: &mut Engine, walks: &[i64], out: &mut [f64]) -> Result<()> {
        let (seats, steps) = (Seats::new(self.seen), self.reach() as usize);
        require!(walks.len() * self.width == out.len() * steps, "each path needs {steps} steps");
        engine.fill(
            Purpose::Jump,
            self.cost() + 20.0 * steps as f64,
            (out, self.width),
            |path, row| {
                self.read_walk((&seats, &walks[path.slot * steps..][..steps]), None, path, row)?;
                self.finish(None, [0.0; 2], path, row);
                Ok(())
            },
        )
    }

    /// Fills a row of `out` for each path that is `pending`, taking each step if `literal`.
    pub fn answer(
        &self,
        engine: &mut Engine,
        model: &Model,
        literal: bool,
        pending: Option<&[bool]>,
        out: &mut [f64],
    ) -> Result<()> {
        let (drafter, walks) = (Drafter::new(model, self.detail()), Walks::new(model));
        let (seats, reach, simple) = (Seats::new(self.seen), self.reach(), self.blocks_suffice());
        let tried = self.each().any(|reading| matches!(reading, Reading::Trial));
        let steps = if literal {
            reach
        } else if simple {
            0.0
        } else {
            30.0 * reach.sqrt()
        };
        let quick = simple && (model.has_urn() || (model.free.is_some() && !literal));
        let cost = self.cost() + 10.0 * steps + if quick { 0.0 } else { drafter.cost() };
        let only_counts = self.each().all(|reading| !matches!(reading, Reading::Parameters));
        let at_once = simple && only_counts && !literal && self.stops.len() == 1;
        let forecast = if at_once { model.forecast(reach) } else { None };
        let purpose = if literal { Purpose::Walk } else { Purpose::Jump };
        engine.fill(purpose, cost, (out, self.width), |path, row| {
            if pending.is_some_and(|pending| !pending[path.slot]) {
                return Ok(());
            }
            path.watch.check()?;
            let (source, law) = model.source(&mut path.rng);
            let mut origin = Origin { law, source, log_mass: f64::NAN };
            // A finite community's urn cannot leap.
            let finite = source.unseen().is_finite();
            let counted = simple && (literal || !finite || reach <= FEW_STEPS);
            let mut urn = Urn::new(source, &model.start).filter(|_| counted);
            let mut log_total = f64::NAN;
            if let Some(urn) = &mut urn {
                let advance = if literal || finite { Urn::step_to } else { Urn::leap_to };
                for &stop in &self.stops {
                    advance(urn, self.seen.items() + stop, &mut path.rng, path.watch)?;
                    self.read_count(stop, urn.blocks - self.seen.blocks(), path, row);
                }
            } else if literal {
                require!(reach <= MOST_WALKED, "a walk that lists its species takes at most {MOST_WALKED:e} steps; use method='auto'");
                let mut walk = vec![0; reach as usize];
                urn = walks.fill(source, path, &mut walk)?;
                self.read_walk((&seats, &walk), Some(origin), path, row)?;
            } else if let (Source::Lognormal { .. }, Some(forecast)) = (source, &forecast) {
                self.read_count(reach, forecast.draw(&mut path.rng), path, row);
            } else if let Some(free) = model.free.as_ref().filter(|_| simple) {
                self.read_discoveries(&free.draw(&mut path.rng), model.data.sizes(), path, row);
            } else if !(simple && self.stops.is_empty()) {
                let mut census;
                (census, origin.log_mass) = drafter.draw(source, &mut path.rng, path.watch)?;
                log_total = origin.log_total_mass(census.total_rate());
                self.read(&census, true, Some(origin), path, row);
                for &stop in &self.stops {
                    census.draw_to(stop, &mut path.rng, path.watch)?;
                    self.read(&census, false, Some(origin), path, row);
                }
            }
            if let Some(urn) = urn.filter(|_| tried) {
                log_total = urn.log_total_mass(&mut path.rng);
            }
            self.finish(Some(origin), [log_total, random::exponential(&mut path.rng)], path, row);
            Ok(())
        })
    }

    /// Reads the new species under a `curve`, which are nearly binomial from each stop to the next.
    fn read_discoveries(
        &self,
        curve: &Curve,
        seen: &[(f64, f64)],
        path: &mut Path,
        row: &mut [f64],
    ) {
        let seen = gamma_with(total_rate(seen, |size| curve.rate(size)), &mut path.rng);
        let (mut done, mut expected, mut new) = (0.0, 0.0, 0.0);
        for &stop in &self.stops {
            let later = curve.discoveries(stop / (seen + curve.unseen_rate()));
            if later > expected {
                new += random::binomial(
                    stop - done,
                    (later - expected) / (stop - done),
                    &mut path.rng,
                );
            }
            (done, expected) = (stop, later);
            self.read_count(stop, new, path, row);
        }
    }

    /// Reads a future of which only the `new` species in `stop` items are known.
    fn read_count(&self, stop: f64, new: f64, path: &mut Path, row: &mut [f64]) {
        let tracking = Tracking { with_data: self.with_data, ..Tracking::ALL };
        let heaps =
            [self.seen.blocks(), new.min(stop)].map(|species| Heap { species, ..Heap::default() });
        let census = Census { heaps, added: stop, ..Census::new(tracking, self.seen.items()) };
        self.read(&census, false, None, path, row);
    }
}

impl Origin {
    fn discount(&self) -> f64 {
        self.law.and_then(|law| law.discount()).unwrap_or(f64::NAN)
    }

    /// ln T, for a community whose rates add up to `total`.
    fn log_total_mass(&self, total: f64) -> f64 {
        total.ln() - (self.log_mass - self.discount().ln()) / self.discount()
    }

    fn growth(&self, view: View) -> f64 {
        let (discount, total) = (self.discount(), view.total());
        match (view.limit, discount > 0.0) {
            (true, true) => (self.log_mass - discount * total.ln()).exp() / discount,
            (true, false) => self.log_mass.exp(),
            (false, true) => view.richness(1.0, false) / total.powf(discount),
            (false, false) => view.richness(1.0, false) / total.ln(),
        }
    }
}
