//! The grammar of a description. Expressions are Rust's, so `syn` parses them.

mod function;
mod hints;
mod types;

pub use function::{Function, Passed};
pub use types::{Type, spelling, type_in, type_named};

use fusion_core::{Field, JoinKind, Options};
use hints::{end_of_stage, unknown_stage};
use proc_macro2::{Span, TokenTree};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::{Attribute, Error, Expr, Ident, LitInt, LitStr, Result, Token, Visibility};

/// All that stands inside `pipeline! { .. }`.
pub struct Description {
    /// How the user's crate names `fusion`.
    pub fusion: TokenTree,
    pub attributes: Vec<Attribute>,
    pub options: Options,
    pub visibility: Visibility,
    pub name: Ident,
    pub parameters: Vec<Parameter>,
    pub functions: Vec<Function>,
    pub body: Body,
}

/// A source and what becomes of its rows.
pub struct Body {
    pub source: Source,
    /// Each with the span of its keyword.
    pub stages: Vec<(Span, Stage)>,
}

/// A field of the struct.
pub struct Parameter {
    pub attributes: Vec<Attribute>,
    pub visibility: Visibility,
    pub ident: Ident,
    pub field: Field,
}

/// `from table { column: Type, .. }`
pub struct Source {
    pub table: Name,
    pub columns: Vec<(Name, Type)>,
}

/// What follows the source.
pub enum Stage {
    Filter(Expr),
    Let(Named),
    Select(Vec<Named>),
    Aggregate {
        keys: Vec<Named>,
        measures: Vec<Named>,
    },
    Sort(Vec<Expr>),
    Limit {
        offset: u64,
        count: Option<u64>,
    },
    /// An existence join has the name of its column.
    Join {
        kind: JoinKind,
        right: Box<Body>,
        condition: Option<Expr>,
        mark: Option<Name>,
    },
    Union(Box<Body>),
    Expand(Vec<Vec<Named>>),
    Window {
        functions: Vec<Named>,
        partition: Vec<Expr>,
        order: Vec<Expr>,
    },
}

/// The words that may stand before `join`, besides `cross`.
const JOINS: &[(&str, JoinKind)] = &[
    ("inner", JoinKind::Inner),
    ("left", JoinKind::Left),
    ("right", JoinKind::Right),
    ("full", JoinKind::Full),
    ("semi", JoinKind::Semi),
    ("anti", JoinKind::Anti),
    ("not_in", JoinKind::NullAwareAnti),
    ("mark", JoinKind::Existence),
];

/// An identifier, or any text in quotes.
#[derive(Clone)]
pub struct Name {
    pub text: String,
    pub span: Span,
}

/// `name: value`, or a column by its name alone.
pub struct Named {
    pub name: Name,
    pub value: Option<Expr>,
}

impl Parse for Description {
    fn parse(input: ParseStream) -> Result<Self> {
        let (fusion, _) = (input.parse()?, input.parse::<Token![;]>()?);
        let mut functions = Vec::new();
        function::declarations(input, &mut functions)?;
        let (modes, attributes): (Vec<_>, _) = Attribute::parse_outer(input)?
            .into_iter()
            .partition(|attribute| attribute.path().is_ident("mode"));
        let options = match &modes[..] {
            [] => Options::ANSI,
            [mode] => mode.parse_args_with(options)?,
            [_, second, ..] => return Err(Error::new_spanned(second, "keep only one `mode`")),
        };
        let visibility = input.parse()?;
        expect(input, "struct", "a pipeline starts with `struct Name;` or `struct Name { .. }`")?;
        let name = input.parse()?;
        let parameters = match input.parse::<Option<Token![;]>>()? {
            Some(_) => Vec::new(),
            None => braced_list(input, Parameter::parse)?,
        };
        function::declarations(input, &mut functions)?;
        let body = input.parse()?;
        Ok(Description {
            fusion,
            attributes,
            options,
            visibility,
            name,
            parameters,
            functions,
            body,
        })
    }
}

impl Parse for Body {
    fn parse(input: ParseStream) -> Result<Self> {
        let (source, mut stages) = (input.parse()?, Vec::new());
        while !input.is_empty() {
            end_of_stage(input)?;
            if !input.is_empty() {
                stages.push((input.span(), input.parse()?));
            }
        }
        Ok(Body { source, stages })
    }
}

fn braced_body(input: ParseStream) -> Result<Box<Body>> {
    if !input.peek(syn::token::Brace) {
        return Err(input.error("put the other rows in braces: `{ from table { column: Type } }`"));
    }
    let content;
    syn::braced!(content in input);
    content.parse()
}

/// What follows the word `join`.
fn join(input: ParseStream, kind: JoinKind) -> Result<Stage> {
    let mut mark = None;
    if kind == JoinKind::Existence {
        mark = Some(input.parse()?);
        input.parse::<Token![=]>()?;
    }
    let right = braced_body(input)?;
    expect(input, "on", "say which rows match, as in `on a == b`, or write `cross join`")?;
    Ok(Stage::Join { kind, right, condition: Some(input.parse()?), mark })
}

/// `by` and a list of expressions.
fn keys(input: ParseStream, remedy: &str) -> Result<Vec<Expr>> {
    expect(input, "by", remedy)?;
    Ok(Punctuated::<_, Token![,]>::parse_separated_nonempty(input)?.into_iter().collect())
}

fn options(input: ParseStream) -> Result<Options> {
    match word(input) {
        (word, _) if word == "ansi" => Ok(Options::ANSI),
        (word, _) if word == "legacy" => Ok(Options::LEGACY),
        (word, _) if word == "try" => Ok(Options::TRY),
        (_, span) => Err(Error::new(span, "the mode is `ansi`, `legacy` or `try`")),
    }
}

impl Parse for Parameter {
    fn parse(input: ParseStream) -> Result<Self> {
        let (attributes, visibility) = (Attribute::parse_outer(input)?, input.parse()?);
        let (ident, _) = (input.parse::<Ident>()?, input.parse::<Token![:]>()?);
        let Type { data_type, nullable } = input.parse()?;
        let field = Field::new(ident.unraw().to_string(), data_type, nullable);
        Ok(Parameter { attributes, visibility, ident, field })
    }
}

impl Parse for Source {
    fn parse(input: ParseStream) -> Result<Self> {
        expect(input, "from", "name the input first: `from table { column: Type };`")?;
        let column = |input: ParseStream| {
            let name: Name = input.parse()?;
            let remedy = format!("give its type, as in `{}: i64`", name.text);
            input.parse::<Token![:]>().map_err(|_| Error::new(name.span, remedy))?;
            Ok((name, input.parse()?))
        };
        Ok(Source { table: input.parse()?, columns: braced_list(input, column)? })
    }
}

impl Parse for Stage {
    fn parse(input: ParseStream) -> Result<Self> {
        let (keyword, span) = word(input);
        let count = || {
            let count = input.parse::<LitInt>().and_then(|count| count.base10_parse::<u64>());
            count.map_err(|error| Error::new(error.span(), "write the number of rows as a literal"))
        };
        let columns = || braced_list(input, Named::parse);
        Ok(match keyword.as_str() {
            "filter" => Stage::Filter(input.parse()?),
            "let" => {
                let (name, remedy) =
                    (input.parse()?, "write `let name = value`, or `value as Type`");
                input.parse::<Token![=]>().map_err(|error| Error::new(error.span(), remedy))?;
                Stage::Let(Named { name, value: Some(input.parse()?) })
            }
            "select" => Stage::Select(columns()?),
            "group" => {
                expect(input, "by", "write `group by { key, .. }`")?;
                let keys = columns()?;
                let measures = if accept(input, "aggregate") { columns()? } else { Vec::new() };
                Stage::Aggregate { keys, measures }
            }
            "aggregate" => Stage::Aggregate { keys: Vec::new(), measures: columns()? },
            "sort" => Stage::Sort(keys(input, "write `sort by key, ..`")?),
            "join" => join(input, JoinKind::Inner)?,
            "cross" => {
                expect(input, "join", "write `cross join { from .. }`")?;
                let right = braced_body(input)?;
                Stage::Join { kind: JoinKind::Inner, right, condition: None, mark: None }
            }
            kind if let Some(&(_, kind)) = JOINS.iter().find(|(name, _)| *name == kind) => {
                expect(input, "join", &format!("write `{keyword} join`"))?;
                join(input, kind)?
            }
            "union" => Stage::Union(braced_body(input)?),
            "expand" => {
                let more = std::iter::from_fn(|| input.peek(syn::token::Brace).then(columns));
                Stage::Expand([columns()].into_iter().chain(more).collect::<Result<_>>()?)
            }
            "window" => {
                let clause = |word: &str| match accept(input, word) {
                    true => keys(input, &format!("write `{word} by key, ..`")),
                    false => Ok(Vec::new()),
                };
                let (functions, partition) = (columns()?, clause("partition")?);
                Stage::Window { functions, partition, order: clause("sort")? }
            }
            "limit" => Stage::Limit {
                count: Some(count()?),
                offset: if accept(input, "offset") { count()? } else { 0 },
            },
            "offset" => Stage::Limit { offset: count()?, count: None },
            _ => return Err(unknown_stage(Name { text: keyword, span })),
        })
    }
}

impl Parse for Name {
    fn parse(input: ParseStream) -> Result<Self> {
        Ok(match input.parse::<Option<LitStr>>()? {
            Some(text) => Name { text: text.value(), span: text.span() },
            None => Name::from(&input.parse()?),
        })
    }
}

impl From<&Ident> for Name {
    fn from(ident: &Ident) -> Name {
        Name { text: ident.unraw().to_string(), span: ident.span() }
    }
}

impl Parse for Named {
    fn parse(input: ParseStream) -> Result<Self> {
        let name: Name = input.parse()?;
        if input.is_empty() || input.peek(Token![,]) {
            return Ok(Named { name, value: None });
        }
        match input.parse::<Option<Token![:]>>()? {
            Some(_) => Ok(Named { name, value: Some(input.parse()?) }),
            None => Err(Error::new(name.span, "give the column a name: `name: expression`")),
        }
    }
}

fn braced_list<T>(input: ParseStream, item: fn(ParseStream) -> Result<T>) -> Result<Vec<T>> {
    if !input.peek(syn::token::Brace) {
        return Err(input.error("put the list in braces, as in `{ a, b }`"));
    }
    let content;
    syn::braced!(content in input);
    Ok(content.parse_terminated(item, Token![,])?.into_iter().collect())
}

/// Takes the next word, or nothing if something else is next.
fn word(input: ParseStream) -> (String, Span) {
    let span = input.span();
    (Ident::parse_any(input).map(|word| word.to_string()).unwrap_or_default(), span)
}

fn accept(input: ParseStream, keyword: &str) -> bool {
    word(&input.fork()).0 == keyword && word(input).0 == keyword
}

fn expect(input: ParseStream, keyword: &str, remedy: &str) -> Result<()> {
    accept(input, keyword).then_some(()).ok_or_else(|| input.error(remedy))
}
