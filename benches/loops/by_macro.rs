//! TPC-H Q1 and Q6 as pipelines, on one thread.

use fusion::{Inputs, MemoryTable, Pipeline};
use fusion_loops::{Answer, lineitem, measure};

fusion::pipeline! {
    struct Q1;

    from lineitem {
        l_quantity: Decimal<15, 2>,
        l_extendedprice: Decimal<15, 2>,
        l_discount: Decimal<15, 2>,
        l_tax: Decimal<15, 2>,
        l_returnflag: String,
        l_linestatus: String,
        l_shipdate: Date,
    };
    filter l_shipdate <= "1998-09-02";
    let discounted = l_extendedprice * (1 - l_discount);
    group by { l_returnflag, l_linestatus } aggregate {
        sum_qty: sum(l_quantity),
        sum_base_price: sum(l_extendedprice),
        sum_disc_price: sum(discounted),
        sum_charge: sum(discounted * (1 + l_tax)),
        avg_qty: avg(l_quantity),
        avg_price: avg(l_extendedprice),
        avg_disc: avg(l_discount),
        count_order: count(),
    };
    sort by l_returnflag, l_linestatus;
}

fusion::pipeline! {
    struct Q6;

    from lineitem {
        l_quantity: Decimal<15, 2>,
        l_extendedprice: Decimal<15, 2>,
        l_discount: Decimal<15, 2>,
        l_shipdate: Date,
    };
    filter l_shipdate >= "1994-01-01" && l_shipdate < "1995-01-01"
        && l_discount >= 0.05 && l_discount <= 0.07
        && l_quantity < 24;
    aggregate { revenue: sum(l_extendedprice * l_discount) };
}

fn run<P: Pipeline>(pipeline: P, table: &MemoryTable) -> P::Batch {
    let tables = Inputs::new().table("lineitem", table.clone());
    pipeline.run_typed(tables, 1).expect("the query runs").remove(0)
}

fn q1(table: &MemoryTable) -> Answer {
    let all = run(Q1, table);
    let sums = [all.sum_qty(), all.sum_base_price(), all.sum_disc_price(), all.sum_charge()];
    let means = [all.avg_qty(), all.avg_price(), all.avg_disc()];
    let line = |row| {
        let key = [all.l_returnflag().value(row), all.l_linestatus().value(row)].concat();
        let decimals = sums.iter().chain(&means).map(|column| column.value(row));
        (key, decimals.chain([all.count_order().value(row).into()]).collect())
    };
    (0..all.num_rows()).map(line).collect()
}

fn q6(table: &MemoryTable) -> Answer {
    vec![(String::new(), run(Q6, table).revenue().values().to_vec())]
}

fn main() {
    measure(&MemoryTable::new(lineitem()), &[("q1", q1), ("q6", q6)]);
}
