//! Message digests and checksums.

use super::encodings::push_hex;
use super::md5::{LANES, digests};
use crate::functions::entry::{Constants, WRITTEN, entry, from_text, text_from_text, typed};
use crate::functions::kernel::Row;
use crate::functions::{Body, Call, Definition, Kernel};
use crate::{Result, View};
use sha2::{Digest, Sha224, Sha256, Sha384, Sha512};

pub(super) const FUNCTIONS: &[Definition] = &[
    entry("md5", "The MD5 digest of bytes, in base 16.", typed!([Binary] => String), |_| {
        Body::partial(md5)
    }),
    entry("sha1", "The SHA-1 digest of bytes, in base 16.", typed!([Binary] => String), |_| {
        Body::partial(|_, _| text_from_text(digest::<sha1::Sha1>))
    }),
    entry(
        "sha2",
        "The SHA-2 digest of an `i32` number of bits, in base 16: 224, 256 (or 0), 384 or 512, else NULL.",
        typed!([Binary, Int32] => String),
        |_| Body::partial(sha2),
    ),
    entry("crc32", "The CRC-32 of bytes, as `i64`.", typed!([Binary] => Int64), |_| {
        Body::partial(crc32)
    }),
];

#[inline]
fn digest<D: Digest>(bytes: &[u8], out: &mut Vec<u8>) -> Row<()> {
    push_hex(&D::digest(bytes), b'a', out);
    WRITTEN
}

fn md5(_: &Call, _: Constants) -> Result<Kernel> {
    Ok(Box::new(|batch| {
        let bytes = batch.args[0].texts();
        let wanted = batch.validity[..batch.results.len() / size_of::<View>()].iter().enumerate();
        let messages: Vec<_> =
            wanted.filter(|row| *row.1 != 0).map(|row| bytes(row.0).bytes()).collect();
        let (mut groups, mut ready, mut taken) = (messages.chunks(LANES), [[0; 16]; LANES], 0);
        batch.try_write(|_, out| {
            if taken % LANES == 0 {
                let group = groups.next().unwrap_or_default();
                ready = digests(&std::array::from_fn(|lane| {
                    group.get(lane).copied().unwrap_or_default()
                }));
            }
            push_hex(&ready[taken % LANES], b'a', out);
            taken += 1;
            WRITTEN
        })
    }))
}

fn sha2(_: &Call, _: Constants) -> Result<Kernel> {
    Ok(Box::new(|batch| {
        let (bytes, bits) = (batch.args[0].texts(), batch.args[1].reader::<i32>());
        batch.try_write(|row, out| match bits(row) {
            224 => digest::<Sha224>(bytes(row).bytes(), out),
            0 | 256 => digest::<Sha256>(bytes(row).bytes(), out),
            384 => digest::<Sha384>(bytes(row).bytes(), out),
            512 => digest::<Sha512>(bytes(row).bytes(), out),
            _ => Ok(None),
        })
    }))
}

fn crc32(_: &Call, _: Constants) -> Result<Kernel> {
    // Making a hasher asks what the CPU can do.
    let empty = crc32fast::Hasher::new();
    from_text(move |bytes| {
        let mut hasher = empty.clone();
        hasher.update(bytes);
        Ok(Some(i64::from(hasher.finalize())))
    })
}
