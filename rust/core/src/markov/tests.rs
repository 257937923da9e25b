//! The solvers against closed forms, and against each other.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{Matrix, Reader, Reading, Sparse};
use crate::engine::{Engine, Purpose, Seed};

fn matrix(states: usize, weight: impl Fn(usize, usize) -> f64) -> Matrix {
    let mut rows = Sparse::with_capacity(states, 0);
    for from in 0..states {
        for to in (0..states).filter(|&to| weight(from, to) > 0.0) {
            rows.push(to as u32, weight(from, to));
        }
        rows.end_row();
    }
    rows.normalise();
    Matrix::new(states, rows)
}

fn read(matrix: &Matrix, reading: Reading) -> Vec<f64> {
    let reader = Reader { readings: vec![reading], places: None };
    let read = Engine::new(Seed::new([0; 32])).map(Purpose::Jump, 1.0, 1, |path| {
        let mut out = vec![0.0; reader.width(matrix.states)];
        reader.read(matrix, None, path.watch, &mut out).map(|()| out)
    });
    read.unwrap().remove(0)
}

#[test]
fn a_steep_ladder_keeps_the_relative_precision_of_its_tiny_shares() {
    let ladder = matrix(40, |from, to| match to as i64 - from as i64 {
        1 => 1e-5,
        -1 => 0.5,
        0 => 1.0 - 1e-5 * f64::from(from < 39) - 0.5 * f64::from(from > 0),
        _ => 0.0,
    });
    let shares = read(&ladder, Reading::Stationary { of: (0..40).collect() });
    assert!(shares.windows(2).all(|pair| (pair[1] / pair[0] / 2e-5 - 1.0).abs() < 1e-12));
}

#[test]
fn a_trap_takes_its_share_of_a_gamblers_walk() {
    let walk = matrix(11, |from, to| f64::from(from.abs_diff(to) == usize::from(from % 10 > 0)));
    let from: Vec<_> = (0..11).collect();
    let wins = read(&walk, Reading::Absorption { from: from.clone(), goals: vec![10] });
    let ends = read(&walk, Reading::Passage { from: from.clone(), goals: vec![0, 10] });
    let waits = read(&walk, Reading::Passage { from, goals: vec![10] });
    for stake in 0..11 {
        assert!((wins[stake] - stake as f64 / 10.0).abs() < 1e-12);
        assert!((ends[stake] - (stake * (10 - stake)) as f64).abs() < 1e-10);
        assert_eq!(waits[stake].is_infinite(), stake < 10);
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    /// The larger sizes are solved by iteration, and the others by elimination.
    #[test]
    fn solutions_satisfy_their_equations(states in 2..400usize, reach in 1..400usize, salt in 0.0..9.0f64) {
        let weight = |from: usize, to: usize| ((from * states + to) as f64 * salt).sin() + 1.1;
        let chain =
            matrix(states, |from, to| weight(from, to) * f64::from(from.abs_diff(to) <= reach));
        let from: Vec<_> = (0..states).collect();
        let shares = read(&chain, Reading::Stationary { of: from.clone() });
        for (next, share) in chain.advance(&shares).iter().zip(&shares) {
            prop_assert!((next - share).abs() <= 1e-8 * share);
        }
        // Kac's lemma: the mean time to return is one over the share.
        let times = read(&chain, Reading::Passage { from, goals: vec![0] });
        prop_assert!(((1.0 + chain.expect(&times)[0]) * shares[0] - 1.0).abs() < 1e-6);
    }
}
