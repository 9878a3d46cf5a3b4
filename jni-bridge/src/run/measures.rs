//! The native half of `dev.fusion.api.Measures`.

use crate::arrays::longs;
use crate::errors::entry;
use crate::handles;
use crate::plans::Plan;
use fusion::{Metrics, Pool, jit::Stats};
use jni::EnvUnowned;
use jni::objects::{JByteArray, JClass, JLongArray};
use jni::sys::jlong;
use std::sync::Arc;
use std::time::Duration;

/// What other runs add to as well: a thread's compile time, and a pool's spilled bytes.
#[derive(Default)]
pub struct Totals {
    compiling: Duration,
    spilled: u64,
}

/// What one run has done.
pub struct Measures {
    metrics: Arc<Metrics>,
    pool: Pool,
    own: Totals,
}

impl Measures {
    pub fn new(pool: Pool) -> Measures {
        Measures { metrics: Arc::default(), pool, own: Totals::default() }
    }

    pub fn metrics(&self) -> Arc<Metrics> {
        self.metrics.clone()
    }

    pub fn totals(&self) -> Totals {
        Totals { compiling: Stats::compile_time_of_this_thread(), spilled: self.pool.spilled() }
    }

    pub fn add_since(&mut self, before: Totals) {
        let now = self.totals();
        self.own.compiling += now.compiling - before.compiling;
        self.own.spilled += now.spilled - before.spilled;
    }

    fn numbers(&self) -> Vec<i64> {
        let pipelines = self.metrics.pipelines();
        let (compiling, peak) = (self.own.compiling.as_nanos() as i64, self.pool.peak() as i64);
        let whole = [compiling, peak, self.own.spilled as i64, pipelines.len() as i64];
        let times = pipelines.iter().map(|own| own.time.as_nanos() as i64);
        let labelled = pipelines.iter().flat_map(|own| &own.labelled);
        let rows = labelled.flat_map(|&(label, rows)| [label.into(), rows as i64]);
        whole.into_iter().chain(times).chain(rows).collect()
    }
}

#[unsafe(no_mangle)]
extern "system" fn Java_dev_fusion_api_Native_measures<'local>(
    mut env: EnvUnowned<'local>,
    _: JClass,
    handle: jlong,
) -> JLongArray<'local> {
    entry(&mut env, |env| {
        let numbers = handles::with_run(handle, |run| Ok(run.measures.numbers()))?;
        Ok(longs(env, &numbers)?)
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_dev_fusion_api_Native_anchors<'local>(
    mut env: EnvUnowned<'local>,
    _: JClass,
    plan: JByteArray,
) -> JLongArray<'local> {
    entry(&mut env, |env| {
        let plan = Plan::read(env.convert_byte_array(&plan)?)?;
        let pipelines = plan.compiled().labels().zip(0..);
        let pairs = pipelines.flat_map(|(own, at)| own.flat_map(move |label| [label.into(), at]));
        Ok(longs(env, &pairs.collect::<Vec<i64>>())?)
    })
}
