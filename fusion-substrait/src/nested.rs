//! Lists, maps and structs: their types and literals, lambdas, and the relation that unnests.

use crate::relation::{Column, Relation};
use crate::{message::Message, plan::Converter, schema};
use fusion_core::packed::{self, Form, Value};
use fusion_core::{DataType, Expr, Options, Plan, Result, Scalar, invalid, unsupported};

fn value(literal: &Expr) -> Option<Value<'_>> {
    Value::of(literal.as_literal()?, literal.data_type())
}

fn write_array(out: &mut Vec<u8>, items: &[Expr], of: DataType) {
    packed::write_array(out, Form::of(of), items.iter().map(value));
}

fn common_type(items: &[Expr]) -> Result<DataType> {
    let first = items.first().map(Expr::data_type);
    let common = first.filter(|&first| items.iter().all(|item| item.data_type() == first));
    common.ok_or_else(|| invalid!("the values of a list or map literal must have one type"))
}

impl Converter<'_> {
    /// Reads the list, map or struct type in the field `kind` of `parent`.
    pub fn nested_type<'m>(
        &self,
        parent: &Message<'m>,
        kind: &'static str,
    ) -> Result<(Message<'m>, DataType)> {
        let shape = match kind {
            "list" | "empty_list" => schema::LIST_TYPE,
            "map" | "empty_map" => schema::MAP_TYPE,
            _ => schema::STRUCT_TYPE,
        };
        let details = parent.child(kind, shape)?;
        let read = |of: &Message| Ok(self.declared(of)?.data_type);
        let part = |name| read(&details.child(name, schema::TYPE)?);
        let data_type = match shape.name {
            "Type.List" => DataType::array(part("type")?),
            "Type.Map" => DataType::map(part("key")?, part("value")?),
            _ => {
                let fields = details.children("types", schema::TYPE)?;
                DataType::structure(fields.iter().map(read).collect::<Result<_>>()?)
            }
        }?;
        Ok((details, data_type))
    }

    /// Reads a `Literal` of a list, a map or a struct.
    pub fn nested_literal(
        &self,
        literal: &Message,
        kind: &'static str,
    ) -> Result<(Scalar, DataType)> {
        let all = |items: Vec<Message>| {
            items.iter().map(|own| self.literal(own)).collect::<Result<Vec<_>>>()
        };
        let parts =
            |shape, name| all(literal.child(kind, shape)?.children(name, schema::LITERAL)?);
        let (parts, of): (Vec<Vec<Expr>>, _) = match kind {
            "struct" => {
                let fields = parts(schema::STRUCT_VALUE, "fields")?;
                let of = DataType::structure(fields.iter().map(Expr::data_type).collect())?;
                (vec![fields], of)
            }
            "list" => {
                let elements = parts(schema::LIST_VALUE, "values")?;
                let of = DataType::array(common_type(&elements)?)?;
                (vec![elements], of)
            }
            "map" => {
                let map = literal.child(kind, schema::MAP_VALUE)?;
                let entries = map.children("key_values", schema::MAP_ENTRY)?;
                let half = |name| {
                    all(entries
                        .iter()
                        .map(|own| own.child(name, schema::LITERAL))
                        .collect::<Result<_>>()?)
                };
                let (keys, values) = (half("key")?, half("value")?);
                let of = DataType::map(common_type(&keys)?, common_type(&values)?)?;
                (vec![keys, values], of)
            }
            _ => (vec![Vec::new(); 2], self.nested_type(literal, kind)?.1),
        };
        let (mut out, types) = (Vec::new(), of.parts());
        match of {
            DataType::Array(_) => write_array(&mut out, &parts[0], types[0]),
            DataType::Map(_) => {
                packed::write_map(&mut out, |out, at| write_array(out, &parts[at], types[at]))
            }
            _ => {
                let fields = parts[0].iter().map(|own| (Form::of(own.data_type()), value(own)));
                packed::write_struct(&mut out, fields)
            }
        }
        Ok((Scalar::Bytes(out), of))
    }

    /// Reads a call of Fusion's `transform`: an array, any other values, and a lambda. That takes an
    /// element, its position and those values, and can refer to nothing else.
    pub fn transform(&mut self, call: &Message, input: &Relation) -> Result<Expr> {
        let arguments = call.children("arguments", schema::ARGUMENT)?;
        let (lambda, values) =
            arguments.split_last().ok_or_else(|| invalid!("transform needs a lambda"))?;
        let values = values.iter().map(|value| self.operand(value, "value", input));
        let values = values.collect::<Result<Vec<_>>>()?;
        let lambda = lambda.child("value", schema::EXPRESSION)?.child("lambda", schema::LAMBDA)?;
        let inputs = Expr::transform_inputs(&values)?;
        let declared = self.nested_type(&lambda, "parameters")?.1;
        if !declared.parts().iter().eq(inputs.iter().map(|input| &input.data_type)) {
            return Err(invalid!("a lambda's parameters, {declared}, are not what it is given"));
        }
        let outer = std::mem::replace(&mut self.in_lambda, true);
        let body = self.operand(&lambda, "body", &Relation::of(Plan::scan("", inputs))?);
        self.in_lambda = outer;
        Expr::transform(values, body?)
    }

    /// Reads an `ExtensionSingleRel` that unnests its input's last column, an array or a map.
    pub fn unnest(&mut self, rel: &Message) -> Result<Relation> {
        let url = rel.child("detail", schema::ANY)?.text("type_url")?;
        let outer = match url.rsplit('/').next() {
            Some("dev.fusion.Unnest") => false,
            Some("dev.fusion.UnnestOuter") => true,
            _ => return Err(unsupported!("the extension relation {url:?}")),
        };
        let Relation { plan, mut columns } = self.input(rel)?;
        let last = columns.last().ok_or_else(|| invalid!("there is no column to unnest"))?;
        let last = last.clone().value()?;
        let half = |name| Expr::call(name, vec![last.clone()], Options::ANSI);
        let arrays = match last.data_type() {
            DataType::Map(_) => vec![half("map_keys")?, half("map_values")?],
            _ => vec![last],
        };
        let (width, plan) = (plan.schema().len(), plan.unnest(arrays, outer)?);
        for added in width..plan.schema().len() {
            columns.push(Column::Value(plan.column(added)?));
        }
        Ok(Relation { plan, columns })
    }
}
