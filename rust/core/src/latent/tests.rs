//! Geweke's test of each sampler. The models are drawn here by their literal urn schemes.

use super::components::{Base, Law, Wishart};
use super::features::{self, Design};
use super::hmm::{self, Urns};
use super::partition::Partition;
use super::triangle::add_scaled;
use super::{Features, Hmm, Mixture, mixture};
use crate::engine::geweke::assert_invariant;
use crate::engine::{Chain, Path, Stream};
use crate::numerics::random;
use crate::numerics::random::{beta, exponential, gamma, normal, poisson, uniform};
use crate::population::Table;
use crate::species::PitmanYor;

const EFFORT: (usize, usize) = (4000, 5);

fn bases() -> [Base; 4] {
    let normal = |columns| Base::Normal(Wishart::new(vec![0.0; columns]));
    [normal(1), normal(3), Base::Poisson { mean: 6.0 }, Base::categorical(3)]
}

fn with_prior(mut base: Base, rng: &mut Stream) -> Base {
    if let Base::Normal(prior) = &mut base {
        prior.learned.fill_with(|| gamma(0.5, rng));
        prior.learned[0] /= 2.0;
    }
    base
}

/// A draw from the density 1/(1 + x)².
fn heavy(rng: &mut Stream) -> f64 {
    exponential(rng) / exponential(rng)
}

fn emit(labels: &[u32], base: &Base, rng: &mut Stream) -> Vec<f64> {
    let laws: Vec<Law> =
        (0..=*labels.iter().max().unwrap()).map(|_| base.draw(&base.empty(), rng)).collect();
    let mut data = vec![0.0; labels.len() * base.columns()];
    for (row, &label) in data.chunks_mut(base.columns()).zip(labels) {
        laws[label as usize].sample(rng, row);
    }
    data
}

/// Numbers that tie the labels to the data that they were drawn from.
fn tied(partition: &Partition, base: &Base, data: &[f64]) -> [f64; 6] {
    let (labels, width) = (&partition.labels, base.columns());
    let gap = (data[width - 1] - data[2 * width - 1]).abs();
    let learned = |index: usize| base.learned().get(index).copied().unwrap_or(0.0);
    [
        partition.clusters() as f64,
        partition.tallies[labels[labels.len() - 1] as usize].count(),
        if labels[0] == labels[1] { gap } else { -1.0 - gap },
        learned(0),
        learned(1),
        partition.tallies.iter().map(|tally| base.log_evidence(tally)).sum::<f64>() as f32 as f64,
    ]
}

/// Each step draws the data before it sweeps, so that what is read is the sampler's own work.
#[test]
fn the_mixture_keeps_its_joint_law() {
    // Forty rows span two tiles.
    for (base, rows) in bases().into_iter().zip([40, 5, 6]) {
        let joint = |path: &mut Path| {
            let rng = &mut path.rng;
            let (base, discount) = (with_prior(base.clone(), rng), uniform(rng));
            let concentration = exponential(rng) / mixture::CONCENTRATION_RATE - discount;
            let seating = PitmanYor { discount, concentration };
            let (mut labels, mut weights) = (vec![0], vec![1.0 - discount]);
            for seated in 1..rows {
                let open = seating.concentration + discount * weights.len() as f64;
                let position = uniform(rng) * (seating.concentration + f64::from(seated));
                let label = random::pick(&[&weights[..], &[open]].concat(), position);
                weights.resize(weights.len().max(label + 1), -discount);
                weights[label] += 1.0;
                labels.push(label as u32);
            }
            let data = emit(&labels, &base, rng);
            let partition =
                Partition::new(labels, &base, Table::new(&data, base.columns()).unwrap());
            (mixture::State { partition: partition.unwrap(), base, seating, fit: 0.0 }, data)
        };
        let step = |(state, data): &mut (mixture::State, Vec<f64>), path: &mut Path| {
            *data = emit(&state.partition.labels, &state.base, &mut path.rng);
            let table = Table::new(data, base.columns()).unwrap();
            state.partition.recount(&base, table);
            Mixture::new(table, &base, [None; 2]).unwrap().sweep(state, path).unwrap();
        };
        assert_invariant(EFFORT, joint, step, |(state, data)| {
            let [a, b, c, d, e, f] = tied(&state.partition, &state.base, data);
            [a, b, c, d, e, f, state.seating.concentration, state.seating.discount]
        });
    }
}

/// The hidden path of sequences that begin at 0 and at `second`, and the urns behind it.
fn hidden_path(
    rows: usize,
    second: usize,
    oracle: Option<f64>,
    rng: &mut Stream,
) -> (Vec<u32>, Urns) {
    let (concentration, stickiness) = (heavy(rng), heavy(rng));
    let oracle_concentration = oracle.unwrap_or_else(|| exponential(rng) / hmm::ORACLE_RATE);
    let mut urns =
        Urns { concentration, stickiness, oracle_concentration, weights: vec![], rest: 1.0 };
    let (mut labels, mut balls) = (Vec::<u32>::new(), vec![Vec::new(); rows]);
    for time in 0..rows {
        let from = labels.last().filter(|_| time != second).map(|&from| from as usize);
        let old = from.and_then(|from| {
            let added = balls[from].len() as f64;
            let position = uniform(rng) * (added + stickiness + concentration);
            let own = (position < added + stickiness).then_some(from);
            balls[from].get(position as usize).copied().or(own)
        });
        let next = old.unwrap_or_else(|| {
            random::pick(&[&urns.weights[..], &[urns.rest]].concat(), uniform(rng))
        });
        if next == urns.weights.len() {
            let (share, left) = beta(1.0, oracle_concentration, rng);
            urns.weights.push(urns.rest * share);
            urns.rest *= left;
        }
        from.into_iter().for_each(|from| balls[from].push(next));
        labels.push(next as u32);
    }
    (labels, urns)
}

#[test]
fn the_hidden_markov_model_keeps_its_joint_law() {
    // The oracle's own prior makes few states, so most cases fix a larger concentration.
    let cases = [(36, Some(1.5)), (6, Some(2.0)), (12, None), (9, Some(1.0))];
    for (base, (rows, oracle)) in bases().into_iter().zip(cases) {
        let (starts, given) = ([rows - 2], [None, None, oracle]);
        let with = |labels: Vec<u32>, base: Base, urns: Urns, rng: &mut Stream| {
            let data = emit(&labels, &base, rng);
            let model = Hmm::new(Table::new(&data, base.columns()).unwrap(), &starts, &base, given);
            (model.unwrap().state(labels, base.clone(), urns).unwrap(), data)
        };
        let joint = |path: &mut Path| {
            let (labels, urns) = hidden_path(rows, starts[0], oracle, &mut path.rng);
            with(labels, with_prior(base.clone(), &mut path.rng), urns, &mut path.rng)
        };
        let step = |pair: &mut (hmm::State, Vec<f64>), path: &mut Path| {
            let old = &pair.0;
            *pair = with(
                old.partition.labels.clone(),
                old.base.clone(),
                old.urns.clone(),
                &mut path.rng,
            );
            let table = Table::new(&pair.1, base.columns()).unwrap();
            Hmm::new(table, &starts, &base, given).unwrap().sweep(&mut pair.0, path).unwrap();
        };
        assert_invariant(EFFORT, joint, step, |(state, data)| {
            let (labels, [g, h, i]) = (&state.partition.labels, state.urns.settings());
            let [a, b, c, d, e, f] = tied(&state.partition, &state.base, data);
            let changes = labels.windows(2).filter(|pair| pair[0] != pair[1]).count() as f64;
            let first = state.urns.weights[labels[0] as usize].min(0.999);
            [a, b, c, d, e, f, g, h, i, changes, first]
        });
    }
}

#[test]
fn the_latent_features_keep_their_joint_law() {
    let (rows, width) = (6, 5);
    let with =
        |columns: Vec<Vec<bool>>, [concentration, noise, spread]: [f64; 3], rng: &mut Stream| {
            let mut data: Vec<_> = (0..rows * width).map(|_| noise.sqrt() * normal(rng)).collect();
            for column in &columns {
                let values: Vec<_> = (0..width).map(|_| spread.sqrt() * normal(rng)).collect();
                let flagged = data.chunks_mut(width).zip(column);
                flagged.for_each(|(row, &has)| add_scaled(row, f64::from(has), &values));
            }
            let mut design = Design::new(width);
            columns
                .into_iter()
                .for_each(|column| design.push(column, Table::new(&data, width).unwrap()));
            (features::State { design, concentration, noise, spread }, data)
        };
    let joint = |path: &mut Path| {
        let rng = &mut path.rng;
        let (concentration, mut columns) = (exponential(rng), Vec::<Vec<bool>>::new());
        for row in 0..rows {
            for column in &mut columns {
                let count = column.iter().filter(|&&has| has).count();
                column[row] = uniform(rng) * ((row + 1) as f64) < count as f64;
            }
            let new = poisson(concentration / (row + 1) as f64, rng) as usize;
            columns.extend(vec![(0..rows).map(|other| other == row).collect(); new]);
        }
        with(columns, [concentration, exponential(rng), 0.5 / gamma(2.0, rng)], rng)
    };
    let step = |pair: &mut (features::State, Vec<f64>), path: &mut Path| {
        let features::State { ref design, concentration, noise, spread } = pair.0;
        *pair = with(design.columns.clone(), [concentration, noise, spread], &mut path.rng);
        Features::new(Table::new(&pair.1, width).unwrap(), None, usize::MAX)
            .sweep(&mut pair.0, path)
            .unwrap();
    };
    assert_invariant(EFFORT, joint, step, |(state, data)| {
        let features::State { ref design, concentration, noise, spread } = *state;
        let first = design.columns.iter().filter(|column| column[0]).count() as f64;
        let length = data[..width].iter().map(|x| x * x).sum::<f64>() / (noise + first * spread);
        let evidence = design.log_evidence(noise / spread, noise);
        [design.len() as f64, design.counts().sum(), concentration, noise, spread, length, evidence]
    });
}
