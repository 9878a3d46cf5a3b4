//! Writes a logical plan as Substrait's JSON, in the dialect of DataFusion's own producer.
//!
//! That producer needs `protoc` to build, and leaves out what Substrait cannot say, such as
//! `NOT IN`'s treatment of NULL and a timestamp's zone. This one refuses what it cannot write.

mod expression;
mod types;

use crate::{external, tables};
use datafusion::common::{DFSchema, JoinType, NullEquality, not_impl_err};
use datafusion::error::Result;
use datafusion::logical_expr::{
    Aggregate, Expr, FetchType, GroupingSet, Join, LogicalPlan, SkipType,
};
use fusion::Query;
use serde_json::{Value, json};

/// How deeply operators and calls may nest. It bounds the stack that writing takes.
const MOST_DEPTH: usize = 100;

/// Fusion compiles a copy of each row for each grouping set.
const MOST_SETS: usize = 32;

/// Fusion's query for `plan`, and the leaves that it reads as tables.
pub fn query(plan: &LogicalPlan) -> Result<(Query, Vec<LogicalPlan>)> {
    let mut writer = Writer::default();
    let root = writer.relation(plan)?;
    plan.schema().fields().iter().try_for_each(|field| types::of(field.data_type()).map(drop))?;
    let declare = |(anchor, name): (usize, &String)| {
        let urn = u8::from(name == ENGINES_CAST);
        json!({"extensionFunction": {"functionAnchor": anchor, "name": name, "extensionUrnReference": urn}})
    };
    let text = json!({
        "version": {"producer": "datafusion"},
        "extensionUrns": [{"extensionUrnAnchor": 1, "urn": fusion::substrait::EXTENSION_URN}],
        "extensions": writer.functions.iter().enumerate().map(declare).collect::<Value>(),
        "relations": [{"rel": root}],
    });
    let query = fusion::substrait::from_json(&text.to_string()).map_err(external)?;
    // Some refusals come only when the plan is cut into pipelines.
    fusion::jit::compile(&query).map_err(external)?;
    Ok((query, writer.leaves))
}

/// The one function that is called under Fusion's own URN.
const ENGINES_CAST: &str = "cast";

#[derive(Default)]
struct Writer {
    /// Each one's anchor is its position.
    functions: Vec<String>,
    leaves: Vec<LogicalPlan>,
    depth: usize,
}

/// The columns that an expression may use, and the position of the first in its relation.
#[derive(Clone, Copy)]
struct Scope<'a>(&'a DFSchema, usize);

fn scope(plan: &LogicalPlan) -> Scope<'_> {
    Scope(plan.schema(), 0)
}

fn field(position: usize) -> Value {
    json!({"selection": {"directReference": {"structField": {"field": position}}, "rootReference": {}}})
}

/// `expressions` alone, over an `input` that has `width` columns.
fn project(input: Value, width: usize, expressions: Vec<Value>) -> Value {
    let mapping: Vec<usize> = (width..width + expressions.len()).collect();
    json!({"project": {"common": {"emit": {"outputMapping": mapping}}, "input": input, "expressions": expressions}})
}

fn fetch(input: Value, offset: usize, count: Option<usize>) -> Value {
    json!({"fetch": {"input": input, "offset": offset, "count": count}})
}

fn width(plan: &LogicalPlan) -> usize {
    plan.schema().fields().len()
}

impl Writer {
    fn nested(&mut self, write: impl FnOnce(&mut Self) -> Result<Value>) -> Result<Value> {
        if self.depth == MOST_DEPTH {
            return not_impl_err!("operators and calls nested more than {MOST_DEPTH} deep");
        }
        self.depth += 1;
        let written = write(self);
        self.depth -= 1;
        written
    }

    fn relation(&mut self, plan: &LogicalPlan) -> Result<Value> {
        self.nested(|writer| writer.operator(plan))
    }

    fn operator(&mut self, plan: &LogicalPlan) -> Result<Value> {
        Ok(match plan {
            LogicalPlan::TableScan(_) | LogicalPlan::Values(_) | LogicalPlan::EmptyRelation(_) => {
                self.leaf(plan)?
            }
            LogicalPlan::SubqueryAlias(alias) => self.relation(&alias.input)?,
            LogicalPlan::Projection(own) => {
                let input = self.relation(&own.input)?;
                project(input, width(&own.input), self.all(&own.expr, scope(&own.input))?)
            }
            LogicalPlan::Window(own) => json!({"project": {
                "input": self.relation(&own.input)?,
                "expressions": self.all(&own.window_expr, scope(&own.input))?,
            }}),
            LogicalPlan::Filter(own) => json!({"filter": {
                "input": self.relation(&own.input)?,
                "condition": self.expression(&own.predicate, scope(&own.input))?,
            }}),
            LogicalPlan::Sort(own) => {
                let sorted = json!({"sort": {
                    "input": self.relation(&own.input)?,
                    "sorts": self.sorts(&own.expr, scope(&own.input))?,
                }});
                if own.fetch.is_some() { fetch(sorted, 0, own.fetch) } else { sorted }
            }
            LogicalPlan::Limit(own) => match (own.get_skip_type()?, own.get_fetch_type()?) {
                (SkipType::Literal(skip), FetchType::Literal(count)) => {
                    fetch(self.relation(&own.input)?, skip, count)
                }
                _ => return not_impl_err!("a limit that is not a literal"),
            },
            LogicalPlan::Union(own) => {
                let inputs = own.inputs.iter().map(|input| self.relation(input));
                json!({"set": {"op": "SET_OP_UNION_ALL", "inputs": inputs.collect::<Result<Value>>()?}})
            }
            LogicalPlan::Aggregate(own) => self.aggregate(own)?,
            LogicalPlan::Join(own) if own.null_aware => self.not_in(own)?,
            LogicalPlan::Join(own) => self.join(own)?,
            other => {
                let text = other.display().to_string();
                return not_impl_err!(
                    "the operator {}",
                    text.split(':').next().unwrap_or_default()
                );
            }
        })
    }

    fn leaf(&mut self, plan: &LogicalPlan) -> Result<Value> {
        let (mut names, mut stored, mut values) = (Vec::new(), Vec::new(), Vec::new());
        for (position, column) in plan.schema().fields().iter().enumerate() {
            let computed = types::of(column.data_type())?;
            names.push(column.name());
            // From here on a timestamp in UTC is one without a zone, whose meaning is the same.
            if let Some(zoned) = types::with_zone(column.data_type()) {
                let call = self.call(ENGINES_CAST, vec![field(position)], Some(computed));
                values.push(json!({"scalarFunction": call}));
                stored.push(zoned);
            } else {
                values.push(field(position));
                stored.push(computed);
            }
        }
        let read = json!({"read": {
            "namedTable": {"names": [tables::name(self.leaves.len())]},
            "baseSchema": {"names": names, "struct": {"types": stored}},
        }});
        self.leaves.push(plan.clone());
        Ok(project(read, names.len(), values))
    }

    fn aggregate(&mut self, own: &Aggregate) -> Result<Value> {
        let (input, scope) = (self.relation(&own.input)?, scope(&own.input));
        let (keys, sets) = match &own.group_expr[..] {
            [Expr::GroupingSet(sets)] => (sets.distinct_expr(), grouping_sets(sets)?),
            keys => (keys.iter().collect(), vec![(0..keys.len()).collect()]),
        };
        if keys.len() + usize::from(sets.len() > 1) + own.aggr_expr.len()
            != own.schema.fields().len()
        {
            return not_impl_err!("a repeated key or a lone grouping set");
        }
        let measures = own.aggr_expr.iter().map(|measure| self.measure(measure, scope));
        Ok(json!({"aggregate": {
            "measures": measures.collect::<Result<Value>>()?,
            "input": input,
            "groupingExpressions": self.all(keys, scope)?,
            "groupings": sets.iter().map(|set| json!({"expressionReferences": set})).collect::<Value>(),
        }}))
    }

    fn join(&mut self, own: &Join) -> Result<Value> {
        let (left, right) = (self.relation(&own.left)?, self.relation(&own.right)?);
        let comparison = match own.null_equality {
            NullEquality::NullEqualsNothing => "equal",
            NullEquality::NullEqualsNull => "is_not_distinct_from",
        };
        let mut conditions = Vec::new();
        for (a, b) in &own.on {
            let a = self.expression(a, scope(&own.left))?;
            let b = self.expression(b, Scope(own.right.schema(), width(&own.left)))?;
            conditions.push(self.test(comparison, vec![a, b]));
        }
        if let Some(filter) = &own.filter {
            let both = own.left.schema().join(own.right.schema())?;
            conditions.push(self.expression(filter, Scope(&both, 0))?);
        }
        conditions.extend(conditions.is_empty().then(|| json!({"literal": {"boolean": true}})));
        let kind = match own.join_type {
            JoinType::Inner => "INNER",
            JoinType::Left => "LEFT",
            JoinType::Right => "RIGHT",
            JoinType::Full => "OUTER",
            JoinType::LeftSemi => "LEFT_SEMI",
            JoinType::RightSemi => "RIGHT_SEMI",
            JoinType::LeftAnti => "LEFT_ANTI",
            JoinType::RightAnti => "RIGHT_ANTI",
            JoinType::LeftMark => "LEFT_MARK",
            JoinType::RightMark => "RIGHT_MARK",
        };
        let (kind, condition) = (format!("JOIN_TYPE_{kind}"), self.test("and", conditions));
        Ok(json!({"join": {"left": left, "right": right, "type": kind, "expression": condition}}))
    }

    /// A join that stands for `NOT IN`, or for the value of an `IN`, is written as that subquery.
    fn not_in(&mut self, own: &Join) -> Result<Value> {
        let ([(needle, value)], None) = (&own.on[..], &own.filter) else {
            return not_impl_err!("a correlated NOT IN, or one of several columns");
        };
        let (input, rows) = (self.relation(&own.left)?, self.relation(&own.right)?);
        let is_in = json!({"subquery": {"inPredicate": {
            "needles": [self.expression(needle, scope(&own.left))?],
            "haystack": project(rows, width(&own.right), self.all([value], scope(&own.right))?),
        }}});
        match own.join_type {
            JoinType::LeftAnti => {
                Ok(json!({"filter": {"input": input, "condition": self.test("not", vec![is_in])}}))
            }
            JoinType::LeftMark => Ok(json!({"project": {"input": input, "expressions": [is_in]}})),
            other => not_impl_err!("a {other} join for NOT IN"),
        }
    }
}

/// The positions of each set's keys among the distinct keys of all.
fn grouping_sets(of: &GroupingSet) -> Result<Vec<Vec<usize>>> {
    let keys = of.distinct_expr();
    let has = |keep: &dyn Fn(usize) -> bool| (0..keys.len()).filter(|&key| keep(key)).collect();
    let sets: Vec<Vec<usize>> = match of {
        GroupingSet::Rollup(all) => {
            (0..=all.len()).map(|count| has(&|key| all[..count].contains(keys[key]))).collect()
        }
        GroupingSet::Cube(all) if all.len() <= MOST_SETS.ilog2() as usize => {
            let is_in = |bits: usize, key: usize| {
                (0..all.len()).any(|at| bits >> at & 1 == 1 && all[at] == *keys[key])
            };
            (0..1 << all.len()).map(|bits| has(&|key| is_in(bits, key))).collect()
        }
        GroupingSet::Cube(_) => return not_impl_err!("more than {MOST_SETS} grouping sets"),
        GroupingSet::GroupingSets(sets) => {
            sets.iter().map(|set| has(&|key| set.contains(keys[key]))).collect()
        }
    };
    if sets.len() > MOST_SETS {
        return not_impl_err!("more than {MOST_SETS} grouping sets");
    }
    if (1..sets.len()).any(|at| sets[..at].contains(&sets[at])) {
        return not_impl_err!("a repeated grouping set");
    }
    Ok(sets)
}
