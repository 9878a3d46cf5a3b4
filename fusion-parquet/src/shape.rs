//! Matches a nested type with a file's schema, in each of the layouts that writers have used.

use crate::convert::{Conversion, Stored};
use crate::{MissingColumns, ReadOptions};
use fusion_core::{DataType, Field, Result, invalid, unsupported};
use fusion_runtime::arrow::{import_type, inner_names};
use parquet::arrow::parquet_to_arrow_schema;
use parquet::basic::{ConvertedType, Repetition};
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};

/// Where a value and its parts are in a file.
pub struct Shape {
    pub kind: Kind,
    /// The definition level from which it is not NULL.
    pub present: u8,
    /// The first of its leaves, among those that the column reads.
    pub leaf: usize,
}

pub enum Kind {
    Leaf,
    /// A struct's field that the file lacks.
    Missing(DataType),
    /// An array's element, or a map's key and value. They are a level further in both ways.
    Repeated(Vec<Shape>),
    Struct(Vec<Shape>),
}

/// A nested column of one file.
pub struct NestedColumn {
    pub shape: Shape,
    /// The file's leaves that it reads, by position.
    pub leaves: Vec<(usize, Conversion)>,
}

/// How a leaf is read as a type.
pub type Converter<'a> = &'a dyn Fn(usize, DataType) -> Result<Conversion>;

struct Matcher<'a> {
    names: std::slice::Iter<'a, String>,
    options: &'a ReadOptions,
    convert: Converter<'a>,
    leaves: Vec<(usize, Conversion)>,
}

impl NestedColumn {
    /// Matches `field` with the one at `at` among a file's columns.
    pub fn new(
        field: &Field,
        columns: &[TypePtr],
        at: usize,
        options: &ReadOptions,
        convert: Converter<'_>,
    ) -> Result<Self> {
        let mut matcher =
            Matcher { names: field.inner_names.iter(), options, convert, leaves: Vec::new() };
        let shape = matcher.field(columns, at, 0, field.data_type, 0)?;
        Ok(NestedColumn { shape, leaves: matcher.leaves })
    }
}

/// A nested column with the types that it has if no others are asked for, if it can be read.
pub fn natural(stored: &TypePtr) -> Option<Field> {
    let alone = Type::group_type_builder("").with_fields(vec![stored.clone()]).build().ok()?;
    let schema = SchemaDescriptor::new(alone.into());
    let arrow = crate::guarded("the schema", || parquet_to_arrow_schema(&schema, None)).ok()?;
    let arrow = arrow.fields().first()?.data_type();
    let field = Field::new(stored.name(), import_type(arrow).ok()?, true);
    let field = Field { inner_names: inner_names(arrow), ..field };
    let convert = |leaf, target| Stored::of(&schema.column(leaf))?.read_as(target, false);
    let columns = std::slice::from_ref(stored);
    NestedColumn::new(&field, columns, 0, &ReadOptions::default(), &convert).ok().and(Some(field))
}

fn count_leaves(fields: &[TypePtr]) -> usize {
    fields.iter().map(|own| if own.is_group() { count_leaves(own.get_fields()) } else { 1 }).sum()
}

fn repetition(of: &Type) -> Repetition {
    let info = of.get_basic_info();
    if info.has_repetition() { info.repetition() } else { Repetition::REQUIRED }
}

impl Matcher<'_> {
    /// The field at `at` among `siblings`, whose leaves start at `first`, below the level `defined`.
    fn field(
        &mut self,
        siblings: &[TypePtr],
        at: usize,
        first: usize,
        wanted: DataType,
        defined: u8,
    ) -> Result<Shape> {
        let (stored, first) = (&*siblings[at], first + count_leaves(&siblings[..at]));
        let is_plain = stored.is_primitive()
            || stored.get_basic_info().converted_type() == ConvertedType::NONE;
        match (repetition(stored), wanted.element()) {
            (Repetition::REPEATED, Some(element)) if is_plain => {
                let leaf = self.leaves.len();
                let element = self.value(stored, first, element, defined + 1)?;
                Ok(Shape { kind: Kind::Repeated(vec![element]), present: defined, leaf })
            }
            (Repetition::REPEATED, _) => Err(unsupported!("reading a repeated field as {wanted}")),
            (own, _) => {
                self.value(stored, first, wanted, defined + u8::from(own == Repetition::OPTIONAL))
            }
        }
    }

    fn value(
        &mut self,
        stored: &Type,
        first: usize,
        wanted: DataType,
        present: u8,
    ) -> Result<Shape> {
        use ConvertedType::{LIST, MAP, MAP_KEY_VALUE, NONE};
        let (leaf, info, parts) = (self.leaves.len(), stored.get_basic_info(), wanted.parts());
        let fields = if stored.is_group() { stored.get_fields() } else { &[] };
        let repeated = match fields {
            [only] if repetition(only) == Repetition::REPEATED => Some(&**only),
            _ => None,
        };
        let within = repeated.filter(|own| own.is_group()).map_or(&[][..], Type::get_fields);
        let kind = match (wanted, info.converted_type(), repeated) {
            _ if stored.is_primitive() && !wanted.is_nested() => {
                self.leaves.push((first, (self.convert)(first, wanted)?));
                Kind::Leaf
            }
            (DataType::Array(_), LIST, Some(repeated)) => {
                let is_element = within.len() != 1
                    || repeated.name() == "array"
                    || repeated.name().strip_suffix("_tuple") == Some(stored.name());
                Kind::Repeated(vec![match is_element {
                    true => self.value(repeated, first, parts[0], present + 1)?,
                    false => self.field(within, 0, first, parts[0], present + 1)?,
                }])
            }
            (DataType::Map(_), MAP | MAP_KEY_VALUE, _) if matches!(within, [key, _] if repetition(key) == Repetition::REQUIRED) =>
            {
                let part = |at| self.field(within, at, first, parts[at], present + 1);
                Kind::Repeated((0..2).map(part).collect::<Result<_>>()?)
            }
            (DataType::Struct(_), NONE, _)
                if stored.is_group() && info.logical_type_ref().is_none() =>
            {
                let part = |&part| self.named(fields, first, part, present);
                Kind::Struct(parts.iter().map(part).collect::<Result<_>>()?)
            }
            _ => return Err(unsupported!("reading {:?} as {wanted}", stored.name())),
        };
        if self.leaves.len() == leaf {
            return Err(unsupported!("reading {:?}, which has none of the fields", stored.name()));
        }
        Ok(Shape { kind, present, leaf })
    }

    /// The next of a struct's fields.
    fn named(
        &mut self,
        fields: &[TypePtr],
        first: usize,
        wanted: DataType,
        defined: u8,
    ) -> Result<Shape> {
        let name = self.names.next().ok_or_else(|| invalid!("its fields need names"))?;
        let names = fields.iter().map(|own| own.name());
        match self.options.names.find(&Field::new(name, wanted, true), names)? {
            Some(at) => self.field(fields, at, first, wanted, defined),
            None if self.options.missing_columns == MissingColumns::Null => {
                self.names =
                    self.names.as_slice().get(wanted.inner_names()..).unwrap_or(&[]).iter();
                Ok(Shape { kind: Kind::Missing(wanted), present: 0, leaf: 0 })
            }
            None => Err(invalid!("the file has no field {name:?} in it")),
        }
    }
}
