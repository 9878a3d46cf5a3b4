//! A web server's log of 100 columns, with long strings, skewed keys and NULLs.

use std::sync::Arc;

use arrow_array::*;
use fastrand::Rng;

use crate::write::RowGroups;

const COLUMNS: usize = 100;
/// Gives row groups of about 120,000 rows, as DuckDB writes them.
const GROUP_BYTES_PER_ROW: f64 = 60.0;
/// The log covers the 30 days from 2024-03-01.
const START_SECONDS: i64 = 1_709_251_200;
const SECONDS: i64 = 30 * 86_400;

const WORDS: &str = "account basket catalog checkout search image video review order invoice \
    profile settings session refund shipping payment gateway timeout upstream cache worker queue \
    retry token expired denied missing created updated removed garden kitchen laptop camera \
    jacket bicycle guitar blåbær straße каталог 注文 report export import archive public private";
const METHODS: [&str; 5] = ["GET", "POST", "PUT", "HEAD", "DELETE"];
const STATUSES: [i16; 9] = [200, 304, 302, 404, 204, 401, 500, 429, 503];
const LEVELS: [&str; 4] = ["INFO", "DEBUG", "WARN", "ERROR"];
const SYSTEMS: [&str; 4] = [
    "Windows NT 10.0; Win64; x64",
    "Linux; Android 14",
    "iPhone; CPU OS 17_4",
    "X11; Linux x86_64",
];

/// A number below `count`, each about as likely as one over its rank.
fn skewed(random: &mut Rng, count: u64) -> u64 {
    ((count as f64 + 1.0).powf(random.f64()) as u64).clamp(1, count) - 1
}

fn one_of<T: Copy>(random: &mut Rng, items: &[T]) -> T {
    items[skewed(random, items.len() as u64).min(skewed(random, items.len() as u64)) as usize]
}

/// Makes the values that belong to a key, such as a page's address, the same in every row.
fn of_key(key: u64) -> Rng {
    Rng::with_seed(key)
}

struct Texts(Vec<&'static str>);

impl Texts {
    fn words(&self, random: &mut Rng, most: usize, between: &str) -> String {
        let count = random.usize(1..=most);
        let words = (0..count).map(|_| self.0[random.usize(..self.0.len())]);
        words.collect::<Vec<_>>().join(between)
    }

    fn host(&self, key: u64) -> String {
        format!("{}{key}.example", self.words(&mut of_key(key), 2, "."))
    }

    fn url(&self, page: u64) -> String {
        let random = &mut of_key(page);
        let (host, path) = (self.host(skewed(random, 5_000)), self.words(random, 6, "/"));
        format!("https://{host}/{path}?item={page}&from={}", self.words(random, 3, "+"))
    }

    fn message(&self, random: &mut Rng) -> String {
        let most = if random.u8(..100) == 0 { 200 } else { 14 };
        let (text, took) = (self.words(random, most, " "), skewed(random, 30_000));
        format!("request {:08x} {text} after {took} ms", random.u32(..))
    }
}

fn agent(key: u64) -> String {
    let random = &mut of_key(key);
    let (system, version) = (one_of(random, &SYSTEMS), random.u8(90..125));
    let kind = if random.u8(..12) == 0 { "ExampleBot" } else { "Browser" };
    format!("Mozilla/5.0 ({system}) Engine/537.36 (like Gecko) {kind}/{version}.0.{key}")
}

/// A million rows at scale 1.
pub fn table(scale: f64) -> RowGroups {
    let rows = (1e6 * scale) as usize;
    RowGroups::of_size(rows as f64 * GROUP_BYTES_PER_ROW, move |part, parts| {
        let batch = batch(rows * part / parts..rows * (part + 1) / parts, rows as u64);
        let schema = batch.schema();
        Box::new(RecordBatchIterator::new([Ok(batch)], schema))
    })
}

fn batch(ids: std::ops::Range<usize>, rows: u64) -> RecordBatch {
    let random = &mut Rng::with_seed(ids.start as u64);
    let texts = Texts(WORDS.split_whitespace().collect());
    let mut columns: Vec<(String, ArrayRef, bool)> = Vec::new();
    macro_rules! column {
        ($name:expr, $array:ident, $percent_null:expr, |$id:pat_param| $value:expr) => {{
            let value = |$id| (random.u8(..100) >= $percent_null).then(|| $value);
            let array = $array::from_iter(ids.clone().map(|id| id as i64).map(value));
            columns.push(($name.into(), Arc::new(array), true));
        }};
    }
    let (never, seconds) = (0, |id| START_SECONDS + id * SECONDS / rows as i64);
    column!("id", Int64Array, never, |id| id);
    column!("logged_at", TimestampMicrosecondArray, never, |id| {
        seconds(id) * 1_000_000 + random.i64(0..5_000_000)
    });
    column!("logged_on", Date32Array, never, |id| (seconds(id) / 86_400) as i32);
    column!("user_id", Int64Array, 12, |_| of_key(skewed(random, rows / 2 + 1)).i64(..));
    column!("session_id", StringArray, 5, |id| {
        format!("{:032x}", of_key((id / 8 + random.i64(0..200)) as u64).u128(..))
    });
    column!("client_ip", StringArray, never, |_| {
        let [a, b, c, _] = of_key(skewed(random, rows / 4 + 1)).u32(..).to_le_bytes();
        format!("10.{a}.{b}.{c}")
    });
    column!("country", StringArray, 3, |_| {
        let rank = skewed(random, 200) as u8;
        format!("{}{}", char::from(b'A' + rank % 26), char::from(b'A' + rank / 26))
    });
    column!("host", StringArray, never, |_| texts.host(skewed(random, 5_000)));
    column!("method", StringArray, never, |_| one_of(random, &METHODS));
    column!("url", StringArray, never, |_| texts.url(skewed(random, rows)));
    column!("referrer", StringArray, 55, |_| texts.url(skewed(random, rows)));
    column!("phrase", StringArray, 85, |_| texts.words(&mut of_key(skewed(random, rows)), 5, " "));
    column!("agent", StringArray, 1, |_| agent(skewed(random, 3_000)));
    column!("level", StringArray, never, |_| one_of(random, &LEVELS));
    column!("message", StringArray, 30, |_| texts.message(random));
    column!("status", Int16Array, never, |_| one_of(random, &STATUSES));
    column!("bytes", Int64Array, 4, |_| skewed(random, 50_000_000) as i64);
    column!("latency", Float64Array, 2, |_| skewed(random, 1_000_000) as f64 / 64.0);
    column!("width", Int32Array, 20, |_| 320 + 16 * skewed(random, 220) as i32);
    column!("is_cached", BooleanArray, 10, |_| random.u8(..3) == 0);
    for at in columns.len()..COLUMNS {
        let (absent, values) = ([0, 50, 90, 99][at % 4], 2 << (at % 7));
        match at % 5 {
            0 => column!(format!("tag_{at}"), StringArray, absent, |_| {
                texts.0[skewed(random, values) as usize % texts.0.len()]
            }),
            _ => column!(format!("count_{at}"), Int32Array, absent, |_| skewed(random, values)
                as i32),
        }
    }
    RecordBatch::try_from_iter_with_nullable(columns).expect("equal lengths")
}
