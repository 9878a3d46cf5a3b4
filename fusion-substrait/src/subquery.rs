//! Expressions that add a column to their relation's input: subqueries and window functions.

use crate::relation::Relation;
use crate::{join::keyless, message::Message, plan::Converter, schema};
use fusion_core::window::Window;
use fusion_core::{
    AggregateFunction, DataType, Expr, Join, JoinKey, JoinKind, Measure, Operator, Options, Plan,
    Result, Scalar, SortOrder, common_type, invalid, unsupported,
};

/// A relation's input, with more columns after its own.
pub struct Widened {
    plan: Plan,
    /// The partitions and order that its last window has left it in.
    sorted: Option<(Vec<Expr>, Order)>,
}

type Order = Vec<(Expr, SortOrder)>;

fn call(name: &str, args: impl Into<Vec<Expr>>) -> Result<Expr> {
    Expr::call(name, args.into(), Options::ANSI)
}

fn count(args: Vec<Expr>) -> Result<Measure> {
    Measure::new("count", AggregateFunction::Count, args, Options::ANSI)
}

fn is_positive(count: Expr) -> Result<Expr> {
    call("greater", [count, Expr::literal(Scalar::Int(0), DataType::Int64)?])
}

impl Converter<'_> {
    /// The plan that a relation's expressions read, once they all have been read.
    pub fn with_added(&mut self, input: Plan) -> Plan {
        self.widened.take().map_or(input, |widened| widened.plan)
    }

    /// Reads an `Expression.WindowFunction`.
    pub fn window_call(&mut self, call: &Message, input: &Relation) -> Result<Expr> {
        let (partition, order) =
            (self.operands(call, "partitions", input)?, self.sort_keys(call, input)?);
        let function = self.window_function(call, order.first().map(|key| &key.0), input)?;
        let sorted = Some((partition.clone(), order.clone()));
        let is_sorted = self.widened.as_ref().is_some_and(|last| last.sorted == sorted);
        let add = if is_sorted { Plan::window_of_sorted } else { Plan::window };
        let window = Window { partition, order, functions: vec![(String::new(), function)] };
        let plan = add(self.with_added(input.plan.clone()), window)?;
        let result = plan.column(plan.schema().len() - 1)?;
        self.widened = Some(Widened { plan, sorted });
        self.as_declared(call, result)
    }

    /// Reads a `Subquery`.
    pub fn subquery(&mut self, subquery: &Message, input: &Relation) -> Result<Expr> {
        match subquery.kind(&[])? {
            _ if self.in_lambda => Err(unsupported!("a subquery in a lambda")),
            "scalar" => {
                let rows =
                    self.only_column(&subquery.child("scalar", schema::SCALAR_SUBQUERY)?, "input")?;
                let [value] = self.add(input, one_value(rows)?, keyless(JoinKind::Inner, None))?;
                Ok(value)
            }
            "set_predicate" => {
                let predicate = subquery.child("set_predicate", schema::SET_PREDICATE)?;
                match predicate.choice(
                    "predicate_op",
                    "PREDICATE_OP_",
                    &["UNSPECIFIED", "EXISTS", "UNIQUE"],
                )? {
                    "EXISTS" => {}
                    other => return Err(unsupported!("the subquery predicate {other}")),
                }
                let first = self.inner(&predicate, "tuples")?.plan.limit(0, Some(1))?;
                let [exists] = self.add(input, first, keyless(JoinKind::Existence, None))?;
                Ok(exists)
            }
            _ => self.is_in(&subquery.child("in_predicate", schema::IN_SUBQUERY)?, input),
        }
    }

    fn is_in(&mut self, predicate: &Message, input: &Relation) -> Result<Expr> {
        let Ok([needle]) = <[Expr; 1]>::try_from(self.operands(predicate, "needles", input)?)
        else {
            return Err(unsupported!("an IN subquery of several columns"));
        };
        let rows = self.only_column(predicate, "haystack")?;
        let (value, from) = (rows.column(0)?, needle.data_type());
        let to = common_type(from, value.data_type());
        let to =
            to.ok_or_else(|| invalid!("IN cannot look for {from} among {}", value.data_type()))?;
        let (left, right) =
            (needle.clone().cast(to, Options::ANSI)?, value.clone().cast(to, Options::ANSI)?);
        let keys = vec![JoinKey { left, right, null_safe: false }];
        let [found] =
            self.add(input, rows.clone(), Join { keys, ..keyless(JoinKind::Existence, None) })?;
        let width = self.widened.as_ref().map_or(&input.plan, |own| &own.plan).schema();
        if !needle.nullable(width)? && !rows.schema()[0].nullable {
            return Ok(found);
        }
        // Without a match, a NULL on either side makes it unknown.
        let counts = rows.aggregate(Vec::new(), vec![count(Vec::new())?, count(vec![value])?])?;
        let [all, known] = self.add(input, counts, keyless(JoinKind::Inner, None))?;
        let seeks_null = call("and", [call("is_null", [needle])?, is_positive(all.clone())?])?;
        let is_unknown = call("or", [seeks_null, call("greater", [all, known])?])?;
        call("or", [found, call("and", [is_unknown, Expr::null(DataType::Boolean)])?])
    }

    fn inner(&mut self, parent: &Message, field: &'static str) -> Result<Relation> {
        let outer = self.widened.take();
        let relation = self.relation(&parent.child(field, schema::REL)?)?;
        self.widened = outer;
        Ok(relation)
    }

    fn only_column(&mut self, parent: &Message, field: &'static str) -> Result<Plan> {
        let Relation { plan, columns } = self.inner(parent, field)?;
        match &columns[..] {
            [only] => plan.project(vec![("value".into(), only.clone().value()?)]),
            all => Err(invalid!("a subquery for one value has {} columns", all.len())),
        }
    }

    /// Joins the input with a subquery, and gives the columns that this adds.
    fn add<const N: usize>(
        &mut self,
        input: &Relation,
        rows: Plan,
        join: Join,
    ) -> Result<[Expr; N]> {
        let plan = self.with_added(input.plan.clone());
        let (width, keeps_order) = (plan.schema().len(), is_sorted(&plan));
        let plan = plan.join_freely(rows, Join { keeps_order, ..join })?;
        let added =
            std::array::from_fn(|at| Expr::column(width + at, plan.schema()[width + at].data_type));
        self.widened = Some(Widened { plan, sorted: None });
        Ok(added)
    }
}

fn is_sorted(plan: &Plan) -> bool {
    match plan.operator() {
        Operator::Sort { .. } => true,
        Operator::Join { join, .. } if !join.keeps_order => false,
        Operator::Aggregate { .. } | Operator::Union => false,
        _ => plan.inputs().first().is_some_and(is_sorted),
    }
}

/// One row with the only value of `rows`, or NULL. More rows are an error.
fn one_value(rows: Plan) -> Result<Plan> {
    let mut below = &rows;
    while let Operator::Project(_) = below.operator() {
        below = &below.inputs()[0];
    }
    if matches!(below.operator(), Operator::Aggregate { keys, .. } if keys.is_empty()) {
        return Ok(rows);
    }
    let first =
        Measure::new("value", AggregateFunction::First, vec![rows.column(0)?], Options::ANSI)?;
    let both = rows.limit(0, Some(2))?.aggregate(Vec::new(), vec![first, count(Vec::new())?])?;
    let is_single = call("at_most_one", [both.column(1)?])?;
    both.filter(is_single)
}
