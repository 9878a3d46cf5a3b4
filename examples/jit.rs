//! A plan built and compiled at run time: `cargo run --example jit`.

use fusion::arrow_array::{Int64Array, RecordBatch};
use fusion::{AggregateFunction, DataType, Expr, Field, Inputs, Measure, MemoryTable, Options};
use fusion::{Plan, Query};
use std::{error::Error, sync::Arc};

fn main() -> Result<(), Box<dyn Error>> {
    // SELECT sum(x * x) FROM numbers WHERE x < :bound
    let numbers = Plan::scan("numbers", vec![Field::new("x", DataType::Int64, false)]);
    let (x, bound) = (numbers.col("x")?, Expr::parameter(0, DataType::Int64));
    let total = Measure::new("total", AggregateFunction::Sum, vec![x.times(&x)?], Options::ANSI)?;
    let plan = numbers.filter(x.less_than(bound)?)?.aggregate(vec![], vec![total])?;
    let query = Query::new(plan, vec![Field::new("bound", DataType::Int64, false)])?;

    let compiled = fusion::jit::compile(&query)?;
    println!("{}", compiled.explain());

    let x = Arc::new(Int64Array::from_iter_values(0..1_000_000));
    let table = MemoryTable::new(vec![RecordBatch::try_from_iter([("x", x as _)])?]);
    let inputs = Inputs::new().table("numbers", table).parameter("bound", 1000);
    println!("{:?}", compiled.run(inputs, 2)?[0]["total"]);
    Ok(())
}
