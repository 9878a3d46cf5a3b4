//! Has Cranelift compile our loops for aarch64, on any host. The code is not run.

use crate::{code, translate};
use cranelift_codegen::{Context, isa};
use fusion_core::lower::Shape;
use fusion_core::program::Program;
use fusion_core::{
    AggregateFunction, DataType, Expr, Field, Function, Measure, Options, Plan, Query, Result,
};
use std::collections::HashSet;

const TYPES: [DataType; 12] = [
    DataType::Boolean,
    DataType::Int8,
    DataType::Int16,
    DataType::Int32,
    DataType::Int64,
    DataType::Float32,
    DataType::Float64,
    DataType::Decimal { precision: 15, scale: 2 },
    DataType::Decimal { precision: 38, scale: 10 },
    DataType::Date,
    DataType::Timestamp,
    DataType::String,
];

/// Each function, cast and simple aggregate of columns of `data_type`. Most do not take that type.
fn plans(data_type: DataType) -> Vec<Result<Plan>> {
    let table = || Plan::scan("t", ["a", "b"].map(|name| Field::new(name, data_type, true)).into());
    let columns = |count| (0..count).map(|at| Expr::column(at, data_type)).collect::<Vec<_>>();
    let first = || Expr::column(0, data_type);
    let calls = Function::all().flat_map(|function| {
        [1, 2].map(|count| Expr::call(function.name(), columns(count), Options::ANSI))
    });
    let casts = TYPES.map(|to| first().cast(to, Options::ANSI));
    let mut plans: Vec<_> =
        calls.chain(casts).map(|value| table().project(vec![("value".into(), value?)])).collect();
    for function in [AggregateFunction::Count, AggregateFunction::Sum, AggregateFunction::Max] {
        plans.extend([vec![], vec![("key".into(), first())]].map(|keys| {
            let measure = Measure::new("value", function, columns(1), Options::ANSI)?;
            let kept = table().filter(Expr::call("less", columns(2), Options::ANSI)?)?;
            kept.aggregate(keys, vec![measure])
        }));
    }
    plans
}

#[test]
fn scalar_and_vector_loops_compile() {
    let target = isa::lookup_by_name("aarch64-unknown-linux-gnu").unwrap();
    let target = target.finish(code::flags().unwrap()).unwrap();
    let plans = TYPES.into_iter().flat_map(plans).flatten();
    let programs = plans.flat_map(|plan| Program::new(&Query::new(plan, vec![])?));
    let mut routines = HashSet::new();
    for spec in programs.flat_map(|program| program.loops) {
        let general = spec.general_shape();
        let fast = Shape { nulls: vec![false; general.nulls.len()], masked: false, narrow: true };
        routines.extend([general, fast].map(|shape| spec.lower(&shape).unwrap()));
    }

    let mut with_vectors = 0;
    for routine in &routines {
        let mut context = Context::new();
        translate::translate(routine, &mut context.func, target.frontend_config());
        let flow = &context.func.dfg;
        with_vectors += usize::from(flow.values().any(|value| flow.value_type(value).is_vector()));
        if let Err(error) = context.compile(&*target, &mut Default::default()) {
            panic!("{:?} in\n{routine}", error.inner);
        }
    }
    assert!(with_vectors > 50 && routines.len() > with_vectors + 50, "{with_vectors} vectorised");
}
