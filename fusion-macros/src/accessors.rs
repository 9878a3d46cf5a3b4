//! The types of a result: a batch with a method for each column, and a row with a field for each.

use crate::expand::rust_type;
use crate::parse::Type;
use fusion_core::{DataType, Field};
use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::{format_ident, quote};

/// `Batch` and `Row`, for the generated module, and how to write the latter for a lifetime `'a`.
pub fn types(fusion: &TokenTree, schema: &[Field]) -> (TokenStream, TokenStream) {
    let names = identifiers(schema);
    let docs: Vec<_> = schema.iter().map(|field| format!("The column {:?}.", field.name)).collect();
    let arrays: Vec<Ident> = schema.iter().map(|field| array(field.data_type)).collect();
    let positions: Vec<usize> = (0..schema.len()).collect();
    let locals: Vec<Ident> = positions.iter().map(|at| format_ident!("column{at}")).collect();
    let fields = schema.iter().map(|field| field_type(fusion, field));
    let borrows = schema.iter().any(|field| field.data_type.is_bytes());
    let row = if borrows { quote!(Row<'a>) } else { quote!(Row) };
    let items = quote! {
        /// Rows of the result, as Arrow has them.
        #[derive(Clone, Debug)]
        pub struct Batch(RecordBatch);

        /// One row of the result.
        #[derive(Clone, Debug, PartialEq)]
        pub struct #row {
            #(#[doc = #docs] pub #names: #fields,)*
        }

        impl Batch {
            #(
                #[doc = #docs]
                #[inline]
                pub fn #names(&self) -> &arrow::#arrays {
                    column(&self.0, #positions)
                }
            )*

            /// Its rows.
            #[inline]
            pub fn iter<'a>(&'a self) -> impl ExactSizeIterator<Item = #row> {
                #(let #locals = self.#names();)*
                (0..self.0.num_rows()).map(move |row| Row { #(#names: Cell::at(#locals, row)),* })
            }
        }

        impl ::core::ops::Deref for Batch {
            type Target = RecordBatch;

            #[inline]
            fn deref(&self) -> &RecordBatch {
                &self.0
            }
        }

        impl From<Batch> for RecordBatch {
            #[inline]
            fn from(batch: Batch) -> RecordBatch {
                batch.0
            }
        }

        impl TryFrom<RecordBatch> for Batch {
            type Error = Error;

            #[inline]
            fn try_from(batch: RecordBatch) -> Result<Batch> {
                checked(batch, &COMPILED).map(Batch)
            }
        }
    };
    (items, row)
}

fn array(of: DataType) -> Ident {
    let kind = match of {
        DataType::Decimal { .. } => "Decimal128",
        DataType::Date => "Date32",
        DataType::Timestamp | DataType::TimestampNtz => "TimestampMicrosecond",
        DataType::String => "StringView",
        DataType::Binary => "BinaryView",
        DataType::Array(_) => "List",
        DataType::Map(_) => "Map",
        DataType::Struct(_) => "Struct",
        _ => &format!("{of:?}"),
    };
    format_ident!("{kind}Array")
}

fn field_type(fusion: &TokenTree, &Field { data_type, nullable, .. }: &Field) -> TokenStream {
    let nested = match data_type {
        DataType::Array(_) => quote!(arrow::ArrayRef),
        DataType::Map(_) | DataType::Struct(_) => quote!(arrow::StructArray),
        _ => return rust_type(fusion, &Type { data_type, nullable }, true),
    };
    if nullable { quote!(Option<#nested>) } else { nested }
}

/// A distinct identifier for each column. Those whose names are identifiers keep them.
fn identifiers(schema: &[Field]) -> Vec<Ident> {
    let mut taken = ["iter", "self", "Self", "super", "crate", "_"].map(String::from).to_vec();
    let identifier = |field: &Field| {
        let mut word = word(&field.name);
        let is_another =
            |word: &String| *word != field.name && schema.iter().any(|other| other.name == *word);
        while taken.contains(&word) || is_another(&word) {
            word.push('_');
        }
        taken.push(word.clone());
        Ident::new_raw(&word, Span::call_site())
    };
    schema.iter().map(identifier).collect()
}

/// The name if it could be an identifier, or else its ASCII words joined by `_`.
fn word(name: &str) -> String {
    let is_letter = |each: char| each.is_alphanumeric() || each == '_';
    let plain = |each: char| each.is_ascii_alphanumeric() || each == '_';
    let is_word = name.chars().all(plain)
        || name.chars().all(is_letter) && syn::parse_str::<Ident>(name).is_ok();
    let words = name.split(|each| !plain(each)).filter(|word| !word.is_empty());
    let word = if is_word { name.to_owned() } else { words.collect::<Vec<_>>().join("_") };
    match word.chars().next() {
        None | Some('0'..='9') => format!("column_{word}"),
        _ => word,
    }
}
