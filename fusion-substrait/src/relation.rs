//! A relation's columns, and the simple relations: read, filter, project, sort and fetch.

use crate::combine::numbered;
use crate::{message::Message, plan::Converter, schema, types};
use fusion_core::{
    Error, Expr, ExprKind, Field, Plan, Result, Scalar, SortOrder, invalid, unsupported,
};

/// One of a relation's columns, as Substrait counts them.
#[derive(Debug, Clone)]
pub enum Column {
    Value(Expr),
    /// A measure's intermediate result, which the engine keeps as a column for each field.
    Struct(Vec<Expr>),
    /// A table's column of a type that the engine lacks. Only using it is refused.
    Unreadable(Error),
}

impl Column {
    pub fn values(&self) -> Result<&[Expr]> {
        match self {
            Column::Value(value) => Ok(std::slice::from_ref(value)),
            Column::Struct(fields) => Ok(fields),
            Column::Unreadable(refusal) => Err(refusal.clone()),
        }
    }

    pub fn value(self) -> Result<Expr> {
        match self {
            Column::Value(value) => Ok(value),
            Column::Struct(_) => Err(unsupported!("a struct as a value")),
            Column::Unreadable(refusal) => Err(refusal),
        }
    }

    /// The column with each of its values changed.
    pub fn map(&self, change: impl Fn(&Expr) -> Result<Expr>) -> Result<Column> {
        let mut changed = self.clone();
        changed
            .values_mut()
            .iter_mut()
            .try_for_each(|value| change(value).map(|new| *value = new))?;
        Ok(changed)
    }

    fn values_mut(&mut self) -> &mut [Expr] {
        match self {
            Column::Value(value) => std::slice::from_mut(value),
            Column::Struct(fields) => fields,
            Column::Unreadable(_) => &mut [],
        }
    }
}

/// A plan, and Substrait's view of its columns.
pub struct Relation {
    pub plan: Plan,
    /// Expressions over the plan's columns.
    pub columns: Vec<Column>,
}

impl Relation {
    /// All the columns of a plan.
    pub fn of(plan: Plan) -> Result<Self> {
        let columns =
            (0..plan.schema().len()).map(|position| plan.column(position).map(Column::Value));
        Ok(Relation { columns: columns.collect::<Result<_>>()?, plan })
    }

    pub fn column(&self, position: usize) -> Result<&Column> {
        let columns = self.columns.len();
        let missing = || invalid!("a reference to field {position} of an input with {columns}");
        self.columns.get(position).ok_or_else(missing)
    }

    fn select(self, positions: impl IntoIterator<Item = usize>) -> Result<Self> {
        let columns = positions.into_iter().map(|position| self.column(position).cloned());
        Ok(Relation { columns: columns.collect::<Result<_>>()?, plan: self.plan })
    }

    /// Adds a projection if some column is still to be computed.
    fn computed(self) -> Result<Self> {
        self.project_if(|value| !value.args().is_empty())
    }

    /// The same also for literals, which an outer join must be able to turn into NULLs.
    pub fn projected(self) -> Result<Self> {
        self.project_if(|value| !matches!(value.kind(), ExprKind::Column(_)))
    }

    fn project_if(mut self, is_due: fn(&Expr) -> bool) -> Result<Self> {
        let mut values: Vec<&mut Expr> =
            self.columns.iter_mut().flat_map(Column::values_mut).collect();
        if values.iter().any(|value| is_due(value)) {
            let named = numbered(values.iter().map(|value| Ok((*value).clone())))?;
            self.plan = self.plan.project(named)?;
            for (position, value) in values.iter_mut().enumerate() {
                **value = self.plan.column(position)?;
            }
        }
        Ok(self)
    }
}

impl<'a> Message<'a> {
    /// The type URLs of a relation's optimisations.
    pub fn optimizations(&self) -> Result<Vec<&'a str>> {
        let Some(extension) = self.optional("advanced_extension", schema::ADVANCED)? else {
            return Ok(Vec::new());
        };
        // Other producers' optimisations may hold anything, and may be ignored.
        let known = extension.children("optimization", schema::ANY).unwrap_or_default();
        Ok(known.iter().filter_map(|any| any.text("type_url").ok()).collect())
    }

    /// Whether the relation carries the optimisation of this message type.
    pub fn is_optimized_for(&self, name: &str) -> Result<bool> {
        Ok(self.optimizations()?.iter().any(|url| url.rsplit('/').next() == Some(name)))
    }
}

impl Converter<'_> {
    /// Reads the `Rel` in the `input` field of `parent`.
    pub fn input(&mut self, parent: &Message) -> Result<Relation> {
        self.relation(&parent.child("input", schema::REL)?)
    }

    /// Reads a `Rel`.
    pub fn relation(&mut self, rel: &Message) -> Result<Relation> {
        type Convert<'a> = fn(&mut Converter<'a>, &Message) -> Result<Relation>;
        let kind = rel.kind(&[])?;
        let (shape, convert): (_, Convert) = match kind {
            "read" => (schema::READ, Self::read),
            "filter" => (schema::FILTER, Self::filter),
            "project" => (schema::PROJECT, Self::project),
            "aggregate" => (schema::AGGREGATE, Self::aggregate),
            "window" => (schema::WINDOW, Self::window),
            "sort" => (schema::SORT, Self::sort),
            "set" => (schema::SET, Self::set),
            "expand" => (schema::EXPAND, Self::expand),
            "extension_single" => (schema::EXTENSION, Self::unnest),
            "join" => (schema::JOIN, Self::join),
            "cross" => (schema::CROSS, Self::cross),
            "hash_join" => (schema::HASH_JOIN, Self::hash_join),
            "nested_loop_join" => (schema::NESTED_LOOP, Self::nested_loop_join),
            _ => (schema::FETCH, Self::fetch),
        };
        let operator = rel.child(kind, shape)?;
        if kind != "extension_single" {
            operator.optional("advanced_extension", schema::ADVANCED)?;
        }
        let relation = convert(self, &operator);
        if self.widened.take().is_some() && !matches!(relation, Err(Error::Unsupported(_))) {
            return Err(unsupported!("a subquery or window function in a {}", shape.name));
        }
        let mut relation = relation?;
        if let Some(common) = operator.optional("common", schema::COMMON)? {
            common.optional("advanced_extension", schema::ADVANCED)?;
            if let Ok(anchor @ 1..) = common.int("rel_anchor") {
                relation.plan = relation.plan.labelled(anchor);
            }
            if let Some(emit) = common.optional("emit", schema::EMIT)? {
                if self.projections_replace {
                    return Err(invalid!("a plan with an emit follows the standard"));
                }
                relation = relation.select(emit.ints("output_mapping")?)?;
            }
        }
        relation.computed()
    }

    fn read(&mut self, read: &Message) -> Result<Relation> {
        let (fields, columns) = self.schema(&read.child("base_schema", schema::NAMED_STRUCT)?)?;
        let plan = match read.optional("virtual_table", schema::VIRTUAL_TABLE)? {
            Some(rows) if !read.has("named_table") => self.constants(&rows, &fields)?,
            _ => {
                let table = read.child("named_table", schema::NAMED_TABLE)?;
                table.optional("advanced_extension", schema::ADVANCED)?;
                Plan::scan(table.texts("names")?.join("."), fields)
            }
        };
        let relation = self.keep(read, "filter", Relation { plan, columns })?;
        let Some(mask) = read.optional("projection", schema::MASK)? else { return Ok(relation) };
        let items = mask
            .child("select", schema::STRUCT_SELECT)?
            .children("struct_items", schema::STRUCT_ITEM)?;
        relation.select(items.iter().map(|item| item.int("field")).collect::<Result<Vec<_>>>()?)
    }

    /// Reads a `NamedStruct`, as the fields of a scan and the columns over them.
    pub fn schema(&self, named: &Message) -> Result<(Vec<Field>, Vec<Column>)> {
        let names = named.texts("names")?;
        let mismatch = || invalid!("a table's schema has {} names for other fields", names.len());
        let (mut fields, mut columns, mut next) = (Vec::new(), Vec::new(), 0);
        for of in named.child("struct", schema::STRUCT_TYPE)?.children("types", schema::TYPE)? {
            let name = *names.get(next).ok_or_else(mismatch)?;
            let within = next + 1..next + 1 + types::nested_names(&of)?;
            next = within.end;
            let inner_names =
                names.get(within).ok_or_else(mismatch)?.iter().map(|&own| own.into()).collect();
            columns.push(match self.declared(&of) {
                Ok(declared) => {
                    fields.push(Field {
                        inner_names,
                        ..Field::new(name, declared.data_type, declared.nullable)
                    });
                    Column::Value(Expr::column(fields.len() - 1, declared.data_type))
                }
                Err(Error::Unsupported(what)) => {
                    Column::Unreadable(unsupported!("{what}, in column {name:?}"))
                }
                Err(error) => return Err(error),
            });
        }
        if next == names.len() { Ok((fields, columns)) } else { Err(mismatch()) }
    }

    fn filter(&mut self, filter: &Message) -> Result<Relation> {
        let input = self.input(filter)?;
        let condition = self.operand(filter, "condition", &input)?;
        Ok(Relation { plan: self.with_added(input.plan).filter(condition)?, ..input })
    }

    /// The rows of `input` that meet the condition in a field of `parent`, if it has one.
    pub fn keep(
        &mut self,
        parent: &Message,
        field: &'static str,
        input: Relation,
    ) -> Result<Relation> {
        if !parent.has(field) {
            return Ok(input);
        }
        let condition = self.operand(parent, field, &input)?;
        Ok(Relation { plan: self.with_added(input.plan).filter(condition)?, ..input })
    }

    fn project(&mut self, project: &Message) -> Result<Relation> {
        let mut input = self.input(project)?;
        let expressions = project.children("expressions", schema::EXPRESSION)?;
        let added = expressions.iter().map(|expression| self.column(expression, &input));
        let added = added.collect::<Result<Vec<_>>>()?;
        if self.projections_replace {
            input.columns.clear();
        }
        input.columns.extend(added);
        Ok(Relation { plan: self.with_added(input.plan), ..input })
    }

    fn sort(&mut self, sort: &Message) -> Result<Relation> {
        let input = self.input(sort)?;
        let keys = self.sort_keys(sort, &input)?;
        Ok(Relation { plan: self.with_added(input.plan).sort(keys)?, ..input })
    }

    /// Reads the `sorts` field of a relation.
    pub fn sort_keys(
        &mut self,
        sort: &Message,
        input: &Relation,
    ) -> Result<Vec<(Expr, SortOrder)>> {
        const DIRECTIONS: &[&str] = &[
            "UNSPECIFIED",
            "ASC_NULLS_FIRST",
            "ASC_NULLS_LAST",
            "DESC_NULLS_FIRST",
            "DESC_NULLS_LAST",
        ];
        let mut keys = Vec::new();
        for key in sort.children("sorts", schema::SORT_FIELD)? {
            let order = match key.choice("direction", "SORT_DIRECTION_", DIRECTIONS)? {
                "UNSPECIFIED" => return Err(invalid!("a sort key has no direction")),
                given => SortOrder {
                    descending: given.starts_with("DESC"),
                    nulls_first: given.ends_with("FIRST"),
                },
            };
            let value = self.operand(&key, "expr", input)?;
            keys.push((self.producer.sort_key(value)?, order));
        }
        Ok(keys)
    }

    fn fetch(&mut self, fetch: &Message) -> Result<Relation> {
        /// Before this version an absent count was 0, though not every producer meant that.
        const OPTIONAL_COUNT: u32 = 63;
        let input = self.input(fetch)?;
        let mut rows = |number, expression| -> Result<Option<i128>> {
            if !fetch.has(expression) {
                return fetch
                    .has(number)
                    .then(|| fetch.int::<i64>(number).map(i128::from))
                    .transpose();
            }
            let value = self.operand(fetch, expression, &input)?;
            match value.as_literal() {
                Some(Scalar::Null) => Ok(None),
                Some(&Scalar::Int(rows)) if value.data_type().is_integer() && rows >= 0 => {
                    Ok(Some(rows))
                }
                _ => {
                    Err(unsupported!("FetchRel.{expression} that is not a literal number of rows"))
                }
            }
        };
        let (offset, count) = (rows("offset", "offset_expr")?, rows("count", "count_expr")?);
        if count.is_none() && (1..OPTIONAL_COUNT).contains(&self.version) {
            return Err(invalid!(
                "a FetchRel with no count is ambiguous in version 0.{}",
                self.version
            ));
        }
        let natural =
            |rows: i128| rows.try_into().map_err(|_| invalid!("a FetchRel of {rows} rows"));
        let count = count.filter(|&count| count != -1).map(natural).transpose()?;
        Ok(Relation { plan: input.plan.limit(natural(offset.unwrap_or(0))?, count)?, ..input })
    }
}
