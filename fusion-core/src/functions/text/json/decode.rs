//! Nested values from JSON. A row that is malformed, or does not fit the type, is declined.

use super::reader::{Quoted, Read, Reader, Stop, Token};
use super::shape::Shape;
use super::writer::copy;
use crate::functions::entry::{Constants, WRITTEN, utf8};
use crate::functions::kernel::Declined;
use crate::functions::text::parse;
use crate::functions::{Call, Kernel};
use crate::packed::{Form, Value, write_array, write_map, write_struct};
use crate::{DataType, Result};

pub(super) fn from_json(call: &Call, _: Constants) -> Result<Kernel> {
    let shape = Shape::new(call.result, call, 1)?;
    Ok(Box::new(move |batch| {
        let (text, mut decoder) = (batch.args[0].texts(), Decoder::default());
        batch.try_write(|row, out| {
            let mut reader = Reader::strict(utf8(text(row).bytes())?.as_bytes());
            decoder.cells.clear();
            decoder.bytes.clear();
            match reader.token().and_then(|token| decoder.pack(&mut reader, token, &shape, out)) {
                Ok(()) => WRITTEN,
                Err(_) => Err(Declined("the JSON is malformed, unusual or of another type")),
            }
        })
    }))
}

#[derive(Clone, Copy)]
enum Cell<'t> {
    Plain(Option<Value<'t>>),
    /// A range of the decoder's bytes.
    Own(usize, usize),
}

/// Holds the finished parts of the values that are still open.
#[derive(Default)]
struct Decoder<'t> {
    cells: Vec<Cell<'t>>,
    bytes: Vec<u8>,
}

impl<'t> Decoder<'t> {
    /// Appends the nested value that `token` starts.
    fn pack(
        &mut self,
        reader: &mut Reader<'t>,
        token: Token<'t>,
        shape: &Shape,
        out: &mut Vec<u8>,
    ) -> Read<()> {
        let (first, used, parts) = (self.cells.len(), self.bytes.len(), &shape.parts[..]);
        match (token, shape.of) {
            (Token::Object, DataType::Struct(_)) => {
                self.cells.resize(first + parts.len(), Cell::Plain(None));
                // Members mostly come in the order of the fields.
                let mut expected = 0;
                reader.members(|reader, name, token| {
                    for at in (expected..parts.len()).chain(0..expected) {
                        if name.is(&parts[at].name)? {
                            self.cells[first + at] = self.cell(reader, token, &parts[at], out)?;
                            expected = at + 1;
                            return Ok(());
                        }
                    }
                    reader.skip(token)
                })?;
                write_struct(out, parts.iter().map(|part| part.form).zip(self.values(first, 1)));
            }
            (Token::Array, DataType::Array(_)) => {
                reader.elements(|reader, token| {
                    let element = self.cell(reader, token, &parts[0], out)?;
                    self.cells.push(element);
                    Ok(())
                })?;
                write_array(out, parts[0].form, self.values(first, 1));
            }
            (Token::Object, DataType::Map(_)) => {
                reader.members(|reader, name, token| {
                    let entry = [self.string(name)?, self.cell(reader, token, &parts[1], out)?];
                    self.cells.extend(entry);
                    Ok(())
                })?;
                write_map(out, |out, half| {
                    write_array(out, parts[half].form, self.values(first + half, 2));
                });
            }
            _ => return Err(Stop::Unusual),
        }
        self.cells.truncate(first);
        self.bytes.truncate(used);
        Ok(())
    }

    fn values(
        &self,
        first: usize,
        step: usize,
    ) -> impl ExactSizeIterator<Item = Option<Value<'_>>> {
        self.cells.iter().skip(first).step_by(step).map(|cell| match *cell {
            Cell::Plain(value) => value,
            Cell::Own(start, end) => Some(Value::Bytes(&self.bytes[start..end])),
        })
    }

    fn own(&mut self, write: impl FnOnce(&mut Vec<u8>) -> Read<()>) -> Read<Cell<'t>> {
        let start = self.bytes.len();
        write(&mut self.bytes).map(|()| Cell::Own(start, self.bytes.len()))
    }

    fn string(&mut self, quoted: Quoted<'t>) -> Read<Cell<'t>> {
        match quoted.has_escapes {
            true => self.own(|bytes| quoted.unescape(bytes)),
            false => Ok(Cell::Plain(Some(Value::Bytes(quoted.raw)))),
        }
    }

    /// Finishes the value that `token` starts. `scratch` is empty before and after.
    #[inline]
    fn cell(
        &mut self,
        reader: &mut Reader<'t>,
        token: Token<'t>,
        shape: &Shape,
        scratch: &mut Vec<u8>,
    ) -> Read<Cell<'t>> {
        match (token, shape.of) {
            (Token::Null, _) => Ok(Cell::Plain(None)),
            (Token::String(quoted), DataType::String) => self.string(quoted),
            (_, of) if shape.form == Form::Bytes => {
                match of {
                    DataType::String => copy(reader, token, scratch)?,
                    _ => self.pack(reader, token, shape, scratch)?,
                }
                self.own(|bytes| {
                    bytes.append(scratch);
                    Ok(())
                })
            }
            (_, of) => {
                Ok(Cell::Plain(Some(Value::Number(number(token, of).ok_or(Stop::Unusual)?))))
            }
        }
    }
}

/// The stored bits of a number or boolean that fits its type.
#[inline]
fn number(token: Token<'_>, of: DataType) -> Option<i128> {
    let (digits, is_whole) = match token {
        Token::Boolean(value) => return (of == DataType::Boolean).then_some(value.into()),
        Token::Integer(b"-0") => (&b"0"[..], true),
        Token::Integer(digits) => (digits, true),
        Token::Float(digits) => (digits, false),
        _ => return None,
    };
    let text = || utf8(digits).ok();
    let value = match of {
        DataType::Float32 => return Some(text()?.parse::<f32>().ok()?.to_bits().into()),
        DataType::Float64 => return Some(text()?.parse::<f64>().ok()?.to_bits().into()),
        DataType::Decimal { scale, .. } => parse::decimal(digits, scale).ok()??,
        _ if is_whole && of.is_integer() => parse::integer(digits, false)?.into(),
        _ => return None,
    };
    of.range().filter(|&(least, greatest)| (least..=greatest).contains(&value)).map(|_| value)
}
