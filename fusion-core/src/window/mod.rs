//! Window functions, each written as expressions over a few simple columns.
//!
//! ```text
//! project    the input's columns, then each function's result
//!   window   adds places, shifted values and accumulators over frames
//!     project  the keys and operands, then the input's columns
//! ```
//!
//! So what a sum or a rank means is compiled like any expression, and the runtime knows no SQL.

mod layout;

pub use layout::{Edge, Place, WindowColumn, WindowLayout};

use crate::layout::Combine;
use crate::{DataType, Expr, MAX_PRECISION, Measure, Options, Overflow, Plan, Result, Scalar};
use crate::{SortOrder, invalid, passes, unsupported};

/// One end of a row's frame. Both ends are included.
#[derive(Debug, Clone)]
pub enum Bound {
    /// The end of the partition.
    Unbounded,
    /// This many rows after the row, or before it if negative.
    Rows(i64),
    /// The last row that ties with it, or for a start the first.
    Peers,
    /// The furthest row whose only order key is at most this much earlier. A date takes `i32` days.
    Preceding(Expr),
    /// The same, later.
    Following(Expr),
}

/// A function of a row and the others in its partition. Those that count give `i64`.
#[derive(Debug, Clone)]
pub enum WindowFunction {
    /// The row's place, from 1.
    RowNumber,
    /// The place of the first row that ties with it.
    Rank,
    /// The number of distinct order keys up to its own.
    DenseRank,
    /// The share of the other rows that are before its ties, or 0 if it is alone.
    PercentRank,
    /// The share of the rows that are before it or tie with it.
    CumeDist,
    /// Its bucket, from 1, among this many. Earlier buckets take the rows that are left over.
    Ntile(i64),
    /// `lead`, or with a negative offset `lag`.
    Shift {
        /// What to take from the other row.
        value: Expr,
        /// How many rows later that is.
        offset: i64,
        /// The result where the partition has no such row.
        default: Expr,
    },
    /// A whole count, sum, average, minimum or maximum over the rows from one bound to the other.
    Aggregate(Measure, Bound, Bound),
}

/// Functions that share partitions and an order.
#[derive(Debug, Clone, Default)]
pub struct Window {
    /// Rows with equal values of these are one partition.
    pub partition: Vec<Expr>,
    /// The order within a partition.
    pub order: Vec<(Expr, SortOrder)>,
    /// The columns to add, by name.
    pub functions: Vec<(String, WindowFunction)>,
}

impl Plan {
    /// Sorts by a window's partition and order keys, and adds a column for each of its functions.
    pub fn window(self, window: Window) -> Result<Plan> {
        let partition = window.partition.iter().map(|key| (key.clone(), SortOrder::ASCENDING));
        let keys: Vec<_> = partition.chain(window.order.iter().cloned()).collect();
        if keys.is_empty() { self } else { self.sort(keys)? }.window_of_sorted(window)
    }

    /// The same without the sort, for rows that come a partition at a time and in its order.
    pub fn window_of_sorted(self, window: Window) -> Result<Plan> {
        let keys = window.partition.iter().chain(window.order.iter().map(|key| &key.0));
        let normal = |key: &Expr| match key.data_type().is_float() {
            true => Expr::plain("normalize_float", [key.clone()]),
            false => key.clone().sortable(),
        };
        let (operands, width) = (keys.map(normal).collect::<Result<_>>()?, self.schema().len());
        let mut builder = Builder { order: &window.order, width, operands, columns: Vec::new() };
        let mut results = Vec::new();
        for (position, field) in self.schema().iter().enumerate() {
            results.push((field.name.clone(), self.column(position)?));
        }
        let own = results.clone();
        for (name, function) in &window.functions {
            if let WindowFunction::Shift { default, .. } = function {
                default.nullable(self.schema())?;
            }
            results.push((name.clone(), builder.function(function)?));
        }
        let Builder { operands, columns, .. } = builder;
        let layout = WindowLayout {
            partition_keys: window.partition.len(),
            order_keys: window.order.len(),
            operands: operands.len(),
            columns,
        };
        for (_, result) in &mut results {
            *result = result.substitute(|column, of| Expr::column(layout.operands + column, of))?;
        }
        let operands = operands.into_iter().map(|operand| (String::new(), operand));
        self.project(operands.chain(own).collect())?.with_window_columns(layout)?.project(results)
    }
}

/// Collects what the functions need. Their results read the input's columns and then the window's.
struct Builder<'a> {
    order: &'a [(Expr, SortOrder)],
    /// How many columns the input has.
    width: usize,
    operands: Vec<Expr>,
    columns: Vec<WindowColumn>,
}

fn long(value: i64) -> Result<Expr> {
    Expr::literal(Scalar::Int(value.into()), DataType::Int64)
}

fn call(name: &str, a: &Expr, b: &Expr) -> Result<Expr> {
    Expr::call(
        name,
        vec![a.clone(), b.clone()],
        Options { overflow: Overflow::Wrap, ..Options::ANSI },
    )
}

fn ratio(a: Expr, b: Expr) -> Result<Expr> {
    let float = |count: Expr| count.cast(DataType::Float64, Options::ANSI);
    call("divide", &float(a)?, &float(b)?)
}

/// The position of `item`, which is added if it is new.
fn intern<T>(items: &mut Vec<T>, item: T, same: impl Fn(&T, &T) -> bool) -> usize {
    items.iter().position(|known| same(known, &item)).unwrap_or_else(|| {
        items.push(item);
        items.len() - 1
    })
}

impl Builder<'_> {
    fn operand(&mut self, value: &Expr) -> Result<usize> {
        // Comparing deeper than this could take as long as writing out all shared parts.
        let is_shallow =
            |of: &Expr| of.args().iter().flat_map(Expr::args).all(|a| a.args().is_empty());
        Ok(intern(&mut self.operands, passes::fold(value)?, |known, new| {
            known.address() == new.address() || is_shallow(new) && known == new
        }))
    }

    fn column(&mut self, column: WindowColumn, data_type: DataType) -> Expr {
        let index = intern(&mut self.columns, column, PartialEq::eq);
        let before: usize = self.columns[..index].iter().map(WindowColumn::width).sum();
        Expr::column(self.width + before, data_type)
    }

    fn place(&mut self, place: Place) -> Expr {
        self.column(WindowColumn::Place(place), DataType::Int64)
    }

    fn shift(&mut self, value: &Expr, offset: i64) -> Result<Expr> {
        let operand = self.operand(value)?;
        Ok(self.column(WindowColumn::Shift { operand, offset }, value.data_type()))
    }

    fn function(&mut self, function: &WindowFunction) -> Result<Expr> {
        let one = long(1)?;
        match function {
            WindowFunction::RowNumber => call("add", &self.place(Place::Row), &one),
            WindowFunction::Rank => call("add", &self.place(Place::FirstPeer), &one),
            WindowFunction::DenseRank => call("add", &self.place(Place::PeerGroup), &one),
            WindowFunction::PercentRank => {
                let others = call("subtract", &self.place(Place::PastPartition), &one)?;
                ratio(self.place(Place::FirstPeer), call("greatest", &others, &one)?)
            }
            WindowFunction::CumeDist => {
                ratio(self.place(Place::PastPeers), self.place(Place::PastPartition))
            }
            WindowFunction::Ntile(buckets) => self.ntile(*buckets),
            WindowFunction::Shift { value, offset, default } => {
                let shifted = self.shift(value, *offset)?;
                if default.as_literal() == Some(&Scalar::Null) {
                    return Ok(shifted);
                }
                Expr::plain(
                    "case",
                    [self.shift(&Expr::boolean(true), *offset)?, shifted, default.clone()],
                )
            }
            WindowFunction::Aggregate(measure, start, end) => self.aggregate(measure, start, end),
        }
    }

    fn ntile(&mut self, buckets: i64) -> Result<Expr> {
        if buckets < 1 {
            return Err(invalid!("ntile needs at least one bucket, not {buckets}"));
        }
        let (row, rows) = (self.place(Place::Row), self.place(Place::PastPartition));
        let (buckets, one) = (long(buckets)?, long(1)?);
        let (size, larger) =
            (call("divide", &rows, &buckets)?, call("remainder", &rows, &buckets)?);
        let among_larger = call("divide", &row, &call("add", &size, &one)?)?;
        let among_others = call("divide", &call("subtract", &row, &larger)?, &size)?;
        let is_in_larger = call("less", &among_larger, &larger)?;
        call("add", &Expr::plain("case", [is_in_larger, among_larger, among_others])?, &one)
    }

    fn aggregate(&mut self, measure: &Measure, start: &Bound, end: &Bound) -> Result<Expr> {
        use Combine::{Add, AddChecked, AddTracked, Max, Min};
        let refusal = || unsupported!("{measure} over a window");
        if measure.is_partial() || measure.merges() {
            return Err(refusal());
        }
        let frame = [self.edge(start, measure.options())?, self.edge(end, measure.options())?];
        let mut results =
            measure.expand(&mut |combine, inputs, total| match (combine, inputs) {
                (Add | AddChecked | AddTracked | Min | Max, [input]) => {
                    let operand = self.operand(&input.clone().cast(total, Options::ANSI)?)?;
                    Ok(self.column(WindowColumn::Accumulator { combine, operand, frame }, total))
                }
                _ => Err(refusal()),
            })?;
        Ok(results.remove(0))
    }

    fn edge(&mut self, bound: &Bound, options: Options) -> Result<Edge> {
        let (distance, follows) = match bound {
            Bound::Unbounded => return Ok(Edge::Unbounded),
            Bound::Rows(offset) => return Ok(Edge::Rows(*offset)),
            Bound::Peers => return Ok(Edge::Peers),
            Bound::Preceding(distance) => (distance, false),
            Bound::Following(distance) => (distance, true),
        };
        let [(key, order)] = self.order else {
            return Err(invalid!("a frame that is bounded by a value needs exactly one order key"));
        };
        if matches!(distance.as_literal(), None | Some(Scalar::Null)) {
            return Err(unsupported!("a frame's distance that is NULL or not a literal"));
        }
        // A bound that overflows is NULL, and fails only if some row is compared with it.
        let wraps = options.overflow == Overflow::Wrap;
        let options = if wraps { Options::LEGACY } else { Options::TRY };
        let (adds, operands) = (follows != order.descending, vec![key.clone(), distance.clone()]);
        let name = if adds { "add" } else { "subtract" };
        let bound = match key.data_type() {
            DataType::Date if adds => Expr::call("add_days", operands, options)?,
            DataType::Date => {
                let back = Expr::call("negate", vec![distance.clone()], Options::LEGACY)?;
                Expr::call("add_days", vec![key.clone(), back], options)?
            }
            DataType::Decimal { scale, .. } if distance.data_type().scale() <= scale => {
                Expr::call_as(name, operands, DataType::decimal(MAX_PRECISION, scale)?, options)?
            }
            DataType::Decimal { .. } => {
                return Err(unsupported!("a frame's distance with more places than its key"));
            }
            _ => Expr::call(name, operands, options)?,
        };
        Ok(Edge::Value { key: self.operand(key)?, bound: self.operand(&bound)?, order: *order })
    }
}
