//! Plans that are compiled from files.

use crate::table;
use fusion::arrow_array::{ArrayRef, Date32Array, Decimal128Array, Int64Array};
use fusion::{Pipeline, Scalar};
use std::sync::Arc;

#[test]
fn a_binary_plan_is_a_value() {
    let q6 = fusion::include_substrait!("../fusion-substrait/tests/data/q06-datafusion.pb");
    let cents = |values: [i128; 3]| -> ArrayRef {
        Arc::new(Decimal128Array::from(values.to_vec()).with_precision_and_scale(15, 2).unwrap())
    };
    let columns = [
        ("l_shipdate", Arc::new(Date32Array::from(vec![8766, 8765, 9000])) as ArrayRef),
        ("l_quantity", cents([100, 100, 2300])),
        ("l_extendedprice", cents([1000, 2000, 4000])),
        ("l_discount", cents([5, 6, 7])),
    ];
    let result = q6.run(table("lineitem", columns), 1).unwrap();
    let revenue = result[0].column(0).as_any().downcast_ref::<Decimal128Array>().unwrap();
    assert_eq!(revenue.value(0), 1000 * 5 + 4000 * 7);
    assert_eq!(q6.query().unwrap().plan().schema(), q6.compiled().unwrap().schema());
}

fusion::include_substrait!(struct AtLeast, "tests/macros/at_least.json");

#[test]
fn a_json_plan_is_a_struct_and_takes_parameters() {
    let numbers = table("numbers", [("n", Arc::new(Int64Array::from(vec![3, 9, 5])))]);
    let result = AtLeast.run_typed(numbers.parameter("0", Scalar::Int(5)), 1).unwrap();
    assert_eq!(result[0].large().values(), &[9, 5]);
}
