//! Reads what `dev.fusion.api.Wire` writes, and writes what it reads.

use fusion::{Error, Result, Scalar};

/// The bytes that are left.
pub struct Reader<'a>(pub &'a [u8]);

pub fn malformed() -> Error {
    Error::Invalid("an input from the JVM does not match the types that the plan reads".into())
}

impl<'a> Reader<'a> {
    pub fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        self.0.split_off(..length).ok_or_else(malformed)
    }

    pub fn get<T: bytemuck::Pod>(&mut self) -> Result<T> {
        self.take(size_of::<T>()).map(bytemuck::pod_read_unaligned)
    }

    pub fn flag(&mut self) -> Result<bool> {
        self.get::<u8>().map(|byte| byte != 0)
    }

    pub fn count(&mut self) -> Result<usize> {
        self.get::<u32>().map(|count| count as usize)
    }

    pub fn bytes(&mut self) -> Result<&'a [u8]> {
        let length = self.count()?;
        self.take(length)
    }

    pub fn text(&mut self) -> Result<String> {
        Ok(String::from_utf8_lossy(self.bytes()?).into_owned())
    }

    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        (0..self.count()?).map(|_| item(self)).collect()
    }

    pub fn value(&mut self) -> Result<Scalar> {
        match self.get::<u8>()? {
            0 => Ok(Scalar::Null),
            1 => self.get().map(Scalar::Int),
            2 => self.get().map(Scalar::Float),
            3 => Ok(Scalar::Bytes(self.bytes()?.to_vec())),
            _ => Err(malformed()),
        }
    }
}

#[derive(Default)]
pub struct Writer(pub Vec<u8>);

impl Writer {
    fn count(&mut self, count: usize) {
        self.0.extend((count as u32).to_le_bytes());
    }

    pub fn flag(&mut self, flag: bool) {
        self.0.push(flag.into());
    }

    pub fn text(&mut self, text: &str) {
        self.count(text.len());
        self.0.extend(text.as_bytes());
    }

    pub fn list<T>(
        &mut self,
        items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
        item: impl Fn(&mut Self, T),
    ) {
        let items = items.into_iter();
        self.count(items.len());
        items.for_each(|each| item(self, each));
    }
}
