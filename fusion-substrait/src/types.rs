//! Types.

use crate::{message::Message, plan::Converter, schema};
use fusion_core::{DataType, Result, unsupported};

/// A type as a plan states it.
#[derive(Debug, Clone, Copy)]
pub struct Declared {
    pub data_type: DataType,
    pub nullable: bool,
    /// The length of a `fixedchar`, `varchar` or `fixedbinary`. Their values are never padded.
    pub length: Option<usize>,
}

impl Converter<'_> {
    /// Reads a `Type`.
    pub fn declared(&self, of: &Message) -> Result<Declared> {
        let kind = of.kind(&[])?;
        let plain = |data_type| Ok((of.child(kind, schema::PLAIN_TYPE)?, data_type, None));
        let sized = |data_type| {
            let details = of.child(kind, schema::SIZED_TYPE)?;
            let length = details.int("length")?;
            Ok((details, data_type, Some(length)))
        };
        let timestamp = |data_type| {
            let details = of.child(kind, schema::TIMESTAMP_TYPE)?;
            match details.int::<i32>("precision")? {
                6 => Ok((details, data_type, None)),
                other => Err(unsupported!("the type {kind} with precision {other}, not 6")),
            }
        };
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
        self.check_variation(&details, data_type)?;
        let nullability = ["UNSPECIFIED", "NULLABLE", "REQUIRED"];
        let nullable = details.choice("nullability", "NULLABILITY_", &nullability)? != "REQUIRED";
        Ok(Declared { data_type, nullable, length })
    }

    /// The `output_type` of a call. Not every producer gives one.
    pub fn output_type(&self, call: &Message) -> Result<Option<DataType>> {
        let declared = call.optional("output_type", schema::TYPE)?;
        declared.map(|of| Ok(self.declared(&of)?.data_type)).transpose()
    }

    /// Refuses a type or literal whose variation could give its values another meaning.
    pub fn check_variation(&self, details: &Message, data_type: DataType) -> Result<()> {
        match details.int("type_variation_reference")? {
            variation if self.producer.is_layout(variation, data_type) => Ok(()),
            variation => Err(unsupported!("the type variation {variation} of {data_type}")),
        }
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
