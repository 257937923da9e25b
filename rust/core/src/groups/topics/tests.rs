use super::*;
use crate::engine::geweke::assert_invariant;

const STARTS: [u32; 6] = [0, 5, 5, 6, 10, 13];
const VOCABULARY: usize = 3;

struct Joint {
    words: Vec<u32>,
    labels: Vec<u16>,
    weights: Vec<f64>,
    concentrations: [f64; 3],
}

fn choose(weights: impl Iterator<Item = f64>, rng: &mut Stream) -> usize {
    let mut cumulative: Vec<_> = weights.collect();
    crate::numerics::vector::accumulate(&mut cumulative);
    random::locate(&cumulative, random::uniform(rng) * cumulative[cumulative.len() - 1])
}

/// Each topic is a Pólya urn of words.
fn write(labels: &[u16], each: f64, rng: &mut Stream) -> Vec<u32> {
    let mut urns = [[each; VOCABULARY]; 13];
    let draw = |&label: &u16| {
        let urn = &mut urns[usize::from(label)];
        let word = choose(urn.iter().copied(), rng);
        urn[word] += 1.0;
        word as u32
    };
    labels.iter().map(draw).collect()
}

/// The oracle's sticks are broken in the order in which the tokens come to them.
fn joint(settings: [Option<f64>; 3], rng: &mut Stream) -> Joint {
    let mut odds = || random::exponential(rng) / random::exponential(rng);
    let concentrations = settings.map(|fixed| fixed.unwrap_or_else(&mut odds));
    let (mut weights, mut labels) = (vec![1.0], Vec::new());
    for ends in STARTS.windows(2) {
        let mut counts = [0.0; 14];
        for _ in ends[0]..ends[1] {
            let urn = weights
                .iter()
                .zip(counts)
                .map(|(weight, count)| count + concentrations[0] * weight);
            let topic = choose(urn, rng);
            if topic + 1 == weights.len() {
                let (taken, left) = random::beta(1.0, concentrations[1], rng);
                weights.push(weights[topic] * left);
                weights[topic] *= taken;
            }
            counts[topic] += 1.0;
            labels.push(topic as u16);
        }
    }
    Joint { words: write(&labels, concentrations[2], rng), labels, weights, concentrations }
}

#[test]
fn a_sweep_keeps_the_joint_law() {
    // The second has more topics on offer than one vector holds.
    for settings in [[None; 3], [Some(5.0), Some(30.0), Some(0.1)]] {
        let step = |joint: &mut Joint, path: &mut Path| {
            let corpus = Corpus::new(&joint.words, &STARTS, VOCABULARY).unwrap();
            let model = Topics::new(corpus, settings).unwrap();
            let (labels, weights) = (joint.labels.clone(), joint.weights.clone());
            let mut state = model.labelling(labels, weights, joint.concentrations).unwrap();
            (0..2).for_each(|_| model.sweep(&mut state, path).unwrap());
            let words = write(&state.labels, state.word_concentration, &mut path.rng);
            let concentrations = state.concentrations();
            *joint = Joint { words, labels: state.labels, weights: state.weights, concentrations };
        };
        let read = |joint: &Joint| {
            let like = |token: usize| joint.labels[token] == joint.labels[0];
            let same = |token: &usize| like(*token) && joint.words[*token] == joint.words[0];
            let [a, b, c] = joint.concentrations;
            let (topics, first) =
                (joint.weights.len() as f64, joint.weights[usize::from(joint.labels[0])]);
            let near = (0..5).filter(|&token| like(token)).count() as f64;
            [a, b, c, topics, first.min(1.0 - 1e-9), near, (0..13).filter(same).count() as f64]
        };
        assert_invariant((6000, 4), |path| joint(settings, &mut path.rng), step, read);
    }
}
