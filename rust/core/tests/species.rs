//! The laws of the species rules.

use finetti_core::engine::{Purpose, Seed};
use finetti_core::species::{ConcentrationPrior, Learn, PitmanYor, Spectrum};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), ..ProptestConfig::default() })]

    #[test]
    fn the_eppf_is_the_product_of_the_seating_chances(
        discount in prop_oneof![Just(0.0), 0.0..0.99],
        log_excess in -8.0..20.0f64,
        sizes in prop::collection::vec(1..20usize, 0..12),
    ) {
        let rule = PitmanYor::new(discount, log_excess.exp() - discount).unwrap();
        let (mut items, mut product) = (0.0, 0.0);
        for (blocks, &size) in sizes.iter().enumerate() {
            for seated in 0..size {
                let weight = if seated == 0 { rule.open(blocks as f64) } else { rule.join(seated as f64) };
                product += (weight / rule.total(items)).ln();
                items += 1.0;
            }
        }
        let found = rule.log_eppf(&Spectrum::from_sizes(sizes));
        prop_assert!((found - product).abs() < 1e-9 * (1.0 + product.abs()));
    }
}

/// The bound is some five standard errors, so it raises a false alarm about once in 10⁶ seeds.
#[test]
fn updates_without_data_keep_the_prior() {
    let mut rng = Seed::new([4; 32]).stream(Purpose::Sweep, 0);
    let mut rule = PitmanYor::new(0.5, 1.0).unwrap();
    let (mut discounts, mut shares, steps) = (0.0, 0.0, 40_000);
    for _ in 0..steps {
        rule.update(
            &[],
            Learn { discount: true, concentration: true },
            ConcentrationPrior::Heavy,
            &mut rng,
        );
        discounts += rule.discount;
        shares += 1.0 / (1.0 + rule.open(1.0));
    }
    assert!((discounts / f64::from(steps) - 0.5).abs() < 0.02);
    assert!((shares / f64::from(steps) - 0.5).abs() < 0.02);
}
