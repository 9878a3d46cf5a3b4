//! Types.

use crate::{message::Message, plan::Converter, schema};
use fusion_core::{DataType, Expr, Options, Result, unsupported};

/// A type as a plan states it.
#[derive(Debug, Clone, Copy)]
pub struct Declared {
    pub data_type: DataType,
    pub nullable: bool,
    /// The length of a `fixedchar`, `varchar` or `fixedbinary`. Their values are never padded.
    pub length: Option<usize>,
    /// Whether it is an unsigned integer, which the engine holds in the next wider type.
    pub unsigned: bool,
    /// What the values of a timestamp are multiples of. 1 for other types.
    pub micros_per_unit: i64,
}

impl Converter<'_> {
    /// Reads the `Type` of values that come from outside the plan.
    pub fn declared(&self, of: &Message) -> Result<Declared> {
        match timestamp_digits(of)? {
            digits @ 7.. => Err(unsupported!("a timestamp with {digits} digits after the seconds")),
            _ => self.computed(of),
        }
    }

    /// Reads the `Type` of a result. A timestamp may have any precision, since all that goes into
    /// it is whole microseconds.
    pub fn computed(&self, of: &Message) -> Result<Declared> {
        let kind = of.kind(&[])?;
        if let Some(map) = of.optional("map", schema::MAP_TYPE)?
            && self.producer.is_dictionary(map.int("type_variation_reference")?)
        {
            return self.declared(&map.child("value", schema::TYPE)?);
        }
        let plain = |data_type| Ok((of.child(kind, schema::PLAIN_TYPE)?, data_type, None));
        let sized = |data_type| {
            let details = of.child(kind, schema::SIZED_TYPE)?;
            let length = details.int("length")?;
            Ok((details, data_type, Some(length)))
        };
        let timestamp = |data_type| Ok((of.child(kind, schema::TIMESTAMP_TYPE)?, data_type, None));
        let (details, data_type, length) = match kind {
            "bool" => plain(DataType::Boolean),
            "i8" => plain(DataType::Int8),
            "i16" => plain(DataType::Int16),
            "i32" => plain(DataType::Int32),
            "i64" => plain(DataType::Int64),
            "fp32" => plain(DataType::Float32),
            "fp64" => plain(DataType::Float64),
            "string" => plain(DataType::String),
            "binary" => plain(DataType::Binary),
            "date" => plain(DataType::Date),
            "timestamp" => plain(DataType::TimestampNtz),
            "timestamp_tz" => plain(DataType::Timestamp),
            "fixed_char" | "varchar" => sized(DataType::String),
            "fixed_binary" => sized(DataType::Binary),
            "precision_timestamp" => timestamp(DataType::TimestampNtz),
            "precision_timestamp_tz" => timestamp(DataType::Timestamp),
            "decimal" => of.child(kind, schema::DECIMAL_TYPE).and_then(|details| {
                let data_type = decimal(&details)?;
                Ok((details, data_type, None))
            }),
            "list" | "map" | "struct" => {
                self.nested_type(of, kind).map(|(own, of)| (own, of, None))
            }
            _ => Err(unsupported!("the type {kind}")),
        }?;
        let wider = self.unsigned(&details, data_type)?;
        let nullability = ["UNSPECIFIED", "NULLABLE", "REQUIRED"];
        let nullable = details.choice("nullability", "NULLABILITY_", &nullability)? != "REQUIRED";
        Ok(Declared {
            data_type: wider.unwrap_or(data_type),
            nullable,
            length,
            unsigned: wider.is_some(),
            micros_per_unit: 10i64.pow(6u32.saturating_sub(timestamp_digits(of)?)),
        })
    }

    /// The `output_type` of a call. Not every producer gives one.
    pub fn declared_output(&self, call: &Message) -> Result<Option<Declared>> {
        call.optional("output_type", schema::TYPE)?.map(|of| self.computed(&of)).transpose()
    }

    /// The same, but an unsigned one is left to the function, so that a rank stays an `i64`.
    pub fn output_type(&self, call: &Message) -> Result<Option<DataType>> {
        Ok(self.declared_output(call)?.filter(|of| !of.unsigned).map(|of| of.data_type))
    }

    /// Casts the result of a call to its `output_type`.
    pub fn as_declared(&self, call: &Message, result: Expr) -> Result<Expr> {
        let declared = self.output_type(call)?.unwrap_or(result.data_type());
        result.cast(declared, Options::ANSI)
    }

    /// The type that holds a type or literal whose variation makes it unsigned. Any other variation
    /// that could give its values another meaning is refused.
    pub fn unsigned(&self, details: &Message, data_type: DataType) -> Result<Option<DataType>> {
        let variation = details.int("type_variation_reference")?;
        match data_type {
            _ if self.producer.is_layout(variation, data_type) => Ok(None),
            _ if !self.producer.is_unsigned(variation, data_type) => {
                Err(unsupported!("the type variation {variation} of {data_type}"))
            }
            DataType::Int8 => Ok(Some(DataType::Int16)),
            DataType::Int16 => Ok(Some(DataType::Int32)),
            DataType::Int32 => Ok(Some(DataType::Int64)),
            _ => DataType::decimal(20, 0).map(Some),
        }
    }
}

/// The digits after the seconds of a `Type` that states them. 6 for any other.
fn timestamp_digits(of: &Message) -> Result<u32> {
    match of.kind(&[])? {
        kind @ ("precision_timestamp" | "precision_timestamp_tz") => {
            of.child(kind, schema::TIMESTAMP_TYPE)?.int("precision")
        }
        _ => Ok(6),
    }
}

/// The type of a decimal type or literal.
pub fn decimal(details: &Message) -> Result<DataType> {
    DataType::decimal(details.int::<i32>("precision")?, details.int::<i32>("scale")?)
}

/// The field types of a `Type` that is a struct.
pub fn struct_fields<'a>(of: &Message<'a>) -> Result<Option<Vec<Message<'a>>>> {
    let fields = of.optional("struct", schema::STRUCT_TYPE)?;
    fields.map(|fields| fields.children("types", schema::TYPE)).transpose()
}

/// How many of a schema's names belong to the fields nested within a `Type`.
pub fn nested_names(of: &Message) -> Result<usize> {
    let within = |container, shape, part| {
        nested_names(&of.child(container, shape)?.child(part, schema::TYPE)?)
    };
    match of.kind(&[])? {
        "list" => within("list", schema::LIST_TYPE, "type"),
        "map" => {
            Ok(within("map", schema::MAP_TYPE, "key")? + within("map", schema::MAP_TYPE, "value")?)
        }
        _ => struct_fields(of)?.iter().flatten().map(|field| Ok(1 + nested_names(field)?)).sum(),
    }
}
