//! Cdfs and quantiles of one column, found by descending the weights' tree.

use std::borrow::Cow;
use std::sync::OnceLock;

use super::bins::Bins;
use super::pyramid::{Node, Pyramid};
use super::{Cascade, Fresh, Known, Population, Table};
use crate::numerics::dirichlet::Run;
use crate::numerics::vector;

/// Children that a search steps over at once.
const STRIDE: usize = 16;

/// One column of the known atoms.
pub struct Column<'a> {
    known: &'a Known<'a>,
    index: usize,
    order: Order<'a>,
}

enum Order<'a> {
    /// The rows ascend, so a search draws only the weights along its way.
    Ascending(Cow<'a, [f64]>),
    /// The row numbers stand for the values.
    Ranks,
    Shuffled {
        sorted: Vec<(f64, u32)>,
        coarse: Box<Bins>,
        finest: OnceLock<Bins>,
    },
}

impl<'a> Column<'a> {
    /// A column whose cdf will be read at `points`, and its quantiles at `levels`.
    pub fn new(known: &'a Known<'a>, index: usize, points: &[f64], levels: &[f64]) -> Self {
        let table = known.table;
        let values: Cow<[f64]> =
            if table.columns == 1 { table.values.into() } else { table.column(index).collect() };
        // Without an early exit, this check vectorises.
        if values.iter().zip(values.iter().skip(1)).fold(true, |sorted, (a, b)| sorted & (a <= b)) {
            return Self { known, index, order: Order::Ascending(values) };
        }
        let mut sorted: Vec<_> = values.iter().copied().zip(0u32..).collect();
        sorted.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let coarse = Box::new(Bins::around(known, &sorted, points, levels));
        Self { known, index, order: Order::Shuffled { sorted, coarse, finest: OnceLock::new() } }
    }

    /// The row numbers as a column. Only its quantiles can be read.
    pub fn of_ranks(known: &'a Known<'a>) -> Self {
        Self { known, index: 0, order: Order::Ranks }
    }

    pub fn index(&self) -> usize {
        self.index
    }

    /// Rough nanoseconds to read `points` of a cdf or quantile function.
    pub fn cost(&self, points: usize) -> f64 {
        let rows = self.known.table.rows() as f64;
        let shuffled = matches!(self.order, Order::Shuffled { .. });
        30.0 * points as f64 + if shuffled { rows } else { rows.min(500.0 * points as f64) }
    }

    fn values(&self) -> &[f64] {
        match &self.order {
            Order::Ascending(values) => values,
            Order::Ranks => &self.known.table.values[..self.known.table.rows()],
            Order::Shuffled { coarse, .. } => &coarse.values,
        }
    }

    /// Where [`Law::cdf`] finds `point`.
    pub fn rank(&self, point: f64) -> usize {
        self.values().partition_point(|&value| value <= point)
    }

    /// Lets `read` look at this column's distribution in each of up to [`GROUP`](super::bins::GROUP) populations.
    pub fn with_laws(&self, group: &[Population], mut read: impl FnMut(usize, &Law)) {
        let Order::Shuffled { coarse, .. } = &self.order else {
            return group.iter().enumerate().for_each(|(member, one)| read(member, &self.law(one)));
        };
        let cascades: Vec<_> = group.iter().map(|population| population.random.as_ref()).collect();
        coarse.weigh(&cascades, |member, weights| {
            read(member, &self.law(&group[member]).binned(coarse, weights));
        });
    }

    fn law<'p>(&'p self, population: &'p Population) -> Law<'p> {
        Law {
            column: self,
            population,
            values: self.values(),
            merged: &[],
            fixed: self.known.observed.as_ref(),
            random: population.random.as_ref(),
            fresh: Steps::new(&population.fresh, self.known.table.columns, self.index),
            total: self.known.total(population),
        }
    }

    /// The slow way to quantiles, for a future in which one falls in a merged bin.
    fn unmerged_quantiles(&self, population: &Population, levels: &[f64], out: &mut [f64]) {
        if let Order::Shuffled { sorted, finest, .. } = &self.order {
            let bins = finest.get_or_init(|| Bins::finest(self.known, sorted));
            bins.weigh(&[population.random.as_ref()], |_, weights| {
                self.law(population).binned(bins, weights).quantiles(levels, out);
            });
        }
    }
}

/// The cumulative weight of the fresh atoms along one column.
struct Steps<'a> {
    /// Where each weight starts and ends: the same place, unless it is spread over a cell.
    bounds: Cow<'a, [f64]>,
    spread: bool,
    cumulative: Vec<f64>,
}

impl<'a> Steps<'a> {
    fn new(fresh: &'a Fresh, columns: usize, index: usize) -> Self {
        let (bounds, mut cumulative) = match fresh.edges {
            Some(edges) => (edges.into(), fresh.weights.clone()),
            None => {
                let values = Table { values: &fresh.values, columns }.column(index);
                let mut pairs: Vec<_> = values.zip(fresh.weights.iter().copied()).collect();
                pairs.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
                let (values, weights): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
                (values.into(), weights)
            }
        };
        vector::accumulate(&mut cumulative);
        Self { bounds, spread: fresh.edges.is_some(), cumulative }
    }

    fn before(&self, atom: usize) -> f64 {
        atom.checked_sub(1).map_or(0.0, |last| self.cumulative[last])
    }

    fn up_to(&self, point: f64) -> f64 {
        let passed = self.bounds.partition_point(|&bound| bound <= point);
        if !self.spread || passed == 0 || passed == self.bounds.len() {
            return self.before(passed.min(self.cumulative.len()));
        }
        let (cell, low, high) = (passed - 1, self.bounds[passed - 1], self.bounds[passed]);
        self.before(cell)
            + (self.cumulative[cell] - self.before(cell)) * (point - low) / (high - low)
    }

    /// The first point with `mass` at or below it; infinite if there is not so much.
    fn reaching(&self, mass: f64) -> f64 {
        let atom = self.cumulative.partition_point(|&end| end < mass);
        if atom == self.cumulative.len() {
            return f64::INFINITY;
        }
        if !self.spread {
            return self.bounds[atom];
        }
        let inside = (mass - self.before(atom)) / (self.cumulative[atom] - self.before(atom));
        self.bounds[atom] + inside * (self.bounds[atom + 1] - self.bounds[atom])
    }

    fn last(&self) -> f64 {
        self.bounds.last().copied().unwrap_or(f64::NEG_INFINITY)
    }
}

/// The distribution of one column in one population.
pub struct Law<'a> {
    column: &'a Column<'a>,
    population: &'a Population<'a>,
    values: &'a [f64],
    /// Which of the values stand for several, if they are those of [`Bins`].
    merged: &'a [bool],
    fixed: Option<&'a Pyramid<'a>>,
    random: Option<&'a Cascade<'a>>,
    fresh: Steps<'a>,
    total: f64,
}

/// A node, with its random mass and all the known mass to its left.
#[derive(Clone, Copy)]
struct Place {
    node: Node,
    random: f64,
    before: f64,
}

/// The masses of one node's children.
struct Children<'a> {
    count: usize,
    fixed: Option<&'a [f64]>,
    random: &'a [f64],
    factor: f64,
}

impl Children<'_> {
    fn between(&self, from: usize, to: usize) -> f64 {
        self.factor * vector::sum(&self.random[from..to])
            + self.fixed.map_or(0.0, |fixed| vector::sum(&fixed[from..to]))
    }

    fn enter(&self, parent: Node, child: usize, before: f64) -> Place {
        Place { node: parent.child(child), random: self.factor * self.random[child], before }
    }
}

impl<'a> Law<'a> {
    fn binned(self, bins: &'a Bins, weights: &'a Pyramid<'a>) -> Self {
        let Bins { values, merged, .. } = bins;
        Self { values, merged, fixed: Some(weights), random: None, ..self }
    }

    fn tree(&self) -> Option<&Pyramid<'_>> {
        self.fixed.or(self.random.map(Cascade::shapes))
    }

    fn root(&self) -> Option<Place> {
        Some(Place {
            node: self.tree()?.root(),
            random: self.random.map_or(0.0, Cascade::total),
            before: 0.0,
        })
    }

    fn known_total(&self) -> f64 {
        self.fixed.map_or(0.0, Pyramid::total) + self.random.map_or(0.0, Cascade::total)
    }

    fn open<'r>(&'r self, place: Place, run: &'r mut Run) -> Children<'r> {
        Children {
            count: self.tree().map_or(0, |tree| tree.children(place.node).len()),
            fixed: self.fixed.map(|fixed| fixed.children(place.node)),
            factor: self.random.map_or(0.0, |cascade| cascade.split(place.node, place.random, run)),
            random: &run.0,
        }
    }

    /// The cdf at ascending `points`, given their [`Column::rank`]s.
    pub fn cdf(&self, points: &[f64], ranks: &[usize], out: &mut [f64]) {
        let inside = ranks.partition_point(|&rank| rank < self.values.len());
        out.fill(self.known_total());
        if let Some(root) = self.root().filter(|_| inside > 0) {
            self.mass_below(root, &ranks[..inside], &mut out[..inside]);
        }
        // Rounding must neither let the curve fall nor keep it from reaching one.
        let mut highest = 0.0f64;
        for (index, (mass, &point)) in out.iter_mut().zip(points).enumerate() {
            let complete = index >= inside && point >= self.fresh.last();
            let share = if complete { 1.0 } else { (*mass + self.fresh.up_to(point)) / self.total };
            highest = highest.max(share.min(1.0));
            *mass = highest;
        }
    }

    fn mass_below(&self, place: Place, ranks: &[usize], mut out: &mut [f64]) {
        let mut run = Run::default();
        let children = self.open(place, &mut run);
        let (first, bits) = (place.node.first_atom(), Node::span(place.node.level - 1).ilog2());
        let (mut passed, mut before) = (0, place.before);
        for group in ranks.chunk_by(|a, b| a >> bits == b >> bits) {
            let child = (group[0] - first) >> bits;
            before += children.between(passed, child);
            passed = child;
            let slots = out.split_off_mut(..group.len()).unwrap_or_default();
            if place.node.level == 1 {
                slots.fill(before);
            } else {
                self.mass_below(children.enter(place.node, child, before), group, slots);
            }
        }
    }

    /// The smallest values at which the cdf reaches the ascending `levels`.
    pub fn quantiles(&self, levels: &[f64], out: &mut [f64]) {
        // Lowered a little, so that 0.1 of 30 balls is reached by the third.
        let scale = self.total * (1.0 - 4.0 * f64::EPSILON);
        out.iter_mut().zip(levels).for_each(|(mass, level)| *mass = level * scale);
        let (mut inside, known) = (0, self.known_total());
        if let (Some(root), Some(&last)) = (self.root(), self.values.last()) {
            let reach = known + self.fresh.up_to(last);
            inside = out.partition_point(|&mass| mass <= reach);
            if !self.locate(root, &mut out[..inside]) {
                return self.column.unmerged_quantiles(self.population, levels, out);
            }
        }
        for mass in &mut out[inside..] {
            *mass = self.fresh.reaching(*mass - known).min(self.fresh.last());
        }
    }

    /// Replaces each of the ascending `masses` by the value at which it is reached, unless one
    /// is reached in a merged bin. Returns whether it could.
    fn locate(&self, place: Place, mut masses: &mut [f64]) -> bool {
        let mut run = Run::default();
        let children = self.open(place, &mut run);
        let fresh_through = |child: usize| {
            let end = place.node.child(child + 1).first_atom().min(self.values.len());
            if self.fresh.bounds.is_empty() { 0.0 } else { self.fresh.up_to(self.values[end - 1]) }
        };
        let (mut child, mut before) = (0, place.before);
        while let Some(&wanted) = masses.first() {
            for stride in [STRIDE, 1] {
                while child + stride < children.count {
                    let after = before + children.between(child, child + stride);
                    if after + fresh_through(child + stride - 1) >= wanted {
                        break;
                    }
                    (child, before) = (child + stride, after);
                }
            }
            let reach = before + children.between(child, child + 1) + fresh_through(child);
            let last = child + 1 == children.count;
            let count = masses.partition_point(|&mass| last || mass <= reach).max(1);
            let group = masses.split_off_mut(..count).unwrap_or_default();
            if place.node.level == 1 {
                let rank = place.node.child(child).index;
                if self.merged.get(rank) == Some(&true) {
                    return false;
                }
                let as_ranks = matches!(self.column.order, Order::Ranks);
                let atom = if as_ranks { rank as f64 } else { self.values[rank] };
                group
                    .iter_mut()
                    .for_each(|mass| *mass = atom.min(self.fresh.reaching(*mass - before)));
            } else if !self.locate(children.enter(place.node, child, before), group) {
                return false;
            }
        }
        true
    }
}
