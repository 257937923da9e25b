//! Small subgraphs, in a graph and in a graphon. In a directed graph their arrows run one way.

use super::Adjacency;
use crate::Result;
use crate::engine::{Engine, Purpose};
use crate::numerics::vector::dot;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Motif {
    Edge,
    Wedge,
    Triangle,
    FourCycle,
}

/// A graphon that is constant on cells.
pub struct StepGraphon<'a> {
    rows: &'a [f64],
    columns: &'a [f64],
    /// The chances of each row, times the columns' shares.
    leaving: Vec<f64>,
    /// The chances of the step from every column to each row.
    arriving: Vec<f64>,
}

impl<'a> StepGraphon<'a> {
    /// `rows` are the cells' shares. Only a bipartite graphon has `columns` of its own.
    pub fn new(chances: &[f64], rows: &'a [f64], columns: Option<&'a [f64]>) -> Self {
        let size = rows.len();
        let arriving = match columns {
            Some(_) => chances.to_vec(),
            None => {
                (0..size * size).map(|cell| chances[cell % size * size + cell / size]).collect()
            }
        };
        let columns = columns.unwrap_or(rows);
        let leaving = chances.iter().zip(columns.iter().cycle()).map(|(a, b)| a * b).collect();
        Self { rows, columns, leaving, arriving }
    }

    pub fn density(&self, motif: Motif) -> f64 {
        (0..self.rows.len()).map(|row| self.density_from(row, motif)).sum()
    }

    /// The part of the density whose first node, or a wedge's middle, is in `row`.
    pub fn density_from(&self, row: usize, motif: Motif) -> f64 {
        let width = self.columns.len();
        let leaving = |row: usize| &self.leaving[row * width..][..width];
        let arriving = |row: usize| &self.arriving[row * width..][..width];
        let two_steps = |from, to| dot(leaving(from), arriving(to));
        let over_rows = |term: &dyn Fn(usize) -> f64| -> f64 {
            self.rows.iter().enumerate().map(|(other, share)| share * term(other)).sum()
        };
        let degree: f64 = leaving(row).iter().sum();
        self.rows[row]
            * match motif {
                Motif::Edge => degree,
                Motif::Wedge => degree * dot(arriving(row), self.columns),
                Motif::Triangle => over_rows(&|other| two_steps(row, other) * arriving(row)[other]),
                Motif::FourCycle => {
                    over_rows(&|other| two_steps(row, other) * two_steps(other, row))
                }
            }
    }
}

/// The closed walks through three and through four distinct nodes.
///
/// Lists ascend and hold no loops. A directed graph also has lists of the edges that arrive and of
/// those that go both ways. Each cycle is met at its last node, so numbering the nodes by degree
/// bounds the time by O(edges^1.5).
pub fn count_cycles(
    engine: &mut Engine,
    leaving: Adjacency,
    directed: Option<(Adjacency, Adjacency)>,
) -> Result<[f64; 2]> {
    fn before<'a>(lists: Adjacency<'a>, node: usize, last: usize) -> &'a [i32] {
        &lists.of(node)[..lists.of(node).partition_point(|&other| (other as usize) < last)]
    }
    fn ends(lists: Adjacency<'_>, last: usize) -> impl Iterator<Item = &[i32]> {
        before(lists, last, last).iter().map(move |&middle| before(lists, middle as usize, last))
    }
    let (nodes, entries) = (leaving.nodes(), leaving.neighbours.len());
    let parts = (entries / 4096).clamp(1, 32);
    let cost = (entries / parts) as f64 * (20.0 + (entries as f64).sqrt());
    let (arriving, mutual) = directed.unwrap_or((leaving, leaving));
    let totals = engine.map(Purpose::Jump, cost, parts, |path| {
        let (mut paths, mut reached) = (vec![0_u32; nodes], Vec::new());
        let [mut threes, mut fours] = [0.0; 2];
        for last in (path.slot..nodes).step_by(parts) {
            path.watch.check()?;
            for &end in ends(leaving, last).flatten() {
                if paths[end as usize] == 0 {
                    reached.push(end as usize);
                }
                paths[end as usize] += 1;
            }
            let closed =
                |ends: &[i32]| ends.iter().map(|&end| u64::from(paths[end as usize])).sum();
            let triangles: u64 = closed(before(arriving, last, last));
            let returns: u64 = match directed {
                Some(_) => ends(arriving, last).map(closed).sum(),
                None => reached.iter().map(|&end| u64::from(paths[end]).pow(2)).sum(),
            };
            let retraced: usize = ends(mutual, last).map(<[i32]>::len).sum();
            threes += triangles as f64;
            fours += (returns - retraced as u64) as f64;
            reached.drain(..).for_each(|end| paths[end] = 0);
        }
        Ok([3.0 * threes, 4.0 * fours])
    })?;
    Ok([0, 1].map(|length| totals.iter().map(|part| part[length]).sum()))
}
