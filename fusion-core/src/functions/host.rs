//! Expressions that the host engine evaluates, a batch at a time.

use super::{Body, Call, Declined, Definition, Kernel, Order};
use crate::{Result, Scalar, invalid};

pub(super) const FOR_EACH_ROW: &str = "host_each";

const fn hosted(name: &'static str, summary: &'static str) -> Definition {
    let body = |_: &Call| Body::declining(decline_all).taking_nulls();
    Definition { name, summary, result: |_, wanted| wanted, order: Order::All, body }
}

pub(super) const FUNCTIONS: &[Definition] = &[
    hosted("host", "The host's expression that the option `host` names, on these arguments."),
    hosted(FOR_EACH_ROW, "The same for one with effects, which sees exactly the evaluated rows."),
];

fn decline_all(call: &Call, _: &[Option<Scalar>]) -> Result<Kernel> {
    call.options.host.ok_or_else(|| invalid!("{call} needs the option host"))?;
    Ok(Box::new(|batch| {
        let wanted = batch.validity.iter().enumerate().filter(|(_, wanted)| **wanted != 0);
        batch.declined = match batch.validity.contains(&0) {
            true => wanted.map(|(row, _)| row as u32).collect(),
            false => (0..batch.validity.len() as u32).collect(),
        };
        batch.validity.fill(0);
        batch.reason = Some(Declined("a run without a host"));
        Ok(())
    }))
}
