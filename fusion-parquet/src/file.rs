//! Matches a request with one file.

use crate::calendar::{self, OldValues};
use crate::convert::{Conversion, Layout, Stored};
use crate::{DeletedRows, footer::Footer, shape::NestedColumn, table::Part};
use crate::{LegacyCalendar, Lookup, MissingColumns, ReadOptions, folder, prune, within};
use fusion_core::{DataType, Error, Field, Result, Scalar, invalid, unsupported};
use fusion_runtime::{Column, Dictionary, ScanRequest};
use parquet::basic::{CompressionCodec, Encoding, LogicalType};
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use parquet::schema::types::{SchemaDescriptor, TypePtr};
use std::{path::PathBuf, sync::Arc};

/// Where a requested column's values come from.
pub enum Origin {
    /// One value, also as a dictionary.
    Constant(Scalar, Arc<Dictionary>),
    /// The leaf column at this position.
    Leaf(usize, Conversion),
    Nested(Arc<NestedColumn>),
    RowIndex,
}

impl Origin {
    /// The file's leaf columns that it reads.
    pub fn leaves(&self) -> Vec<usize> {
        match self {
            Origin::Constant(..) | Origin::RowIndex => Vec::new(),
            Origin::Leaf(leaf, _) => vec![*leaf],
            Origin::Nested(column) => column.leaves.iter().map(|(leaf, _)| *leaf).collect(),
        }
    }
}

/// A file that can answer a request.
pub struct ScanFile {
    pub path: PathBuf,
    pub footer: Arc<Footer>,
    pub origins: Vec<Origin>,
    /// The split's row groups that have rows.
    pub groups: Vec<usize>,
    pub deleted: DeletedRows,
}

impl ScanFile {
    /// Finds every reason to refuse the file that its footer shows.
    pub fn new(
        part: &Part,
        footer: Arc<Footer>,
        request: &ScanRequest,
        options: &ReadOptions,
    ) -> Result<Self> {
        let (metadata, path) = (&footer.metadata, &part.split.path);
        let leaves = flat_leaves(metadata.file_metadata().schema_descr());
        let in_split = |&group: &usize| {
            part.split.range.as_ref().is_none_or(|range| range.contains(&footer.midpoint(group)))
        };
        let mut groups: Vec<usize> = (0..metadata.num_row_groups()).filter(in_split).collect();
        for &group in &groups {
            check_rows(metadata.row_group(group), &leaves)
                .map_err(|e| within(path.display(), e))?;
        }
        groups.retain(|&group| metadata.row_group(group).num_rows() > 0);
        let resolve = |field: &Field| {
            let origin = origin(field, part, &footer, &leaves, options)?;
            let read = match &origin {
                Origin::Constant(..) | Origin::RowIndex => &[][..],
                Origin::Leaf(leaf, conversion) => &[(*leaf, conversion.clone())],
                Origin::Nested(column) => &column.leaves,
            };
            for (leaf, conversion) in read {
                for &group in &groups {
                    let chunk = metadata.row_group(group).column(*leaf);
                    check_chunk(&footer, chunk, *leaf, conversion, options)?;
                }
            }
            Ok(origin)
        };
        let origins = request.columns.iter().map(|f| resolve(f).map_err(|e| in_column(path, f, e)));
        Ok(ScanFile {
            origins: origins.collect::<Result<_>>()?,
            path: path.clone(),
            footer,
            groups,
            deleted: part.deleted.clone(),
        })
    }

    pub fn leaves(&self) -> impl Iterator<Item = usize> {
        self.origins.iter().flat_map(Origin::leaves)
    }

    /// What the requested columns take in a row group.
    pub fn stored_bytes(&self, group: usize) -> u64 {
        let chunks = self.footer.metadata.row_group(group).columns();
        self.leaves().map(|leaf| chunks[leaf].compressed_size() as u64).sum()
    }
}

/// Names the file and column of an error.
pub fn in_column(path: &std::path::Path, field: &Field, error: Error) -> Error {
    within(format_args!("{}: column {:?}", path.display(), field.name), error)
}

/// For each top-level column, its position among the leaves, unless it is nested.
pub fn flat_leaves(schema: &SchemaDescriptor) -> Vec<Option<usize>> {
    let mut leaves = vec![None; schema.root_schema().get_fields().len()];
    for (leaf, column) in schema.columns().iter().enumerate() {
        if column.path().parts().len() == 1 && column.max_rep_level() == 0 {
            leaves[schema.get_column_root_idx(leaf)] = Some(leaf);
        }
    }
    leaves
}

fn origin(
    field: &Field,
    part: &Part,
    footer: &Footer,
    leaves: &[Option<usize>],
    options: &ReadOptions,
) -> Result<Origin> {
    let data_type = field.data_type.validate()?;
    let constant = |value: Scalar| {
        value.check(data_type)?;
        let dictionary = Dictionary::new(Column::scalar(&value, data_type));
        Ok(Origin::Constant(value, dictionary))
    };
    let constants = &part.split.constants;
    if let Some(at) = options.names.find(field, constants.iter().map(|(name, _)| name.as_str()))? {
        return constant(match &constants[at].1 {
            Scalar::Bytes(text) if part.constants_are_text => folder::parse(text, data_type)?,
            value => value.clone(),
        });
    }
    let schema = footer.metadata.file_metadata().schema_descr();
    let columns = schema.root_schema().get_fields();
    let names = || columns.iter().map(|field| field.name());
    let convert = |leaf: usize, target: DataType| {
        let stored = Stored::of(&schema.column(leaf))?;
        let is_longer = stored.layout == Layout::Four && target == DataType::Int64;
        if options.refuse_longer_integers && is_longer
            || options.refuse_conversions && stored.natural != target
        {
            return Err(unsupported!("reading {} as {target}", stored.natural));
        }
        if options.refuse_foreign_int96
            && stored.layout == Layout::Int96
            && !footer.is_by_parquet_mr()
        {
            return Err(unsupported!("INT96 timestamps by {:?}", footer.writer()));
        }
        Ok(stored.read_as(target, options.spark_types)?.in_calendar_of(footer, options))
    };
    let rule = options.columns.iter().find(|rule| rule.name == field.name);
    let lookup = rule.map_or(Lookup::Name, |rule| rule.lookup);
    let by_name = match lookup {
        Lookup::OnlyFieldId(_) | Lookup::RequiredFieldId(_) => None,
        _ => options.names.find(field, names())?,
    };
    let position = match (lookup, by_name) {
        (Lookup::Name, _) => by_name,
        (Lookup::OnlyFieldId(id), _) => find_id(id, columns, true)?,
        (Lookup::RequiredFieldId(id), _) => {
            Some(find_id(id, columns, true)?.ok_or_else(|| unsupported!("the file lacks it"))?)
        }
        (Lookup::FieldId(id), _) => match find_id(id, columns, options.require_field_ids)? {
            // Spark still applies its filters by name.
            found if options.spark_types && by_name.is_some() && by_name != found => {
                return Err(unsupported!("its name and its field id belong to different columns"));
            }
            found => found,
        },
        (Lookup::RowIndex, None) if data_type == DataType::Int64 => {
            return Ok(Origin::RowIndex);
        }
        (Lookup::RowIndex, _) => {
            return Err(unsupported!("a row index that is not `i64`, or that the file has too"));
        }
    };
    let leaf = match (position, options.missing_columns) {
        (Some(at), _) if data_type.is_nested() => {
            return Ok(Origin::Nested(
                NestedColumn::new(field, columns, at, options, &convert)?.into(),
            ));
        }
        (Some(at), _) => {
            leaves[at].ok_or_else(|| unsupported!("reading a nested column as {data_type}"))?
        }
        (None, MissingColumns::Null) => {
            return constant(rule.map_or(Scalar::Null, |rule| rule.default.clone()));
        }
        (None, MissingColumns::Error) => {
            let shown: Vec<_> = names().take(30).collect();
            let more = if shown.len() < leaves.len() { " and more" } else { "" };
            return Err(invalid!("the file has no such column, only {shown:?}{more}"));
        }
    };
    let column = schema.column(leaf);
    // Arrow's writers give this type to a column that only ever held NULLs.
    if column.logical_type_ref() == Some(&LogicalType::Unknown) && !options.spark_types {
        return constant(Scalar::Null);
    }
    Ok(Origin::Leaf(leaf, convert(leaf, data_type)?))
}

/// The position of the column with a field id.
fn find_id(id: i32, columns: &[TypePtr], needs_ids: bool) -> Result<Option<usize>> {
    let id_of = |column: &TypePtr| {
        Some(column.get_basic_info()).filter(|own| own.has_id()).map(|own| own.id())
    };
    let mut found = (0..columns.len()).filter(|&at| id_of(&columns[at]) == Some(id));
    match (found.next(), found.next()) {
        (_, Some(_)) => Err(unsupported!("two columns have the field id {id}")),
        (None, _) if needs_ids && !columns.iter().any(|own| id_of(own).is_some()) => {
            Err(unsupported!("the file has no field ids"))
        }
        (found, _) => Ok(found),
    }
}

/// A count reads no page, so the row group's claim is checked against its columns'.
fn check_rows(group: &RowGroupMetaData, leaves: &[Option<usize>]) -> Result<()> {
    let rows = group.num_rows();
    let mut chunks = leaves.iter().flatten().map(|&leaf| group.column(leaf));
    match chunks.find(|chunk| chunk.num_values() != rows) {
        _ if rows < 0 => Err(invalid!("a row group has {rows} rows")),
        Some(chunk) => Err(invalid!(
            "column {:?} has {} values in a row group of {rows} rows",
            chunk.column_descr().name(),
            chunk.num_values()
        )),
        None => Ok(()),
    }
}

fn check_chunk(
    footer: &Footer,
    chunk: &ColumnChunkMetaData,
    leaf: usize,
    conversion: &Conversion,
    options: &ReadOptions,
) -> Result<()> {
    if chunk.file_path().is_some_and(|path| !path.is_empty()) {
        return Err(unsupported!("pages that are kept in another file"));
    }
    if chunk.compression_codec() == CompressionCodec::LZO {
        return Err(unsupported!("LZO compression"));
    }
    let is_odd_for_spark = match chunk.compression_codec() {
        // Writers frame this codec in several ways, and Spark reads only parquet-mr's.
        CompressionCodec::LZ4 => !footer.is_by_parquet_mr(),
        // Spark reads it only with a library that it does not ship.
        CompressionCodec::BROTLI => true,
        _ => false,
    };
    if options.spark_types && is_odd_for_spark {
        let (codec, writer) = (chunk.compression_codec(), footer.writer());
        return Err(unsupported!("{codec:?} compression by {writer:?}"));
    }
    if options.spark_types && chunk.encodings().any(|own| own == Encoding::BYTE_STREAM_SPLIT) {
        return Err(unsupported!("the encoding BYTE_STREAM_SPLIT"));
    }
    footer.pages(chunk)?;
    if options.calendar == LegacyCalendar::Refuse {
        return Ok(());
    }
    let refuses_old_values = matches!(conversion.old_values, OldValues::Refuse(_));
    // A host with a reader of its own wants to hear now of values that would fail later.
    let bounds = prune::Bounds::of_chunk(footer, chunk, leaf, conversion);
    match bounds.map_err(|error| match error {
        Error::Invalid(message) => Error::Unsupported(message),
        other => other,
    })? {
        bounds if refuses_old_values && bounds.has_values && bounds.least.is_none() => {
            Err(calendar::refusal())
        }
        _ => Ok(()),
    }
}
