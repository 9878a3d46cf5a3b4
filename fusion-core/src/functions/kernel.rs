//! What a kernel, a function over a whole batch, is given.

use crate::packed::{Form, Value};
use crate::{Error, Heap, View, unsupported};
use bytemuck::Pod;

/// A function that is ready to run over batches.
pub type Kernel = Box<dyn Fn(&mut KernelBatch<'_>) -> Result<(), RowError> + Send + Sync>;

/// The first row on which a kernel failed. It has written the results of the rows before.
pub type RowError = (usize, Error);

/// Why a kernel has no result for a row. The host computes it, and without one it is an error.
#[derive(Debug, Clone, Copy)]
pub struct Declined(pub &'static str);

/// The result of one row. `None` is NULL.
pub(crate) type Row<T> = Result<Option<T>, Declined>;

/// A kernel that has written this many bytes of strings leaves the other rows for another batch.
const MOST_NEW_BYTES: usize = 16 << 20;

/// The values of one argument: one for each row, or a single one for all.
#[derive(Clone, Copy)]
pub struct Argument<'a> {
    data: &'a [u8],
    validity: Option<&'a [u8]>,
    /// Turns a row into a position: all ones, or 0 for a single value.
    row_mask: usize,
}

impl<'a> Argument<'a> {
    /// Wraps stored values.
    ///
    /// # Safety
    /// If the argument is a string, binary or nested, `data` holds views whose bytes live for `'a`.
    pub unsafe fn new(data: &'a [u8], validity: Option<&'a [u8]>, constant: bool) -> Self {
        Argument { data, validity, row_mask: if constant { 0 } else { usize::MAX } }
    }

    /// Whether some row may be NULL.
    pub fn has_nulls(self) -> bool {
        self.validity.is_some()
    }

    /// Whether a row is not NULL.
    #[inline]
    pub fn is_valid(self, row: usize) -> bool {
        self.validity.is_none_or(|validity| validity[row & self.row_mask] != 0)
    }

    /// The value of a row, or `None` for NULL. The function's entry must have given it this form.
    #[inline(always)]
    pub(crate) fn value(self, row: usize, form: Form) -> Option<Value<'a>> {
        // SAFETY: only kernels call this, with the form of a type that their entry has checked.
        unsafe { self.value_unchecked(row, form) }
    }

    /// The same for any caller.
    ///
    /// # Safety
    /// `form` is that of the argument's type.
    #[inline(always)]
    pub unsafe fn value_unchecked(self, row: usize, form: Form) -> Option<Value<'a>> {
        fn at<T: Pod>(data: &[u8], row: usize) -> T {
            bytemuck::pod_read_unaligned(&data[row * size_of::<T>()..][..size_of::<T>()])
        }
        let (data, own) = (self.data, row & self.row_mask);
        if !self.is_valid(row) {
            return None;
        }
        Some(match form {
            Form::One => Value::Number(at::<i8>(data, own).into()),
            Form::Two => Value::Number(at::<i16>(data, own).into()),
            Form::Four => Value::Number(at::<i32>(data, own).into()),
            Form::Eight => Value::Number(at::<i64>(data, own).into()),
            Form::Wide => Value::Number(at(data, own)),
            Form::Bytes => {
                Value::Bytes(Text(bytemuck::from_bytes(&data[own * 16..][..16])).bytes())
            }
        })
    }

    /// The stored values: one for each row, or a single one for all.
    pub(crate) fn values<T: Pod>(self) -> &'a [T] {
        bytemuck::cast_slice(self.data)
    }

    /// Reads the value of a row.
    #[inline]
    pub(crate) fn reader<T: Pod>(self) -> impl Fn(usize) -> &'a T + Copy {
        let values = self.values();
        move |row| &values[row & self.row_mask]
    }

    /// Reads the string of a row. The function's entry must have typed this argument as one.
    #[inline]
    pub(crate) fn texts(self) -> impl Fn(usize) -> Text<'a> + Copy {
        let views = self.reader::<View>();
        move |row| Text(views(row))
    }
}

/// A view whose bytes are known to be alive.
#[derive(Clone, Copy)]
pub(crate) struct Text<'a>(&'a View);

impl<'a> Text<'a> {
    #[inline]
    pub fn bytes(self) -> &'a [u8] {
        // SAFETY: the contract of `Argument::new`.
        unsafe { self.0.bytes() }
    }

    #[inline]
    pub fn view(self) -> View {
        *self.0
    }

    #[inline]
    pub fn equals(self, other: Text<'_>) -> bool {
        // SAFETY: the contract of `Argument::new`.
        unsafe { self.0.equals(other.0) }
    }

    #[inline]
    pub fn compare(self, other: Text<'_>) -> std::cmp::Ordering {
        // SAFETY: the contract of `Argument::new`.
        unsafe { self.0.compare(other.0) }
    }
}

/// One batch of a kernel's work, of at least one row. A value under a NULL is arbitrary but safe.
pub struct KernelBatch<'a> {
    /// The arguments.
    pub args: &'a [Argument<'a>],
    /// For a kernel that may give NULL, a byte for each row: 0 where it is not to be computed,
    /// and afterwards also where it is NULL.
    pub validity: &'a mut [u8],
    /// The results, zeroed. A string may point into an argument or into `heap`.
    pub results: &'a mut [u8],
    /// Room for new strings.
    pub heap: &'a mut Heap,
    /// The rows that it has declined, in order.
    pub declined: Vec<u32>,
    /// Why it declined the first of them.
    pub reason: Option<Declined>,
    /// The first row that it has left for another batch.
    pub stopped: Option<usize>,
}

impl KernelBatch<'_> {
    /// Computes each row's result.
    #[inline]
    pub(crate) fn fill<T: Pod>(
        &mut self,
        mut result: impl FnMut(usize) -> T,
    ) -> Result<(), RowError> {
        let results: &mut [T] = bytemuck::cast_slice_mut(self.results);
        results.iter_mut().enumerate().for_each(|(row, slot)| *slot = result(row));
        Ok(())
    }

    /// Computes each row's boolean.
    #[inline]
    pub(crate) fn test(&mut self, mut holds: impl FnMut(usize) -> bool) -> Result<(), RowError> {
        self.fill(|row| u8::from(holds(row)))
    }

    /// Computes each row's string. `result` gives an argument as it is, or else writes a new one.
    #[inline]
    pub(crate) fn write<'t>(
        &mut self,
        mut result: impl FnMut(usize, &mut Vec<u8>) -> Option<Text<'t>>,
    ) -> Result<(), RowError> {
        let (results, mut new): (&mut [View], _) =
            (bytemuck::cast_slice_mut(self.results), Vec::new());
        let mut written = 0;
        for (row, slot) in results.iter_mut().enumerate() {
            if written > MOST_NEW_BYTES {
                self.stopped = Some(row);
                break;
            }
            new.clear();
            *slot = match result(row, &mut new) {
                Some(unchanged) => unchanged.view(),
                None if new.len() <= i32::MAX as usize => self.heap.keep(&new),
                None => return Err((row, unsupported!("a string of 2 GiB or more"))),
            };
            written += new.len();
        }
        Ok(())
    }

    /// Computes the result of each row that is to be computed.
    #[inline]
    pub(crate) fn try_fill<T: Pod>(
        &mut self,
        mut result: impl FnMut(usize) -> Row<T>,
    ) -> Result<(), RowError> {
        self.each(|row, _| (result(row), false))
    }

    /// The same for results of any type. Their bytes must lie in an argument.
    #[inline(always)]
    pub(crate) fn try_pick<'v>(
        &mut self,
        form: Form,
        mut result: impl FnMut(usize) -> Row<Value<'v>>,
    ) -> Result<(), RowError> {
        match form {
            Form::One => self.try_fill(|row| Ok(result(row)?.map(|own| own.number() as i8))),
            Form::Two => self.try_fill(|row| Ok(result(row)?.map(|own| own.number() as i16))),
            Form::Four => self.try_fill(|row| Ok(result(row)?.map(|own| own.number() as i32))),
            Form::Eight => self.try_fill(|row| Ok(result(row)?.map(|own| own.number() as i64))),
            Form::Wide => self.try_fill(|row| Ok(result(row)?.map(Value::number))),
            Form::Bytes => self.try_fill(|row| Ok(result(row)?.map(|own| View::new(own.bytes())))),
        }
    }

    /// The same for strings, which `result` writes.
    #[inline]
    pub(crate) fn try_write(
        &mut self,
        mut result: impl FnMut(usize, &mut Vec<u8>) -> Row<()>,
    ) -> Result<(), RowError> {
        let (mut new, mut written) = (Vec::new(), 0);
        self.each(|row, heap| {
            new.clear();
            let view = match result(row, &mut new) {
                Ok(Some(())) if new.len() > i32::MAX as usize => Err(Declined("2 GiB of text")),
                outcome => outcome.map(|valid| valid.map(|()| heap.keep(&new))),
            };
            written += new.len();
            (view, written > MOST_NEW_BYTES)
        })
    }

    /// `result` also tells whether its row is the last that the batch has room for.
    #[inline]
    fn each<T: Pod>(
        &mut self,
        mut result: impl FnMut(usize, &mut Heap) -> (Row<T>, bool),
    ) -> Result<(), RowError> {
        let results: &mut [T] = bytemuck::cast_slice_mut(self.results);
        let rows = results.len();
        for (row, (slot, valid)) in results.iter_mut().zip(&mut self.validity[..rows]).enumerate() {
            if *valid == 0 {
                continue;
            }
            let (outcome, is_last) = result(row, self.heap);
            match outcome {
                Ok(Some(value)) => *slot = value,
                Ok(None) => *valid = 0,
                Err(reason) => {
                    *valid = 0;
                    self.declined.push(row as u32);
                    self.reason.get_or_insert(reason);
                }
            }
            if is_last && row + 1 < rows {
                self.stopped = Some(row + 1);
                break;
            }
        }
        Ok(())
    }
}
