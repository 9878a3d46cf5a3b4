use super::*;
use crate::{BATCH_ROWS, Batch, Column, Dictionary};
use fastrand::Rng;
use fusion_core::{DataType, Scalar, SortOrder};

const TYPES: [DataType; 10] = [
    DataType::Boolean,
    DataType::Int8,
    DataType::Int16,
    DataType::Int32,
    DataType::Int64,
    DataType::Float32,
    DataType::Float64,
    DataType::Decimal { precision: 12, scale: 2 },
    DataType::Decimal { precision: 38, scale: 0 },
    DataType::String,
];

fn column_of(values: &[Scalar], of: DataType) -> Column {
    Column::concat(of, &values.iter().map(|value| Column::scalar(value, of)).collect::<Vec<_>>())
}

/// Rows drawn from a pool of random size and spread, with or without NULLs and a dictionary.
fn random_column(rng: &mut Rng, of: DataType, rows: usize) -> Column {
    let (shift, nulls) = (rng.u32(0..128), rng.bool());
    let entries = [1, 5, 300][rng.usize(..3)];
    let value = |_| match of.range() {
        _ if nulls && rng.u8(..4) == 0 => Scalar::Null,
        Some((least, greatest)) => Scalar::Int(rng.i128(least..=greatest) >> shift),
        None if of.is_float() => Scalar::Float([-0.0, f64::NAN, rng.f64()][rng.usize(..3)]),
        None => Scalar::Bytes([vec![b'x'; rng.usize(..30)], vec![rng.u8(..)]].concat()[1..].into()),
    };
    let pool = column_of(&(0..entries).map(value).collect::<Vec<_>>(), of);
    let codes: Vec<u32> = (0..rows).map(|_| rng.u32(..entries)).collect();
    let column = Column::encoded(codes, Dictionary::new(pool)).unwrap();
    if rng.bool() { column } else { column.flatten() }
}

fn random_batch(rng: &mut Rng, rows: usize) -> Batch {
    Batch { rows, columns: TYPES.iter().map(|&of| random_column(rng, of, rows)).collect() }
}

fn rows_of(batch: &Batch) -> Vec<Vec<Scalar>> {
    (0..batch.rows).map(|row| batch.columns.iter().map(|c| c.get(row)).collect()).collect()
}

/// The rows of each partition, and how often the writer was full.
fn shuffled(
    batches: &[Batch],
    partitioning: Partitioning,
    partitions: usize,
    memory: usize,
) -> (Vec<Vec<Vec<Scalar>>>, usize) {
    let types: Vec<_> = batches[0].columns.iter().map(Column::data_type).collect();
    let options = WriterOptions { partitions, columns: types.len(), memory, compress: false };
    let mut writer = Writer::new(types.clone(), partitioning, options).unwrap();
    let (mut files, mut spills) = (vec![Vec::new(); partitions], 0);
    let mut drain = |writer: &mut Writer| {
        (0..partitions).for_each(|p| files[p].extend(writer.blocks(p).flatten()));
        writer.clear();
    };
    for batch in batches {
        writer.push(batch).unwrap();
        if writer.is_full() {
            writer.flush();
            drain(&mut writer);
            spills += 1;
        }
    }
    writer.flush();
    drain(&mut writer);
    let read = |file| {
        let (mut reader, mut all) = (BlockReader::new(file, 0, types.len()), Vec::new());
        while let Some(rows) = reader.advance().unwrap() {
            assert!(rows <= BATCH_ROWS);
            let columns = types.iter().enumerate().map(|(i, &of)| reader.column(i, of).unwrap());
            all.extend(rows_of(&Batch { rows, columns: columns.collect() }));
        }
        all
    };
    (files.into_iter().map(read).collect(), spills)
}

#[test]
fn blocks_give_back_their_rows() {
    let mut rng = Rng::with_seed(1);
    let sizes = [0, 1, 7, 127, 128, 129, 1000].repeat(6);
    let batches: Vec<_> = sizes.iter().map(|&rows| random_batch(&mut rng, rows)).collect();
    let mut bytes = Vec::new();
    batches.iter().for_each(|batch| encode(batch, &mut bytes));
    let mut rest = &bytes[..];
    for batch in &batches {
        assert_eq!(rows_of(&decode(&TYPES, &mut rest).unwrap()), rows_of(batch));
    }
    assert!(rest.is_empty());
}

#[test]
fn a_value_takes_the_bits_of_its_range() {
    let values: Vec<i64> = (0..4096).map(|row| 1_000_000_000_000 + row % 8).collect();
    let mut bytes = Vec::new();
    encode(&Batch { rows: 4096, columns: vec![Column::new(DataType::Int64, values)] }, &mut bytes);
    assert!(bytes.len() < 4096 * 3 / 8 + 32);
}

#[test]
fn damage_is_an_error() {
    let (mut rng, rounds) = (
        Rng::with_seed(2),
        std::env::var("FUSION_TEST_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap()),
    );
    for _ in 0..8 * rounds {
        let mut bytes = Vec::new();
        encode(&random_batch(&mut rng, 150), &mut bytes);
        for _ in 0..300 {
            assert!(decode(&TYPES, &mut &bytes[..rng.usize(..bytes.len())]).is_err());
            let (mut changed, end) = (bytes.clone(), bytes.len() - 4);
            changed[rng.usize(8..end)] ^= rng.u8(1..);
            assert!(decode(&TYPES, &mut &changed[..]).is_err());
            // Behind a right checksum it may give other rows, but all of them can be read.
            let checksum = crc32fast::hash(&changed[..end]);
            changed[end..].copy_from_slice(&checksum.to_le_bytes());
            if let Ok(batch) = decode(&TYPES, &mut &changed[..]) {
                assert_eq!(rows_of(&batch).len(), 150);
            }
        }
    }
}

#[test]
fn round_robin_keeps_every_row_in_order_whatever_the_memory() {
    let mut rng = Rng::with_seed(3);
    let batches = [4096, 3, 0, 2000, 4096, 700].map(|rows| random_batch(&mut rng, rows));
    let all: Vec<_> = batches.iter().flat_map(rows_of).collect();
    for (partitions, memory) in [(1, 1 << 26), (2, 1 << 26), (8, 1 << 16), (2000, 1 << 17)] {
        let (parts, spills) = shuffled(&batches, Partitioning::RoundRobin(0), partitions, memory);
        assert_eq!(spills > 0, memory < 1 << 26);
        for (partition, rows) in parts.iter().enumerate() {
            assert!(rows.iter().eq(all.iter().skip(partition).step_by(partitions)));
        }
    }
}

#[test]
fn strings_may_stop_repeating() {
    let batch = |distinct: usize| {
        let text =
            |row: usize| Scalar::Bytes(format!("{:1$}", row % distinct, row % 2 * 20).into());
        let values: Vec<_> = (0..3000).map(text).chain([Scalar::Null]).collect();
        Batch { rows: values.len(), columns: vec![column_of(&values, DataType::String)] }
    };
    let batches = [3, 50, 3000, 3].map(batch);
    let (parts, _) = shuffled(&batches, Partitioning::RoundRobin(0), 1, 1 << 26);
    assert_eq!(parts[0], batches.iter().flat_map(rows_of).collect::<Vec<_>>());
}

#[test]
fn hash_partitions_are_sparks() {
    // Spark's documentation gives hash('Spark', array(123), 2) as -1321691492. NULLs are skipped.
    let columns = vec![
        Column::scalar(&Scalar::Bytes(b"Spark".into()), DataType::String),
        Column::scalar(&Scalar::Int(123), DataType::Int8),
        Column::scalar(&Scalar::Null, DataType::Int64),
        Column::scalar(&Scalar::Int(2), DataType::Int32),
    ];
    let keys = Partitioning::Hash(vec![0, 1, 2, 3]);
    let (parts, _) = shuffled(&[Batch { rows: 1, columns }], keys, 200, 1 << 20);
    assert_eq!(parts[(-1321691492i32).rem_euclid(200) as usize].len(), 1);
}

#[test]
fn a_row_that_equals_a_bound_goes_before_it() {
    let ints = |values: &[i128]| values.iter().map(|&v| Scalar::Int(v)).collect::<Vec<_>>();
    let rows = column_of(&[ints(&[1, 9, 5, 7, 3]), vec![Scalar::Null]].concat(), DataType::Int32);
    let bounds = column_of(&ints(&[7, 3]), DataType::Int32);
    let ranges = Partitioning::Range(vec![(0, SortOrder::DESCENDING, bounds)]);
    let (parts, _) = shuffled(&[Batch { rows: 6, columns: vec![rows] }], ranges, 3, 1 << 20);
    let expected = [ints(&[9, 7]), ints(&[5, 3]), vec![Scalar::Int(1), Scalar::Null]];
    assert_eq!(parts.iter().map(|rows| rows.concat()).collect::<Vec<_>>(), expected);
}
