//! Relations that put rows of several shapes or sources one after another.

use crate::relation::{Column, Relation};
use crate::{join::keyless, message::Message, plan::Converter, schema};
use fusion_core::{
    DataType, Expr, Field, Join, JoinKey, JoinKind, Options, Plan, Result, Scalar, invalid,
    unsupported,
};

impl Converter<'_> {
    pub fn set(&mut self, set: &Message) -> Result<Relation> {
        const OPERATIONS: &[&str] = &[
            "UNSPECIFIED",
            "MINUS_PRIMARY",
            "MINUS_MULTISET",
            "INTERSECTION_PRIMARY",
            "INTERSECTION_MULTISET",
            "UNION_DISTINCT",
            "UNION_ALL",
            "MINUS_PRIMARY_ALL",
            "INTERSECTION_MULTISET_ALL",
        ];
        let (operation, mut inputs) = (set.choice("op", "SET_OP_", OPERATIONS)?, Vec::new());
        for input in set.children("inputs", schema::REL)? {
            let Relation { plan, columns } = self.relation(&input)?;
            inputs.push(plan.project(numbered(columns.into_iter().map(Column::value))?)?);
        }
        let all = Plan::union(inputs.clone())?;
        let (primary, others) = (inputs.remove(0), inputs);
        Relation::of(match operation {
            "UNION_ALL" => all,
            "UNION_DISTINCT" => distinct(all)?,
            "MINUS_PRIMARY" => distinct(by_rows(primary, Plan::union(others)?, JoinKind::Anti)?)?,
            "INTERSECTION_PRIMARY" => {
                distinct(by_rows(primary, Plan::union(others)?, JoinKind::Semi)?)?
            }
            "INTERSECTION_MULTISET" => distinct(
                others
                    .into_iter()
                    .try_fold(primary, |rows, other| by_rows(rows, other, JoinKind::Semi))?,
            )?,
            other => return Err(unsupported!("the set operation {other}")),
        })
    }

    /// Reads a `VirtualTable` with these columns.
    pub fn constants(&mut self, table: &Message, fields: &[Field]) -> Result<Plan> {
        let (nothing, mut rows) = (Relation::of(Plan::one_row())?, Vec::new());
        for row in table.children("values", schema::STRUCT_VALUE)? {
            let values = row.children("fields", schema::LITERAL)?;
            rows.push(values.iter().map(|value| self.literal(value)).collect::<Result<Vec<_>>>()?);
        }
        for row in table.children("expressions", schema::STRUCT_VALUE)? {
            rows.push(self.operands(&row, "fields", &nothing)?);
        }
        let is_empty = rows.is_empty();
        rows.extend(
            is_empty.then(|| fields.iter().map(|field| Expr::null(field.data_type)).collect()),
        );
        let typed = |row: Vec<Expr>| match row.len() == fields.len() {
            true => numbered(
                row.into_iter()
                    .zip(fields)
                    .map(|(value, field)| value.cast(field.data_type, Options::ANSI)),
            ),
            false => Err(invalid!(
                "a row of {} values in a table of {} columns",
                row.len(),
                fields.len()
            )),
        };
        let projections = rows.into_iter().map(typed).collect::<Result<_>>()?;
        nothing.plan.expand(projections)?.filter(Expr::boolean(!is_empty))
    }

    pub fn expand(&mut self, expand: &Message) -> Result<Relation> {
        let (input, mut fields, mut copies) = (self.input(expand)?, Vec::new(), None);
        for field in expand.children("fields", schema::EXPAND_FIELD)? {
            fields.push(match field.optional("switching_field", schema::SWITCHING)? {
                Some(switching) => {
                    let values = self.operands(&switching, "duplicates", &input)?;
                    if values.is_empty() || *copies.get_or_insert(values.len()) != values.len() {
                        return Err(invalid!(
                            "the switching fields of an ExpandRel differ in length"
                        ));
                    }
                    values
                }
                None => vec![self.operand(&field, "consistent_field", &input)?],
            });
        }
        for undefined in input.columns.into_iter().skip(fields.len()) {
            fields.push(vec![undefined.value()?]);
        }
        let projection = |copy: usize| {
            let ordinal = Expr::literal(Scalar::Int(copy as i128), DataType::Int32);
            numbered(
                fields
                    .iter()
                    .map(|values| Ok(values[copy % values.len()].clone()))
                    .chain([ordinal]),
            )
        };
        Relation::of(
            input.plan.expand((0..copies.unwrap_or(1)).map(projection).collect::<Result<_>>()?)?,
        )
    }
}

fn distinct(plan: Plan) -> Result<Plan> {
    let keys = numbered((0..plan.schema().len()).map(|at| plan.column(at)))?;
    plan.aggregate(keys, Vec::new())
}

fn by_rows(left: Plan, right: Plan, kind: JoinKind) -> Result<Plan> {
    let columns = left.schema().len();
    by_first_columns(left, right, kind, columns)
}

/// Joins the rows whose first columns are not distinct.
pub fn by_first_columns(left: Plan, right: Plan, kind: JoinKind, columns: usize) -> Result<Plan> {
    let key =
        |at| Ok(JoinKey { left: left.column(at)?, right: right.column(at)?, null_safe: true });
    let keys = (0..columns).map(key).collect::<Result<_>>()?;
    left.join(right, Join { keys, ..keyless(kind, None) })
}

pub fn numbered(values: impl Iterator<Item = Result<Expr>>) -> Result<Vec<(String, Expr)>> {
    values.enumerate().map(|(position, value)| Ok((format!("c{position}"), value?))).collect()
}
