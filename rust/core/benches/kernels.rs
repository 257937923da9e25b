//! The inner loops, on one thread. Throughput is in weights, products or steps.

use std::hint::black_box;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use finetti_core::engine::{Engine, Purpose, Seed};
use finetti_core::numerics::dirichlet::{self, RUN, Run};
use finetti_core::numerics::lanes::Key;
use finetti_core::numerics::{random, vector};
use finetti_core::population::{Counts, Known, Reader, Smooth, Table, Target};
use finetti_core::urn::Hoppe;

fn runs(criterion: &mut Criterion) {
    let mut rng = Seed::new([0; 32]).stream(Purpose::Jump, 0);
    let key = Key::new(&mut rng);
    let mut out = Run::default();
    let mut group = criterion.benchmark_group("run");
    group.throughput(Throughput::Elements(RUN as u64));
    group.bench_function("flat", |bench| {
        bench.iter(|| dirichlet::flat(&key, black_box(1), &mut out.0));
    });
    for shape in [0.1, 3.0, 256.0] {
        let (shapes, mut index) = ([shape; RUN], 0u32);
        group.bench_function(format!("shaped/{shape}"), |bench| {
            bench.iter(|| {
                index = index.wrapping_add(1);
                dirichlet::shaped(&key, index, &shapes, &mut out.0)
            });
        });
    }
    for balls in [256.0, 1e6] {
        group.bench_function(format!("multinomial/{balls}"), |bench| {
            bench.iter(|| random::multinomial(balls, &mut black_box([1.0; RUN]), &mut rng));
        });
    }
    group.throughput(Throughput::Elements(4 * RUN as u64));
    group.bench_function("dots", |bench| {
        bench.iter(|| vector::dots(black_box([&out.0[..]; 4]), black_box(&out.0)));
    });
}

fn futures(criterion: &mut Criterion) {
    const ROWS: usize = 100_000;
    const PATHS: usize = 512;
    let values: Vec<_> = (0..ROWS).map(|row| row as f64).collect();
    let table = Table::new(&values, 1).unwrap();
    let urn = Hoppe::new(table, Counts::Ones(ROWS), None).unwrap();
    let known = Known::new(table, None).unwrap();
    let mut engine = Engine { threads: Some(1), ..Engine::new(Seed::new([0; 32])) };
    let mut out = vec![0.0; PATHS];
    let mean = [Target::Smooth(Smooth::Mean(0))];
    let median = [Target::Quantile { column: 0, levels: vec![0.5] }];
    let mut group = criterion.benchmark_group("futures");
    group.throughput(Throughput::Elements((ROWS * PATHS) as u64));
    for (name, targets) in [("mean", &mean), ("median", &median)] {
        let reader = Reader::new(&known, targets).unwrap();
        group.bench_function(name, |bench| {
            bench.iter(|| reader.fill(&mut engine, &urn.jump(None), &mut out));
        });
    }
    let (reader, walk) = (Reader::new(&known, &mean).unwrap(), urn.walk(10_000).unwrap());
    group.throughput(Throughput::Elements(10_000 * PATHS as u64));
    group.bench_function("walk", |bench| bench.iter(|| reader.fill(&mut engine, &walk, &mut out)));
}

criterion_group!(benches, runs, futures);
criterion_main!(benches);
