//! The engine's promises: draws follow the seed alone, and runs stop when told.

use std::ops::ControlFlow;

use finetti_core::engine::{Chain, Engine, Pace, Path, Purpose, Seed};
use finetti_core::numerics::random;
use finetti_core::population::{Counts, Known, Reader, Smooth, Table, Target};
use finetti_core::urn::Hoppe;
use finetti_core::{Error, Result};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn engine(first_path: usize, threads: usize) -> Engine<'static> {
    Engine {
        first_path: first_path as u64,
        threads: Some(threads),
        ..Engine::new(Seed::new([7; 32]))
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 40,
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn draws_do_not_depend_on_how_paths_are_split(
        rows in 1..20_000usize,
        cut in 1..150usize,
        threads in 1..8usize,
        horizon in proptest::option::of(1..3000u64),
    ) {
        let values: Vec<_> = (0..rows).map(|row| (row as f64).sqrt()).collect();
        let table = Table::new(&values, 1)?;
        let (urn, known) = (Hoppe::new(table, Counts::Ones(rows), None)?, Known::new(table, None)?);
        let targets = [Target::Smooth(Smooth::Variance(0)), Target::Quantile { column: 0, levels: vec![0.3] }];
        let reader = Reader::new(&known, &targets)?;
        let (mut whole, mut pieces) = ([0.0; 300], [0.0; 300]);
        reader.fill(&mut engine(0, 1), &urn.jump(horizon), &mut whole)?;
        let (first, second) = pieces.split_at_mut(2 * cut);
        reader.fill(&mut engine(0, threads), &urn.jump(horizon), first)?;
        reader.fill(&mut engine(cut, threads), &urn.jump(horizon), second)?;
        prop_assert_eq!(whole, pieces);
    }

    #[test]
    fn a_reduction_merges_in_order(count in 0..500usize, parts in 1..40usize, threads in 1..8usize) {
        let merged = engine(0, threads).reduce(1e6, (count, parts), |range, _| Ok(range.collect::<Vec<_>>()), |a, b| [a, b].concat())?;
        prop_assert_eq!(merged, (0..count).collect::<Vec<_>>());
    }
}

#[test]
fn a_monitor_cancels_a_path_that_would_never_end() {
    let mut engine = Engine { monitor: Box::new(|_| ControlFlow::Break(())), ..engine(0, 2) };
    let endless = |path: &mut Path| -> Result<()> {
        loop {
            path.watch.check()?;
        }
    };
    assert!(matches!(engine.map(Purpose::Walk, 1e9, 5, endless), Err(Error::Cancelled)));
}

#[test]
#[should_panic(expected = "in a worker")]
fn a_workers_panic_reaches_the_caller() {
    let _ = engine(0, 2).map(Purpose::Walk, 1e9, 5, |_| -> Result<()> { panic!("in a worker") });
}

/// An autoregression whose stationary law is the standard normal.
struct Autoregression;

impl Chain for Autoregression {
    type State = f64;

    fn cost(&self) -> f64 {
        100.0
    }

    fn sweep(&self, state: &mut f64, path: &mut Path) -> Result<()> {
        *state = 0.6 * *state + 0.8 * random::normal(&mut path.rng);
        Ok(())
    }
}

fn squares(mut engine: Engine, chains: usize, pace: Pace, rows: usize) -> Result<Vec<f64>> {
    let mut out = vec![0.0; rows];
    engine.sweep(&Autoregression, &mut vec![9.0; chains], pace, (&mut out, 1), |x, _, row| {
        row[0] = x * x;
        Ok(())
    })?;
    Ok(out)
}

#[test]
fn chains_are_reproducible_and_reach_their_law() -> Result<()> {
    let draws = squares(engine(0, 1), 4, (1, 1), 200_000)?;
    assert_eq!(draws, squares(engine(0, 3), 4, (1, 1), 200_000)?);
    assert_ne!(draws[0], draws[1]);
    // Five standard errors of 0.0046: a false alarm once in a million.
    assert!((draws.iter().sum::<f64>() / 200_000.0 - 1.0).abs() < 0.024);
    Ok(())
}

#[test]
fn one_chain_can_run_alone_thinned_or_pooled() -> Result<()> {
    let third: Vec<_> =
        squares(engine(0, 2), 4, (1, 1), 23)?.into_iter().skip(2).step_by(4).collect();
    assert_eq!(squares(engine(2, 1), 1, (1, 1), 6)?, third);
    assert_eq!(squares(engine(2, 1), 1, (3, 1), 2)?, [third[2], third[5]]);
    assert_eq!(squares(engine(2, 1), 1, (1, 6), 1)?, [third.iter().sum::<f64>() / 6.0]);
    Ok(())
}
