//! The runtime's column.

mod dictionary;
mod selection;

pub use dictionary::Dictionary;
pub use selection::Selection;

use crate::{for_width, kernels};
use arrow_buffer::{ArrowNativeType, Buffer, ScalarBuffer};
use bytemuck::Pod;
use fusion_core::{DataType, Heap, Result, Scalar, View, invalid, ir::Type};
use std::sync::Arc;

/// Keeps alive the bytes that a column's long strings point into.
pub type Owner = Arc<dyn Send + Sync>;

/// Values of one type, flat or dictionary-encoded. Cloning shares them.
///
/// Values are stored as [`DataType::storage`] says, and validity is a byte a row, so a loop reads
/// both at full vector width and from any offset. Every slot holds a value of its type, also
/// under a NULL, and every code is within its dictionary.
#[derive(Clone)]
pub struct Column {
    data_type: DataType,
    len: usize,
    /// The values, or `u32` codes.
    data: Buffer,
    validity: Option<Buffer>,
    dictionary: Option<Arc<Dictionary>>,
    owner: Option<Owner>,
}

impl Column {
    /// A flat column of anything but strings. `values` may be of any type of the right width.
    ///
    /// # Panics
    /// If the width is wrong, the values are not aligned to it, or a boolean is above 1.
    pub fn new<T: ArrowNativeType>(
        data_type: DataType,
        values: impl Into<ScalarBuffer<T>>,
    ) -> Self {
        assert!(size_of::<T>() == data_type.width() && !data_type.is_view(), "wrong storage");
        let values = values.into().into_inner();
        assert!(values.as_ptr().addr().is_multiple_of(size_of::<T>()), "misaligned values");
        assert!(data_type != DataType::Boolean || kernels::greatest(&values) <= 1, "not booleans");
        // SAFETY: just checked.
        unsafe { Self::from_parts(data_type, values, None, None) }
    }

    /// A flat column of strings or binary values.
    ///
    /// # Safety
    /// Every long view, also under a NULL, points into bytes that `owner` keeps alive and
    /// unchanged.
    pub unsafe fn from_views(data_type: DataType, views: Vec<View>, owner: Option<Owner>) -> Self {
        assert!(data_type.is_view(), "wrong storage");
        let views = Buffer::from_vec(bytemuck::cast_vec::<View, i128>(views));
        // SAFETY: the caller's contract.
        unsafe { Self::from_parts(data_type, views, None, owner) }
    }

    /// A flat column, unchecked.
    ///
    /// # Safety
    /// `data` is aligned for the type, booleans and validity bytes are 0 or 1, there is a validity
    /// byte for each value, and views meet the contract of [`Column::from_views`].
    pub unsafe fn from_parts(
        data_type: DataType,
        data: Buffer,
        validity: Option<Buffer>,
        owner: Option<Owner>,
    ) -> Self {
        let len = data.len() >> data_type.width().trailing_zeros();
        Column { data_type, len, data, validity, dictionary: None, owner }
    }

    /// A dictionary-encoded column. Refuses a code outside the dictionary.
    pub fn encoded(
        codes: impl Into<ScalarBuffer<u32>>,
        dictionary: Arc<Dictionary>,
    ) -> Result<Self> {
        let codes = codes.into();
        let (greatest, entries) = (kernels::greatest(&codes), dictionary.values.len);
        if !codes.is_empty() && greatest as usize >= entries {
            return Err(invalid!(
                "the code {greatest} is outside a dictionary of {entries} values"
            ));
        }
        Ok(Self::from_codes(codes, dictionary))
    }

    fn from_codes(codes: ScalarBuffer<u32>, dictionary: Arc<Dictionary>) -> Self {
        Column {
            data_type: dictionary.values.data_type,
            len: codes.len(),
            data: codes.into_inner(),
            validity: None,
            dictionary: Some(dictionary),
            owner: None,
        }
    }

    /// A flat column of one row. The value must fit the type.
    pub fn scalar(value: &Scalar, data_type: DataType) -> Self {
        let column = if data_type.is_view() {
            let bytes = Arc::new(if let Scalar::Bytes(b) = value { b.clone() } else { Vec::new() });
            assert!(bytes.len() <= i32::MAX as usize, "a string of 2 GiB or more");
            // SAFETY: the view points into `bytes`, which becomes the owner.
            unsafe { Self::from_views(data_type, vec![View::new(&bytes)], Some(bytes)) }
        } else {
            let bits = value.bits(data_type);
            for_width!(data_type.width(), T => Self::new(data_type, vec![bytemuck::pod_read_unaligned::<T>(&bits.to_le_bytes()[..size_of::<T>()])]))
        };
        column.with_validity((*value == Scalar::Null).then(|| vec![0]))
    }

    /// The first entry of `dictionary`, `rows` times over.
    pub fn repeated(dictionary: Arc<Dictionary>, rows: usize) -> Result<Self> {
        Self::encoded(vec![0; rows], dictionary)
    }

    /// Sets the validity: a byte for each row, 0 for NULL and otherwise 1.
    ///
    /// # Panics
    /// If the length is wrong or a byte is above 1.
    pub fn with_validity(mut self, validity: Option<Vec<u8>>) -> Self {
        if let Some(bytes) = &validity {
            assert!(bytes.len() == self.len && kernels::greatest(bytes) <= 1, "wrong validity");
        }
        self.validity =
            validity.filter(|bytes| kernels::count(bytes) < self.len).map(Buffer::from_vec);
        self
    }

    /// Its type.
    pub fn data_type(&self) -> DataType {
        self.data_type
    }

    /// Its rows.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has no rows.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The values of a flat column, or the codes of an encoded one, as bytes.
    pub fn data(&self) -> &Buffer {
        &self.data
    }

    /// The same, typed.
    ///
    /// # Panics
    /// If `T` has another width.
    pub fn values<T: Pod>(&self) -> &[T] {
        assert_eq!(size_of::<T>(), self.width(), "wrong storage");
        if self.len == 0 { &[] } else { bytemuck::cast_slice(&self.data) }
    }

    /// A byte for each row, 0 for NULL. An encoded row is also NULL if its entry is.
    pub fn validity(&self) -> Option<&[u8]> {
        self.validity.as_deref()
    }

    /// The dictionary of an encoded column.
    pub fn dictionary(&self) -> Option<&Arc<Dictionary>> {
        self.dictionary.as_ref()
    }

    /// What keeps a flat column's long strings alive.
    pub fn owner(&self) -> Option<&Owner> {
        self.owner.as_ref()
    }

    /// Whether some row may be NULL.
    pub fn may_have_nulls(&self) -> bool {
        self.validity.is_some() || self.has_null_entries()
    }

    fn width(&self) -> usize {
        if self.dictionary.is_some() { size_of::<u32>() } else { self.data_type.width() }
    }

    /// The value in one row.
    pub fn get(&self, row: usize) -> Scalar {
        if self.validity().is_some_and(|validity| validity[row] == 0) {
            return Scalar::Null;
        }
        if let Some(dictionary) = &self.dictionary {
            return dictionary.values.get(self.values::<u32>()[row] as usize);
        }
        match self.data_type.storage() {
            _ if self.data_type.is_view() => Scalar::Bytes(self.bytes(row).to_vec()),
            Type::F32 => Scalar::Float(self.values::<f32>()[row].into()),
            Type::F64 => Scalar::Float(self.values::<f64>()[row]),
            _ => {
                for_width!(self.width(), T => Scalar::Int(kernels::widen(self.values::<T>()[row])))
            }
        }
    }

    /// The bytes in one row of a flat column of strings or binary values.
    #[inline]
    pub fn bytes(&self, row: usize) -> &[u8] {
        assert!(self.data_type.is_view(), "not a column of strings");
        // SAFETY: the column's owner keeps the bytes alive.
        unsafe { self.values::<View>()[row].bytes() }
    }

    /// `len` rows from `offset`, without a copy.
    ///
    /// # Panics
    /// If it has fewer.
    pub fn slice(&self, offset: usize, len: usize) -> Column {
        assert!(offset <= self.len && len <= self.len - offset, "a slice reaches past its column");
        let width = self.width();
        let data = self.data.slice_with_length(offset * width, len * width);
        let validity = self.validity.as_ref().map(|bytes| bytes.slice_with_length(offset, len));
        self.with_rows(len, data, validity)
    }

    fn with_rows(&self, len: usize, data: Buffer, validity: Option<Buffer>) -> Column {
        let (dictionary, owner) = (self.dictionary.clone(), self.owner.clone());
        Column { data_type: self.data_type, len, data, validity, dictionary, owner }
    }

    /// The selected rows. An encoded column stays encoded.
    pub fn take(&self, selection: &Selection) -> Column {
        let data =
            for_width!(self.width(), T => Buffer::from_vec(selection.gather(self.values::<T>())));
        let validity = self.validity().map(|bytes| Buffer::from_vec(selection.gather(bytes)));
        self.with_rows(selection.rows.len(), data, validity)
    }

    /// The same values without a dictionary.
    pub fn flatten(&self) -> Column {
        let Some(dictionary) = &self.dictionary else { return self.clone() };
        let mut flat = dictionary.values.take(&self.codes(dictionary));
        flat.validity = match (&self.validity, flat.validity) {
            (Some(rows), Some(entries)) => Some(Buffer::from_vec(kernels::and(rows, &entries))),
            (Some(rows), None) => Some(rows.clone()),
            (None, entries) => entries.filter(|bytes| kernels::count(bytes) < self.len),
        };
        flat
    }

    pub(crate) fn flatten_in_place(&mut self) {
        if self.dictionary.is_some() {
            *self = self.flatten();
        }
    }

    /// The lengths of its strings that a view does not hold itself, counted for each row.
    pub(crate) fn string_bytes(&self) -> usize {
        let long = |view: &View| if view.is_inline() { 0 } else { view.len() };
        match self.dictionary().map(|dictionary| &dictionary.values) {
            Some(entries) if entries.owner.is_some() => {
                let entries = entries.values::<View>();
                self.values::<u32>().iter().map(|&code| long(&entries[code as usize])).sum()
            }
            None if self.owner.is_some() => self.values().iter().map(long).sum(),
            _ => 0,
        }
    }

    /// At least [`Column::string_bytes`], without visiting an encoded column's rows.
    pub(crate) fn most_string_bytes(&self) -> usize {
        self.dictionary().map_or_else(|| self.string_bytes(), |own| own.string_bytes().1 * self.len)
    }

    /// For an encoded column, what `hash` gives for each row's entry. Entries are hashed once.
    pub(crate) fn entry_hashes(&self, hash: fn(&Column) -> Vec<u64>) -> Option<Vec<u64>> {
        let dictionary = self.dictionary()?;
        self.by_code(dictionary.hashes.get_or_init(|| hash(&dictionary.values)))
    }

    /// For an encoded column, what `entries` has at each row's code.
    pub(crate) fn by_code<T: Pod>(&self, entries: &[T]) -> Option<Vec<T>> {
        Some(self.codes(self.dictionary()?).gather(entries))
    }

    fn codes(&self, dictionary: &Dictionary) -> Selection {
        let rows = ScalarBuffer::new(self.data.clone(), 0, self.len);
        Selection { rows, bound: dictionary.values.len }
    }

    /// A flat column that owns exactly its own strings, for a sink to keep. If its dictionary's are
    /// fewer, it shares one copy of those.
    pub fn detach(&self) -> Column {
        if let Some(dictionary) = self.dictionary().filter(|own| own.values.owner.is_some())
            && dictionary.string_bytes().0 < self.string_bytes()
        {
            let copy =
                dictionary.detached.get_or_init(|| Dictionary::new(dictionary.values.detach()));
            return Column { dictionary: Some(copy.clone()), ..self.clone() }.flatten();
        }
        let flat = self.flatten();
        if flat.owner.is_none() {
            return flat;
        }
        let mut heap = Heap::with_capacity(flat.string_bytes());
        let keep = |(row, view): (usize, &View)| match flat.validity() {
            Some(validity) if validity[row] == 0 => View::EMPTY,
            _ if view.is_inline() => *view,
            _ => heap.keep(flat.bytes(row)),
        };
        let views = flat.values::<View>().iter().enumerate().map(keep).collect();
        let owner = (heap.size() > 0).then(|| Arc::new(heap) as Owner);
        // SAFETY: the long views point into the heap.
        Column {
            validity: flat.validity,
            ..unsafe { Self::from_views(flat.data_type, views, owner) }
        }
    }

    /// Drops a validity that has no NULL, so that later loops take their variant without.
    pub(crate) fn without_needless_validity(mut self) -> Column {
        self.validity.take_if(|bytes| kernels::count(bytes) == bytes.len());
        self
    }

    /// At least the absolute value of every integer or decimal in it. There must be one.
    pub(crate) fn magnitude(&self) -> f64 {
        match (&self.dictionary, self.width()) {
            (Some(dictionary), _) => {
                *dictionary.magnitude.get_or_init(|| dictionary.values.magnitude())
            }
            (None, 16) => kernels::wide_magnitude(self.values()),
            (None, 8) => kernels::long_magnitude(self.values()),
            (None, 4) => kernels::magnitude::<i32>(self.values()),
            (None, 2) => kernels::magnitude::<i16>(self.values()),
            (None, _) => kernels::magnitude::<i8>(self.values()),
        }
    }

    /// Whether its dictionary has a NULL.
    pub(crate) fn has_null_entries(&self) -> bool {
        self.dictionary().is_some_and(|dictionary| dictionary.values.validity.is_some())
    }

    /// Whether both are encoded, with the same entry in every row.
    pub(crate) fn shares_codes(&self, other: &Column) -> bool {
        let entries = |column: &Column| {
            column.dictionary().filter(|_| column.validity.is_none()).map(|own| own.values.len)
        };
        entries(self).is_some() && entries(self) == entries(other) && self.data.ptr_eq(&other.data)
    }

    /// An encoded column in which NULL rows refer to a NULL entry, so that the code alone tells
    /// the value.
    pub(crate) fn with_nulls_encoded(&self) -> Column {
        let (Some(dictionary), Some(validity)) = (&self.dictionary, self.validity()) else {
            return self.clone();
        };
        let codes = kernels::or_else(self.values(), validity, dictionary.values.len as u32);
        Self::from_codes(codes.into(), dictionary.with_null().clone())
    }

    /// The same codes in another dictionary of the same length.
    pub(crate) fn with_dictionary(&self, dictionary: Arc<Dictionary>) -> Column {
        assert_eq!(self.dictionary().map(|own| own.values.len), Some(dictionary.values.len));
        Self::from_codes(ScalarBuffer::new(self.data.clone(), 0, self.len), dictionary)
    }

    /// Checks a column that the query declared never NULL.
    pub(crate) fn without_nulls(&self, name: &str) -> Result<Column> {
        let mut flat = self.flatten();
        match flat.validity.take() {
            Some(validity) if kernels::count(&validity) < self.len => {
                Err(invalid!("column {name:?} holds a NULL, but the query declares that it cannot"))
            }
            _ => Ok(flat),
        }
    }

    /// The rows of all `parts`, flat. Strings are not copied.
    pub fn concat(data_type: DataType, parts: &[Column]) -> Column {
        assert!(parts.iter().all(|part| part.data_type == data_type), "columns of different types");
        let parts: Vec<Column> = parts.iter().map(Column::flatten).collect();
        let data = for_width!(data_type.width(), T => {
            Buffer::from_vec(parts.iter().map(Column::values::<T>).collect::<Vec<_>>().concat())
        });
        let validity = parts.iter().any(|part| part.validity.is_some()).then(|| {
            let mut all = Vec::new();
            for part in &parts {
                match part.validity() {
                    Some(validity) => all.extend_from_slice(validity),
                    None => all.resize(all.len() + part.len, 1u8),
                }
            }
            Buffer::from_vec(all)
        });
        // SAFETY: each part met the contract, and their owners live on.
        unsafe { Self::from_parts(data_type, data, validity, Self::joint_owner(&parts)) }
    }

    /// Keeps alive the strings of all of the flat `columns`.
    pub(crate) fn joint_owner<'a>(columns: impl IntoIterator<Item = &'a Column>) -> Option<Owner> {
        let mut owners: Vec<Owner> = columns.into_iter().filter_map(|c| c.owner.clone()).collect();
        owners.dedup_by(|a, b| Arc::ptr_eq(a, b));
        if owners.len() > 1 { Some(Arc::new(owners)) } else { owners.pop() }
    }
}

impl std::fmt::Debug for Column {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} ", self.data_type)?;
        f.debug_list().entries((0..self.len).map(|row| self.get(row))).finish()
    }
}
