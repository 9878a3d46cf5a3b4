//! A plan as text, an operator a line.

use super::{Operator, Plan};
use crate::expr::List;
use std::fmt;

impl Plan {
    fn write(&self, f: &mut fmt::Formatter<'_>, depth: usize) -> fmt::Result {
        write!(f, "{:1$}", "", 2 * depth)?;
        match self.operator() {
            Operator::Scan(table) => {
                let names: Vec<&str> = self.schema().iter().map(|field| &*field.name).collect();
                writeln!(f, "scan {table:?} {names:?}")
            }
            Operator::Unnest { arrays, .. } => writeln!(f, "unnest {}", List(arrays)),
            Operator::OneRow => writeln!(f, "one row"),
            Operator::Union => writeln!(f, "union"),
            Operator::Expand(_) => writeln!(f, "expand {}", List(&self.expressions())),
            Operator::Join { join, .. } => writeln!(
                f,
                "join {:?} building {:?} on {}",
                join.kind,
                join.build,
                List(&self.expressions())
            ),
            Operator::Filter(predicate) => writeln!(f, "filter {predicate}"),
            Operator::Project(columns) => writeln!(f, "project {}", List(columns)),
            Operator::Aggregate { keys, measures, .. } => {
                writeln!(f, "aggregate [{}] {}", List(keys), List(measures))
            }
            Operator::Sort { limit, .. } => {
                writeln!(f, "sort {} limit {limit:?}", List(&self.expressions()))
            }
            Operator::Window(layout) => writeln!(f, "window {:?}", layout.columns),
            Operator::Limit { offset, count } => writeln!(f, "limit {count:?} offset {offset}"),
        }?;
        self.inputs().iter().try_for_each(|input| input.write(f, depth + 1))
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(f, 0)
    }
}
