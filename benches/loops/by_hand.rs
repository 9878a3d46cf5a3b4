//! TPC-H Q1 and Q6 as loops written for this table, on one thread.
//!
//! They assume what their author would know: no NULLs, flags of one capital letter, and numbers
//! whose products fit 64 bits. They read only the low half of a decimal, and check nothing.

use fusion::arrow_array::types::{Date32Type, Decimal128Type};
use fusion::arrow_array::{RecordBatch, cast::AsArray};
use fusion::runtime::{kernels, simd};
use fusion_loops::{Answer, BATCH_ROWS, lineitem, measure};

const SEPTEMBER_2_1998: i32 = 10_471;
const YEAR_1994: std::ops::Range<i32> = 8766..9131;

fn decimals<'a>(batch: &'a RecordBatch, name: &str) -> &'a [i128] {
    batch[name].as_primitive::<Decimal128Type>().values()
}

fn days(batch: &RecordBatch) -> &[i32] {
    batch["l_shipdate"].as_primitive::<Date32Type>().values()
}

/// Each pair of letters has a cache line of sums, which are carried into 128 bits now and then.
fn q1(batches: &[RecordBatch]) -> Answer {
    let mut totals = vec![[0i128; 6]; 32 * 32];
    for some in batches.chunks(64) {
        let mut sums = [[0i64; 8]; 32 * 32];
        some.iter().for_each(|batch| add_to_groups(batch, &mut sums));
        for (total, sum) in totals.iter_mut().zip(&sums) {
            total.iter_mut().zip(sum).for_each(|(total, &sum)| *total += i128::from(sum));
        }
    }
    let line =
        |(group, &[quantity, price, discounted, charge, discount, count]): (usize, &[i128; 6])| {
            let key = [group / 32, group % 32].map(|letter| char::from(b'@' + letter as u8));
            let mean = |sum: i128| (sum * 10_000 + count / 2) / count;
            let means = [quantity, price, discount].map(mean);
            (
                String::from_iter(key),
                [&[quantity, price, discounted, charge], &means[..], &[count]].concat(),
            )
        };
    totals.iter().enumerate().filter(|(_, total)| total[5] > 0).map(line).collect()
}

fn add_to_groups(batch: &RecordBatch, sums: &mut [[i64; 8]; 32 * 32]) {
    let (days, rows) = (days(batch), batch.num_rows());
    let [quantity, price, discount, tax] = ["l_quantity", "l_extendedprice", "l_discount", "l_tax"]
        .map(|name| &decimals(batch, name)[..rows]);
    let [flag, status] =
        ["l_returnflag", "l_linestatus"].map(|name| &batch[name].as_string_view().views()[..rows]);
    let letter = |view: u128| (view >> 32) as usize % 32;
    for row in (0..rows).filter(|&row| days[row] <= SEPTEMBER_2_1998) {
        let (price, discount) = (price[row] as i64, discount[row] as i64);
        let discounted = price * (100 - discount);
        let charge = discounted * (100 + tax[row] as i64);
        let values = [quantity[row] as i64, price, discounted, charge, discount, 1];
        let group = &mut sums[letter(flag[row]) * 32 + letter(status[row])];
        group.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
    }
}

/// Each test reads only the rows that passed the one before, and none branches.
fn q6(batches: &[RecordBatch]) -> Answer {
    let (mut revenue, mut mask) = (0, [0; BATCH_ROWS]);
    for batch in batches {
        let [quantity, price, discount] =
            ["l_quantity", "l_extendedprice", "l_discount"].map(|name| decimals(batch, name));
        in_1994(days(batch), &mut mask);
        let rows = kernels::positions(&mask[..batch.num_rows()]);
        let rows = keep(&rows, discount, |discount| (5..=7).contains(&discount));
        let rows = keep(&rows, quantity, |quantity| quantity < 2400);
        let product = |&row: &u32| price[row as usize] as i64 * discount[row as usize] as i64;
        revenue += i128::from(rows.iter().map(product).sum::<i64>());
    }
    vec![(String::new(), vec![revenue])]
}

simd! {
    fn in_1994(days: &[i32], mask: &mut [u8]) {
        mask.iter_mut().zip(days).for_each(|(keep, day)| *keep = YEAR_1994.contains(day).into());
    }
}

/// Fetches all the values before it tests any, so that their cache misses overlap.
fn keep(rows: &[u32], column: &[i128], test: impl Fn(i64) -> bool) -> Vec<u32> {
    let values = kernels::collect(rows.iter().enumerate().map(|(at, &row)| {
        let ahead = rows[(at + 64).min(rows.len() - 1)];
        kernels::prefetch(column.as_ptr().wrapping_add(ahead as usize));
        column[row as usize] as i64
    }));
    let (mut kept, mut count) = (vec![0; rows.len()], 0);
    for (&row, &value) in rows.iter().zip(&values) {
        kept[count] = row;
        count += usize::from(test(value));
    }
    kept.truncate(count);
    kept
}

/// Q6 in one pass over every column. Which form is faster depends on the machine.
fn q6_in_one_pass(batches: &[RecordBatch]) -> Answer {
    let of_batch = |batch| {
        let [quantity, price, discount] =
            ["l_quantity", "l_extendedprice", "l_discount"].map(|name| decimals(batch, name));
        i128::from(revenue(days(batch), quantity, price, discount))
    };
    vec![(String::new(), vec![batches.iter().map(of_batch).sum()])]
}

simd! {
    fn revenue(days: &[i32], quantity: &[i128], price: &[i128], discount: &[i128]) -> i64 {
        let mut sum = 0;
        for (((day, &quantity), &price), &discount) in days.iter().zip(quantity).zip(price).zip(discount) {
            let (quantity, price, discount) = (quantity as i64, price as i64, discount as i64);
            let passes = YEAR_1994.contains(day) & (5..=7).contains(&discount) & (quantity < 2400);
            sum += (price * discount) & -i64::from(passes);
        }
        sum
    }
}

fn main() {
    measure(&lineitem()[..], &[("q1", q1), ("q6", q6), ("q6", q6_in_one_pass)]);
}
