//! Compression of pages.

use super::Codec;
use std::io::{self, Write};

/// A codec, with the state that it keeps between pages.
pub enum Compressor {
    Uncompressed,
    Snappy(Box<snap::raw::Encoder>),
    Gzip,
    Zstd(zstd::bulk::Compressor<'static>),
    Lz4Raw,
}

impl Codec {
    /// Its number in Parquet's Thrift definition.
    pub(super) fn id(self) -> i32 {
        match self {
            Codec::Uncompressed => 0,
            Codec::Snappy => 1,
            Codec::Gzip => 2,
            Codec::Zstd(_) => 6,
            Codec::Lz4Raw => 7,
        }
    }
}

impl Compressor {
    pub fn new(codec: Codec) -> io::Result<Compressor> {
        Ok(match codec {
            Codec::Uncompressed => Compressor::Uncompressed,
            Codec::Snappy => Compressor::Snappy(Box::new(snap::raw::Encoder::new())),
            Codec::Gzip => Compressor::Gzip,
            Codec::Zstd(level) => Compressor::Zstd(zstd::bulk::Compressor::new(level)?),
            Codec::Lz4Raw => Compressor::Lz4Raw,
        })
    }

    /// The compressed `page`, which may lie in `room`.
    pub fn run<'a>(&mut self, page: &'a [u8], room: &'a mut Vec<u8>) -> io::Result<&'a [u8]> {
        let mut widen = |most: usize| room.resize(room.len().max(most), 0);
        let written = match self {
            Compressor::Uncompressed => return Ok(page),
            Compressor::Snappy(encoder) => {
                widen(snap::raw::max_compress_len(page.len()));
                encoder.compress(page, room)?
            }
            Compressor::Gzip => {
                room.clear();
                let mut encoder = flate2::write::GzEncoder::new(&mut *room, Default::default());
                encoder.write_all(page)?;
                encoder.finish()?.len()
            }
            Compressor::Zstd(encoder) => {
                widen(zstd::zstd_safe::compress_bound(page.len()));
                encoder.compress_to_buffer(page, &mut room[..])?
            }
            Compressor::Lz4Raw => {
                widen(lz4_flex::block::get_maximum_output_size(page.len()));
                lz4_flex::block::compress_into(page, room).map_err(io::Error::other)?
            }
        };
        Ok(&room[..written])
    }
}
