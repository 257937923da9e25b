//! Reads a survival curve as it is drawn, so that no curve is stored.

use crate::numerics::vector::dot;

/// Three ascending lists. Their results lie side by side, in this order.
#[derive(Clone, Debug, Default)]
pub struct Readings {
    /// Times at which to read the share still alive.
    pub points: Vec<f64>,
    /// Times up to which to take the area under the curve.
    pub limits: Vec<f64>,
    /// Shares of deaths whose times are wanted. One that is never reached reads infinity.
    pub levels: Vec<f64>,
}

impl Readings {
    pub fn width(&self) -> usize {
        self.points.len() + self.limits.len() + self.levels.len()
    }
}

/// One curve's readings so far.
pub(super) struct Tracker<'a> {
    readings: &'a Readings,
    times: &'a [f64],
    /// The time from the cell before each, or from zero.
    gaps: &'a [f64],
    out: &'a mut [f64],
    /// How many points, limits and levels have been read.
    done: [usize; 3],
    /// How many cells have passed, the share that outlived them, and the area up to the last.
    passed: usize,
    pub alive: f64,
    area: f64,
}

impl<'a> Tracker<'a> {
    pub fn new(
        readings: &'a Readings,
        times: &'a [f64],
        gaps: &'a [f64],
        out: &'a mut [f64],
    ) -> Self {
        out.fill(f64::INFINITY);
        Self { readings, times, gaps, out, done: [0; 3], passed: 0, alive: 1.0, area: 0.0 }
    }

    pub fn finished(&self) -> bool {
        self.done.iter().sum::<usize>() == self.out.len()
    }

    /// Takes the share alive after each of the next cells. An empty `curve` ends the readings.
    pub fn pass(&mut self, curve: &[f64]) {
        let Readings { points, limits, levels } = self.readings;
        let times = &self.times[self.passed..][..curve.len()];
        let gaps = &self.gaps[self.passed..][..curve.len()];
        let end = times.last().copied();
        let due = |time: &&f64| end.is_none_or(|end| **time < end);
        let reached = |time: f64| times.partition_point(|&cell| cell <= time);
        let (before, earlier) = (self.alive, self.area);
        let alive = |cells: usize| cells.checked_sub(1).map_or(before, |last| curve[last]);
        let area = |cells: usize| match cells {
            0 => earlier,
            _ => earlier + before * gaps[0] + dot(&curve[..cells - 1], &gaps[1..cells]),
        };
        while let Some(&time) = points.get(self.done[0]).filter(due) {
            self.out[self.done[0]] = alive(reached(time));
            self.done[0] += 1;
        }
        while let Some(&limit) = limits.get(self.done[1]).filter(due) {
            let cells = reached(limit);
            let last = (self.passed + cells).checked_sub(1).map_or(0.0, |last| self.times[last]);
            self.out[points.len() + self.done[1]] = area(cells) + alive(cells) * (limit - last);
            self.done[1] += 1;
        }
        while let Some(level) = levels.get(self.done[2]) {
            // The slack lets 3 deaths in 30 reach the level 0.1.
            let cell = curve.partition_point(|&alive| 1.0 - alive < level * (1.0 - 1e-12));
            let Some(&time) = times.get(cell) else { break };
            self.out[points.len() + limits.len() + self.done[2]] = time;
            self.done[2] += 1;
        }
        if self.done[1] < limits.len() {
            self.area = area(curve.len());
        }
        (self.passed, self.alive) = (self.passed + curve.len(), alive(curve.len()));
    }
}
