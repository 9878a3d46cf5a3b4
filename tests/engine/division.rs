//! Division of integers by a column, which takes floats while the numbers are small enough.

use crate::check::Subject;
use crate::data::integers;
use crate::forms::FORMS;
use crate::reference::Outcome;
use fastrand::Rng;

fusion::pipeline! {
    struct Divided;

    from t { x: i64, y: i64 };
    select { whole: quotient(x, y), left: x % y };
}

#[test]
fn quotients_next_to_a_whole_number_at_every_size() {
    let (subject, random) = (Subject::of(&Divided), &mut Rng::with_seed(0));
    for bits in [4, 20, 32, 50, 51, 52, 53, 54, 62] {
        let mut pair = |_| {
            let divisor_bits = random.u32(1..bits);
            let y = random.i64(1..1 << divisor_bits);
            let x = random.i64(0..(1 << bits) / y) * y + random.i64(-1..=1);
            [x, y].map(|value| if random.bool() { value } else { -value })
        };
        let pairs = Vec::from_iter((0..3001).map(&mut pair));
        let expected = integers(pairs.iter().map(|[x, y]| [x / y, x % y]));
        subject.run(&integers(pairs), &FORMS[0], &Outcome::of(expected));
    }
}
