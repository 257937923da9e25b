//! Graphs in time O(nodes + edges).
//!
//! Nodes are sorted into classes. Between two classes, geometric jumps land on each pair with the
//! classes' largest chance, and a pair that is landed on is kept with its share of that chance.

use std::hint::select_unpredictable;
use std::ops::Range;

use rand::RngExt;
use rand_distr::Exp1;

use super::{Edge, Frame, Nodes, Surface};
use crate::Result;
use crate::engine::{Engine, Path, Purpose, Stream};
use crate::error::require;
use crate::numerics::random;

const MOST_TILES: usize = 256;
const FEWEST_ROWS: usize = 64;
const LANDING_COST: f64 = 5.0;
const BATCH: usize = 256;

/// The number of strips of rows that a graph is cut into. Each is one path of the engine.
pub fn tiles(rows: usize) -> usize {
    rows.div_ceil(FEWEST_ROWS).min(MOST_TILES)
}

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

    /// Writes the edges at the start of `out`, tile after tile, and returns how many each has.
    pub fn draw(&self, engine: &mut Engine, out: &mut [Edge]) -> Result<Vec<usize>> {
        let cost = LANDING_COST * (self.room() / self.room.len()) as f64 + self.visiting_cost();
        let mut rest = &mut *out;
        let piece = |&room| (rest.split_off_mut(..room).expect("`out` has the room"), 0);
        let mut pieces: Vec<_> = self.room.iter().map(piece).collect();
        engine.fill(Purpose::Jump, cost, (&mut pieces, 1), |path, piece| {
            let (out, count) = &mut piece[0];
            let cells = &mut [0; BATCH];
            for rectangle in self.rectangles(path.slot) {
                let out = &mut out[*count..];
                *count += match self.surface {
                    Surface::Steps { .. } => self.jump::<false>(rectangle, path, cells, out),
                    _ => self.jump::<true>(rectangle, path, cells, out),
                }?;
            }
            Ok(())
        })?;
        let counts: Vec<_> = pieces.into_iter().map(|(_, count)| count).collect();
        let (mut from, mut to) = (0, 0);
        for (count, room) in counts.iter().zip(&self.room) {
            out.copy_within(from..from + count, to);
            (from, to) = (from + room, to + count);
        }
        Ok(counts)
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
    fn jump<const THINNED: bool>(
        &self,
        Rectangle { rows, columns, bound }: Rectangle,
        path: &mut Path,
        cells: &mut [i64; BATCH],
        out: &mut [Edge],
    ) -> Result<usize> {
        if bound <= 0.0 {
            return Ok(0);
        }
        let (down, across) = self.sides(path.slot);
        let (Frame { symmetric, diagonal, .. }, folded) = (self.frame, self.folded);
        let (top, left, width) = (rows.start, columns.start, columns.len());
        let (mut jumps, mut count) = (Jumps::new(rows.len() * width, bound), 0);
        let per_row = (width as f64).recip();
        loop {
            let landings = jumps.land(cells, &mut path.rng);
            require!(count + landings <= out.len(), "the graph outgrew its room; draw it again");
            for &cell in &cells[..landings] {
                // Exact, since a tile has at most 2²⁰ rows of 2²⁸ columns.
                let above = ((cell as f64 + 0.5) * per_row) as u32 as usize;
                let (i, j) = (top + above, left + cell as usize - above * width);
                let (row, column) = (i64::from(down.nodes[i]), i64::from(across.nodes[j]));
                let upper = if folded { i <= j } else { row <= column };
                let mut kept = (diagonal | (row != column)) & (upper | !symmetric);
                if THINNED && kept {
                    let chance = match self.rank {
                        1 => self.surface.chance(&[down.numbers[i]], &[across.numbers[j]]),
                        rank => self.surface.chance(
                            &down.numbers[i * rank..][..rank],
                            &across.numbers[j * rank..][..rank],
                        ),
                    };
                    self.surface.check(chance, row as usize, column as usize)?;
                    kept = path.rng.random::<f64>() * bound < chance;
                }
                let swap = select_unpredictable(symmetric & (row > column), column - row, 0);
                out[count] = [row + swap, column - swap];
                count += usize::from(kept);
            }
            if landings < BATCH {
                return Ok(count);
            }
            path.watch.check()?;
        }
    }
}

/// Lands on each of `size` cells with one chance, by geometric jumps in double precision.
struct Jumps {
    next: i64,
    size: i64,
    mean_gap: f64,
}

impl Jumps {
    fn new(size: usize, chance: f64) -> Self {
        Self { next: 0, size: size as i64, mean_gap: (-1.0 / (-chance).ln_1p()).min(1e300) }
    }

    /// Fills `cells` until they or the jumps run out, and returns how many it filled.
    #[inline(never)]
    fn land(&mut self, cells: &mut [i64; BATCH], stream: &mut Stream) -> usize {
        // Copies that the compiler can keep in registers.
        let (mut rng, mut next, mut count) = (stream.clone(), self.next, 0);
        while count < BATCH {
            let gap = (rng.sample::<f64, _>(Exp1) * self.mean_gap) as i64;
            if gap >= self.size - next {
                break;
            }
            (cells[count], next, count) = (next + gap, next + gap + 1, count + 1);
        }
        (*stream, self.next) = (rng, next);
        count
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
