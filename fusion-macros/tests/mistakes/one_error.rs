// The uses of a pipeline that has a mistake add no errors of their own.

use fusion::{Inputs, Pipeline};

fusion::pipeline! {
    pub struct Totals { pub at_least: i64 }

    from orders { city: String, cents: i64 };
    filter cnets >= self.at_least && cnets < 1000;
    group by { city } aggregate { total: sum(cents) };
}

fn main() -> fusion::Result<()> {
    for batch in (Totals { at_least: 5 }).run_typed(Inputs::new(), 1)? {
        println!("{:?} {}", batch.total(), Totals::compiled()?.explain());
    }
    Ok(())
}
