//! Types as a description spells them.

use super::{Name, accept, word};
use crate::mistakes::unknown;
use fusion_core::DataType;
use syn::parse::{Parse, ParseStream, Parser};
use syn::{Error, LitInt, Result, Token};

/// `T` or `Option<T>`.
pub struct Type {
    pub data_type: DataType,
    pub nullable: bool,
}

const TYPES: &[(&str, DataType)] = &[
    ("bool", DataType::Boolean),
    ("i8", DataType::Int8),
    ("i16", DataType::Int16),
    ("i32", DataType::Int32),
    ("i64", DataType::Int64),
    ("f32", DataType::Float32),
    ("f64", DataType::Float64),
    ("Date", DataType::Date),
    ("Timestamp", DataType::Timestamp),
    ("TimestampNtz", DataType::TimestampNtz),
    ("String", DataType::String),
    ("Binary", DataType::Binary),
];

/// The type that a word names.
pub fn type_named(word: &str) -> Option<DataType> {
    TYPES.iter().find(|(name, _)| *name == word).map(|&(_, data_type)| data_type)
}

/// A type as a description spells it.
pub fn spelling(data_type: DataType) -> String {
    match data_type.digits() {
        Some((precision, scale)) => format!("Decimal<{precision}, {scale}>"),
        None => TYPES.iter().filter(|(_, of)| *of == data_type).map(|(name, _)| *name).collect(),
    }
}

impl Parse for Type {
    fn parse(input: ParseStream) -> Result<Self> {
        if !accept(input, "Option") {
            return Ok(Type { data_type: data_type(input)?, nullable: false });
        }
        input.parse::<Token![<]>()?;
        let data_type = data_type(input)?;
        input.parse::<Token![>]>()?;
        Ok(Type { data_type, nullable: true })
    }
}

/// Reads a type that stands within an expression.
pub fn type_in(tokens: &impl quote::ToTokens) -> Result<DataType> {
    Ok(Type::parse.parse2(tokens.to_token_stream())?.data_type)
}

pub(super) fn data_type(input: ParseStream) -> Result<DataType> {
    let (name, span) = word(input);
    if name != "Decimal" {
        return type_named(&name).ok_or_else(|| unknown_type(Name { text: name, span }));
    }
    if input.parse::<Option<Token![<]>>()?.is_none() {
        return Err(Error::new(span, "give the precision and scale, as in `Decimal<15, 2>`"));
    }
    let digits = || input.parse::<LitInt>()?.base10_parse::<i64>();
    let (precision, _, scale) = (digits()?, input.parse::<Token![,]>()?, digits()?);
    input.parse::<Token![>]>()?;
    DataType::decimal(precision, scale).map_err(|error| Error::new(span, error))
}

fn unknown_type(name: Name) -> Error {
    let instead = match name.text.as_str() {
        "u8" => "i16",
        "u16" => "i32",
        "u32" | "usize" | "isize" => "i64",
        "u64" => "Decimal<20, 0>",
        "i128" | "u128" => "Decimal<38, 0>",
        "str" | "char" | "Utf8" => "String",
        "Vec" => "Binary",
        "" => return Error::new(name.span, "write a type, such as `i64` or `String`"),
        _ => {
            return unknown(
                "type",
                &name,
                TYPES.iter().map(|of| of.0).chain(["Decimal", "Option"]),
            );
        }
    };
    Error::new(name.span, format!("no type `{}`: write `{instead}`", name.text))
}
