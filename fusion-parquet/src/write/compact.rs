//! Writes Thrift's compact protocol.

/// The types of fields and elements.
#[derive(Clone, Copy)]
pub enum Kind {
    Bool = 1,
    I32 = 5,
    I64 = 6,
    Binary = 8,
    List = 9,
    Struct = 12,
}

pub fn varint(out: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

pub fn integer(out: &mut Vec<u8>, number: i64) {
    varint(out, (number << 1 ^ number >> 63) as u64);
}

pub fn binary(out: &mut Vec<u8>, bytes: &[u8]) {
    varint(out, bytes.len() as u64);
    out.extend_from_slice(bytes);
}

/// An element of a list of booleans.
pub fn boolean(out: &mut Vec<u8>, truth: bool) {
    out.push(if truth { 1 } else { 2 });
}

pub fn structure(out: &mut Vec<u8>, fill: impl FnOnce(&mut Fields)) {
    fill(&mut Fields::after(0, out));
    out.push(0);
}

/// A struct on its own.
pub fn encoded(fill: impl FnOnce(&mut Fields)) -> Vec<u8> {
    let mut out = Vec::new();
    structure(&mut out, fill);
    out
}

/// The fields of a struct. Each id must be 1 to 15 above the last.
pub struct Fields<'a> {
    out: &'a mut Vec<u8>,
    last: u8,
}

impl<'a> Fields<'a> {
    pub fn after(last: u8, out: &'a mut Vec<u8>) -> Self {
        Fields { out, last }
    }

    /// Starts a field, whose value the caller appends.
    pub fn start(&mut self, id: u8, kind: Kind) -> &mut Vec<u8> {
        self.out.push((id - std::mem::replace(&mut self.last, id)) << 4 | kind as u8);
        self.out
    }

    pub fn i32(&mut self, id: u8, number: i32) {
        integer(self.start(id, Kind::I32), number.into());
    }

    pub fn i64(&mut self, id: u8, number: usize) {
        integer(self.start(id, Kind::I64), number as i64);
    }

    pub fn bool(&mut self, id: u8, truth: bool) {
        // The value is part of the type: 1 for true and 2 for false.
        let out = self.start(id, Kind::Bool);
        let header = out.len() - 1;
        out[header] += u8::from(!truth);
    }

    pub fn binary(&mut self, id: u8, bytes: &[u8]) {
        binary(self.start(id, Kind::Binary), bytes);
    }

    pub fn structure(&mut self, id: u8, fill: impl FnOnce(&mut Fields)) {
        structure(self.start(id, Kind::Struct), fill);
    }

    pub fn list<T>(&mut self, id: u8, of: Kind, items: &[T], item: impl Fn(&mut Vec<u8>, &T)) {
        let out = self.start(id, Kind::List);
        out.push((items.len().min(15) as u8) << 4 | of as u8);
        if items.len() >= 15 {
            varint(out, items.len() as u64);
        }
        items.iter().for_each(|each| item(out, each));
    }

    pub fn structures<T>(&mut self, id: u8, items: &[T], fill: impl Fn(&mut Fields, &T)) {
        self.list(id, Kind::Struct, items, |out, item| structure(out, |own| fill(own, item)));
    }
}
