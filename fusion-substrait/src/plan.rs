//! The whole plan, and what its parts share.

use crate::extensions::Extensions;
use crate::relation::{Column, Relation};
use crate::subquery::Widened;
use crate::{INPUT_TABLE, message::Message, producer::Producer, schema};
use fusion_core::{DataType, Expr, Field, Plan, Query, Result, Signature, invalid, unsupported};
use std::collections::HashMap;

/// Converts the parts of one plan. Each kind of part adds its methods in a file of its own.
pub struct Converter<'a> {
    pub extensions: Extensions<'a>,
    pub producer: Producer,
    /// The minor number of the specification that the plan follows, or 0.
    pub version: u32,
    /// Whether a projection gives its expressions alone, without its input's columns before them.
    pub projections_replace: bool,
    /// Whether references are to the parameters of a lambda.
    pub in_lambda: bool,
    /// The input of the relation that is being read, with what its expressions have added.
    pub widened: Option<Widened>,
    /// What each dynamic parameter met so far stands for.
    bound: HashMap<u32, Expr>,
    parameters: Vec<Field>,
}

pub fn convert(plan: &Message, users: &[Signature]) -> Result<Query> {
    plan.optional("advanced_extensions", schema::ADVANCED)?;
    let mut standard = Converter::new(plan, users)?;
    match standard.query(plan) {
        // Early DuckDB plans carry the same version as later ones. But they end in a projection,
        // so that read by the standard they have more columns than names.
        Err(error) if standard.producer == Producer::DuckDb => {
            let mut early = Converter { projections_replace: true, ..Converter::new(plan, users)? };
            early.query(plan).map_err(|_| error)
        }
        result => result,
    }
}

/// Reads an `ExtendedExpression` as a projection of [`INPUT_TABLE`].
pub fn convert_expressions(extended: &Message, users: &[Signature]) -> Result<Query> {
    extended.optional("advanced_extensions", schema::ADVANCED)?;
    let mut converter = Converter::new(extended, users)?;
    let (fields, columns) =
        converter.schema(&extended.child("base_schema", schema::NAMED_STRUCT)?)?;
    let input = Relation { plan: Plan::scan(INPUT_TABLE, fields), columns };
    let (mut columns, mut names) = (Vec::new(), Vec::new());
    for referred in extended.children("referred_expr", schema::REFERRED)? {
        columns.push(converter.column(&referred.child("expression", schema::EXPRESSION)?, &input)?);
        names.extend(referred.texts("output_names")?);
    }
    if columns.is_empty() {
        return Err(invalid!("the ExtendedExpression has no expression"));
    }
    converter.named(Relation { columns, ..input }, (!names.is_empty()).then_some(names))
}

impl<'a> Converter<'a> {
    fn new(plan: &Message<'a>, users: &'a [Signature]) -> Result<Self> {
        let (producer, version) = match plan.optional("version", schema::VERSION)? {
            Some(version) => (version.text("producer")?, version.int("minor_number")?),
            None => ("", 0),
        };
        Ok(Converter {
            extensions: Extensions::of(plan, users)?,
            producer: Producer::named(producer),
            version,
            projections_replace: false,
            in_lambda: false,
            widened: None,
            bound: HashMap::new(),
            parameters: Vec::new(),
        })
    }

    fn query(&mut self, plan: &Message) -> Result<Query> {
        for binding in plan.children("parameter_bindings", schema::BINDING)? {
            let value = self.literal(&binding.child("value", schema::LITERAL)?)?;
            self.bound.insert(binding.int("parameter_anchor")?, value);
        }
        let relations = plan.children("relations", schema::PLAN_REL)?;
        let top = match &relations[..] {
            [only] => only,
            [] => return Err(invalid!("the plan has no relation")),
            _ => return Err(unsupported!("a plan of {} relations", relations.len())),
        };
        let (relation, names) = match top.kind(&[])? {
            "root" => {
                let root = top.child("root", schema::ROOT)?;
                (self.input(&root)?, Some(root.texts("names")?))
            }
            _ => (self.relation(&top.child("rel", schema::REL)?)?, None),
        };
        self.named(relation, names)
    }

    /// The query that gives the columns of `relation` under these names.
    fn named(&mut self, relation: Relation, names: Option<Vec<&str>>) -> Result<Query> {
        // Names go depth first, so a struct has one before those of its fields.
        let (mut values, mut count) = (Vec::new(), 0);
        for column in &relation.columns {
            count += usize::from(matches!(column, Column::Struct(_)));
            for value in column.values()? {
                let own = count..count + 1 + value.data_type().inner_names();
                count = own.end;
                values.push((own, value.clone()));
            }
        }
        let names: Vec<String> = match names {
            Some(names) if names.len() != count => {
                let names = names.len();
                return Err(invalid!("the plan's root has {names} names for {count} columns"));
            }
            Some(names) => names.into_iter().map(String::from).collect(),
            None => (0..count).map(|position| format!("c{position}")).collect(),
        };
        let within = values.iter().map(|(own, _)| names[own.start + 1..own.end].to_vec()).collect();
        let columns = values.into_iter().map(|(own, value)| (names[own.start].clone(), value));
        let plan = relation.plan.project(columns.collect())?.with_inner_names(within)?;
        Query::new(plan, std::mem::take(&mut self.parameters))
    }

    /// A dynamic parameter. Unless the plan binds it, the query takes it under its number.
    pub fn parameter(&mut self, reference: u32, data_type: DataType) -> Result<Expr> {
        let value = self.bound.entry(reference).or_insert_with(|| {
            self.parameters.push(Field::new(reference.to_string(), data_type, true));
            Expr::parameter(self.parameters.len() - 1, data_type)
        });
        match value.data_type() {
            known if known == data_type => Ok(value.clone()),
            known => Err(invalid!("parameter {reference} is both {known} and {data_type}")),
        }
    }
}
