use std::collections::BTreeMap;

use super::*;
use crate::engine::geweke::assert_invariant;
use crate::numerics::vector;

const CUSTOMERS: [usize; 3] = [25, 1, 9];

fn seat(rule: &PitmanYor, sizes: &mut Vec<u32>, rng: &mut Stream) -> usize {
    let joins = sizes.iter().map(|&size| rule.join(f64::from(size)));
    let mut cumulative: Vec<_> = joins.chain([rule.open(sizes.len() as f64)]).collect();
    vector::accumulate(&mut cumulative);
    let block = random::locate(&cumulative, random::uniform(rng) * cumulative[sizes.len()]);
    sizes.resize(sizes.len().max(block + 1), 0);
    sizes[block] += 1;
    block
}

/// The starts, the species and the counts of the cells, and their seating, by the literal urns.
fn joint(levels: [Level; 2], rng: &mut Stream) -> ([Vec<u32>; 3], Seating) {
    let mut seating = Franchise::new(&[0], &[], &[], levels).unwrap().start(rng);
    let ([mut starts, mut species, mut counts], mut servings) = ([vec![0], vec![], vec![]], vec![]);
    for customers in CUSTOMERS {
        let (mut tables, mut cells) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        (0..customers).for_each(|_| _ = seat(&seating.group, &mut tables, rng));
        for size in tables {
            cells.entry(seat(&seating.oracle, &mut servings, rng)).or_default().push(size);
        }
        for (dish, sizes) in cells {
            species.push(dish as u32);
            counts.push(sizes.iter().sum());
            seating.tables.push(sizes.len() as u32);
            seating.sizes.extend(sizes);
        }
        starts.push(counts.len() as u32);
    }
    ([starts, species, counts], seating)
}

/// The data fix the latent tables' dishes, so they stay while the seating moves.
#[test]
fn a_sweep_keeps_the_joint_law() {
    let oracle = (Some(0.0), Some(0.5));
    for levels in
        [[(None, None); 2], [(Some(0.0), None), (None, None)], [(Some(0.6), Some(2.0)), oracle]]
    {
        let step = |(cells, seating): &mut ([Vec<u32>; 3], Seating), path: &mut Path| {
            let franchise = Franchise::new(&cells[0], &cells[1], &cells[2], levels).unwrap();
            franchise.sweep(seating, path).unwrap();
        };
        let read = |(cells, seating): &([Vec<u32>; 3], Seating)| {
            let (group, oracle) = (seating.group, seating.oracle);
            let tables = f64::from(seating.tables.iter().sum::<u32>());
            let kept = seating.sizes.iter().filter(|_| group.discount > 0.0);
            let squares = f64::from(kept.map(|size| size * size).sum::<u32>());
            let per_cell = tables / cells[2].len() as f64;
            [
                group.discount,
                group.concentration,
                oracle.discount,
                oracle.concentration,
                tables,
                per_cell,
                squares,
            ]
        };
        assert_invariant((4000, 6), |path| joint(levels, &mut path.rng), step, read);
    }
}
