//! What was meant by a word from SQL, or by a misspelt one.

use super::{JOINS, Name, word};
use crate::mistakes::{nearest, unknown};
use syn::parse::ParseStream;
use syn::{Error, Result, Token};

/// Takes a semicolon, or says what was meant by the word in its place.
pub fn end_of_stage(input: ParseStream) -> Result<()> {
    if input.parse::<Option<Token![;]>>()?.is_some() {
        return Ok(());
    }
    let (found, span) = word(input);
    let remedy = match found.to_lowercase().as_str() {
        "and" => "write `&&`",
        "or" => "write `||`",
        "desc" => "write `key.desc()`",
        "asc" => "write `key.asc()`, or the key alone",
        "like" => "write `text.like(\"a%\")`",
        "in" => "write `value.is_in([first, second])`",
        "between" => "write `value.between(least, greatest)`",
        "is" => "write `value.is_null()` or `value.is_not_null()`",
        other => match nearest(other, ["aggregate", "partition"].into_iter()) {
            Some(near) if near != found => &format!("did you mean `{near}`?"),
            _ => "end the stage before this with `;`",
        },
    };
    Err(Error::new(span, remedy))
}

pub fn unknown_stage(name: Name) -> Error {
    let remedy = match name.text.as_str() {
        "where" | "having" => "write `filter`",
        "order" | "order_by" | "sort_by" => "write `sort by`",
        "group_by" => "write `group by`",
        "map" | "project" => "write `select` or `let`",
        "take" => "write `limit`",
        "distinct" => "write `group by { a, b }`",
        "use" | "fn" => "declare functions before `from`",
        "from" => "read another table within `join { .. }` or `union { .. }`",
        "" => "start a stage with a word such as `filter` or `select`",
        _ => {
            let stages =
                "filter let select group aggregate sort limit offset join union expand window";
            let joins = JOINS.iter().map(|join| join.0).chain(["cross"]);
            return unknown("stage", &name, stages.split(' ').chain(joins));
        }
    };
    Error::new(name.span, remedy)
}
