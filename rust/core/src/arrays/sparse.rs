//! Graphs in time O(nodes + edges).
//!
//! Nodes are sorted into classes. Between two classes, geometric jumps land on each pair with the
//! classes' largest chance, and a pair that is landed on is kept with its share of that chance.

use std::ops::Range;

use rand::RngExt;

use super::jumps::{BATCH, Course, Jumps};
use super::{Edge, Frame, Nodes, Surface};
use crate::Result;
use crate::engine::{Engine, Path, Purpose};
use crate::error::require;
use crate::numerics::random;

const MOST_TILES: usize = 256;
const FEWEST_ROWS: usize = 64;
const LANDING_COST: f64 = 5.0;

/// The number of strips of rows that a graph is cut into. Each is one path of the engine.
pub fn tiles(rows: usize) -> usize {
    rows.div_ceil(FEWEST_ROWS).min(MOST_TILES)
}

/// How many edges a tile has, and how many it has room for.
pub type Filling = (usize, usize);

struct Class {
    /// Its index on the surface and its greatest length.
    mark: (usize, f64),
    span: Range<usize>,
}

/// One side's nodes, class after class.
struct Sorted {
    nodes: Vec<u32>,
    /// Their numbers in that order, unless a class settles the chance.
    numbers: Vec<f64>,
    classes: Vec<Class>,
}

impl Sorted {
    fn new(surface: &Surface, side: usize, numbers: &[f64], rank: usize) -> Self {
        let (of_node, longest) = surface.classify(side, numbers, rank);
        let mut next = vec![0; surface.classes(side)];
        of_node.iter().for_each(|&class| next[class as usize] += 1);
        let (mut classes, mut start) = (Vec::new(), 0);
        for (index, slot) in next.iter_mut().enumerate().filter(|(_, size)| **size > 0) {
            let mark = (index, longest.get(index).copied().unwrap_or(0.0));
            classes.push(Class { mark, span: start..start + *slot });
            (*slot, start) = (start, start + *slot);
        }
        let mut nodes = vec![0; of_node.len()];
        for (node, &class) in of_node.iter().enumerate() {
            nodes[next[class as usize]] = node as u32;
            next[class as usize] += 1;
        }
        let numbers = match surface {
            Surface::Steps { .. } => Vec::new(),
            _ if rank == 1 => nodes.iter().map(|&node| numbers[node as usize]).collect(),
            _ => (nodes.iter().flat_map(|&node| &numbers[node as usize * rank..][..rank]).copied())
                .collect(),
        };
        Self { nodes, numbers, classes }
    }
}

/// Sorted positions on both sides, and the largest chance between them.
struct Rectangle {
    rows: Range<usize>,
    columns: Range<usize>,
    bound: f64,
}

/// The engine's next tiles, of one graph or several, ready to draw.
pub struct Plan<'a> {
    surface: Surface<'a>,
    frame: Frame,
    rank: usize,
    /// Whether one order serves both sides of a symmetric graph, so that half the pairs suffice.
    folded: bool,
    first_tile: usize,
    /// The rows of each graph, and its columns if those differ.
    graphs: Vec<(Sorted, Option<Sorted>)>,
    room: Vec<usize>,
}

impl<'a> Plan<'a> {
    pub fn new(
        engine: &mut Engine,
        surface: Surface<'a>,
        nodes: Nodes,
        frame: Frame,
        count: usize,
    ) -> Result<Self> {
        let (first_tile, each) = (engine.first_path as usize, tiles(frame.rows));
        let graphs = first_tile / each..(first_tile + count).div_ceil(each);
        let folded = frame.symmetric
            && (std::ptr::eq(nodes.rows, nodes.columns) || nodes.rows == nodes.columns);
        let cost = 10.0 * (nodes.rank * (frame.rows + frame.columns)) as f64;
        let graphs = engine.map(Purpose::Jump, cost, graphs.len(), |path| {
            let nodes = nodes.of(graphs.start + path.slot, &frame);
            let rows = Sorted::new(&surface, 0, nodes.rows, nodes.rank);
            path.watch.check()?;
            let columns = || Sorted::new(&surface, 1, nodes.columns, nodes.rank);
            Ok((rows, (!folded).then(columns)))
        })?;
        let mut plan =
            Self { surface, frame, rank: nodes.rank, folded, first_tile, graphs, room: vec![] };
        plan.room = engine.map(Purpose::Jump, plan.visiting_cost(), count, |path| {
            let (mut pairs, mut mean) = (0.0, 0.0);
            for Rectangle { rows, columns, bound } in plan.rectangles(path.slot) {
                let size = rows.len() as f64 * columns.len() as f64;
                (pairs, mean) = (pairs + size, mean + size * bound);
            }
            // By Bernstein's inequality, the landings exceed this less than once in 10²⁰ times.
            Ok((mean + 10.0 * f64::sqrt(mean) + 32.0).min(pairs) as usize)
        })?;
        Ok(plan)
    }

    /// The number of edges that `draw` needs room for.
    pub fn room(&self) -> usize {
        self.room.iter().sum()
    }

    /// Writes each tile's edges at the start of its part of `out`.
    pub fn draw(&self, engine: &mut Engine, out: &mut [Edge]) -> Result<Vec<Filling>> {
        let cost = LANDING_COST * (self.room() / self.room.len()) as f64 + self.visiting_cost();
        let mut rest = &mut *out;
        let piece = |&room| (rest.split_off_mut(..room).expect("`out` has the room"), 0);
        let mut pieces: Vec<_> = self.room.iter().map(piece).collect();
        engine.fill(Purpose::Jump, cost, (&mut pieces, 1), |path, piece| {
            let (out, count) = &mut piece[0];
            let mut jumps = Jumps::new(&mut path.rng);
            for rectangle in self.rectangles(path.slot) {
                *count += self.cross(rectangle, path, &mut jumps, &mut out[*count..])?;
            }
            Ok(())
        })?;
        Ok(pieces.into_iter().map(|(room, count)| (count, room.len())).collect())
    }

    fn sides(&self, slot: usize) -> (&Sorted, &Sorted) {
        let each = tiles(self.frame.rows);
        let (rows, columns) = &self.graphs[(self.first_tile % each + slot) / each];
        (rows, columns.as_ref().unwrap_or(rows))
    }

    fn visiting_cost(&self) -> f64 {
        let (rows, columns) = self.sides(0);
        let spanned = 1 + rows.classes.len() / tiles(self.frame.rows);
        20.0 * (spanned * columns.classes.len()) as f64
    }

    fn rectangles(&self, slot: usize) -> impl Iterator<Item = Rectangle> {
        let ((rows, columns), each) = (self.sides(slot), tiles(self.frame.rows));
        let tile = (self.first_tile + slot) % each;
        let [top, bottom] = [tile, tile + 1].map(|tile| tile * self.frame.rows / each);
        let spanned = rows.classes.iter().filter(move |class| class.span.end > top);
        spanned.take_while(move |class| class.span.start < bottom).flat_map(move |row| {
            let rows = row.span.start.max(top)..row.span.end.min(bottom);
            let left = if self.folded { rows.start } else { 0 };
            let reached = columns.classes.iter().filter(move |column| column.span.end > left);
            reached.map(move |column| Rectangle {
                rows: rows.clone(),
                columns: column.span.start.max(left)..column.span.end,
                bound: self.surface.bound(row.mark, column.mark),
            })
        })
    }

    /// Draws a rectangle's edges into `out`, and returns their number.
    fn cross(
        &self,
        Rectangle { rows, columns, bound }: Rectangle,
        path: &mut Path,
        jumps: &mut Jumps,
        out: &mut [Edge],
    ) -> Result<usize> {
        if bound <= 0.0 {
            return Ok(0);
        }
        let (down, across) = self.sides(path.slot);
        let (Frame { symmetric, diagonal, .. }, folded) = (self.frame, self.folded);
        let is_pair = |i: u32, j: u32, row: u32, column: u32| {
            let upper = if folded { i <= j } else { row <= column };
            (diagonal | (row != column)) & (upper | !symmetric)
        };
        let all_pairs = if folded { rows.end <= columns.start } else { diagonal && !symmetric };
        let mut course =
            Course::new([rows.start, columns.start], [rows.len(), columns.len()], bound);
        let (row_nodes, column_nodes, mut count) = (&down.nodes[..], &across.nodes[..], 0);
        let ends = |i: u32, j: u32| (row_nodes[i as usize], column_nodes[j as usize]);
        let edge = |(row, column): (u32, u32)| match symmetric {
            true => [i64::from(row.min(column)), i64::from(row.max(column))],
            false => [i64::from(row), i64::from(column)],
        };
        while !course.finished() {
            path.watch.check()?;
            let mut landings = jumps.land(&mut course);
            require!(count + landings <= out.len(), "the graph outgrew its room; draw it again");
            // Short loops without branches let their reads from memory overlap.
            if !all_pairs {
                landings = jumps.retain(landings, |_, i, j| {
                    let (row, column) = ends(i, j);
                    is_pair(i, j, row, column)
                });
            }
            if !matches!(self.surface, Surface::Steps { .. }) {
                let mut chances = [0.0; BATCH];
                for (chance, (i, j)) in chances.iter_mut().zip(jumps.landed(landings)) {
                    let (i, j) = (i as usize, j as usize);
                    *chance = match self.rank {
                        1 => self.surface.chance(&[down.numbers[i]], &[across.numbers[j]]),
                        rank => self.surface.chance(
                            &down.numbers[i * rank..][..rank],
                            &across.numbers[j * rank..][..rank],
                        ),
                    };
                }
                for (&chance, (i, j)) in chances.iter().zip(jumps.landed(landings)) {
                    if !(0.0..=bound).contains(&chance) {
                        self.surface.check(chance, ends(i, j).0 as usize, ends(i, j).1 as usize)?;
                    }
                }
                let rng = &mut path.rng;
                landings = jumps
                    .retain(landings, |index, _, _| rng.random::<f64>() * bound < chances[index]);
            }
            for (slot, (i, j)) in out[count..].iter_mut().zip(jumps.landed(landings)) {
                *slot = edge(ends(i, j));
            }
            count += landings;
        }
        Ok(count)
    }
}

/// Gathers the tiles' edges at the start. Unless they must stay `in_order`, the last ones fill the
/// gaps, which moves far fewer.
pub fn pack(edges: &mut [Edge], tiles: &[Filling], in_order: bool) {
    let spans = tiles.iter().scan(0, |end, &(count, room)| {
        let start = std::mem::replace(end, *end + room);
        Some((start..start + count, start + count..*end))
    });
    if in_order {
        let mut packed = 0;
        for (used, _) in spans {
            edges.copy_within(used.clone(), packed);
            packed += used.len();
        }
    } else {
        let total: usize = tiles.iter().map(|(count, _)| count).sum();
        let beyond = spans.clone().flat_map(|(used, _)| used.start.max(total)..used.end);
        spans.flat_map(|(_, gap)| gap).zip(beyond).for_each(|(to, from)| edges[to] = edges[from]);
    }
}

/// Keeps each of the `edges` with its chance, given how many each tile has.
///
/// Those kept move to the start, and the `counts` become theirs.
pub fn thin(engine: &Engine, edges: &mut [Edge], chances: &[f64], counts: &mut [usize]) {
    let (mut from, mut to) = (0, 0);
    for (tile, count) in (engine.first_path..).zip(counts) {
        let (mut rng, start) = (engine.seed.stream(Purpose::Walk, tile), to);
        for index in from..from + *count {
            edges[to] = edges[index];
            to += usize::from(random::uniform(&mut rng) < chances[index]);
        }
        (from, *count) = (from + *count, to - start);
    }
}
