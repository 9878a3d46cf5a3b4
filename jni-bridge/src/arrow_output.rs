//! The native half of `dev.fusion.api.ArrowOutput`.

use crate::arrays::longs;
use crate::errors::entry;
use crate::handles::{self, ARROW_OUTPUTS, POOLS};
use crate::lock;
use crate::run::pick;
use crate::wire::Reader;
use fusion::runtime::Queue;
use fusion::runtime::arrow::{Body, Cutter};
use fusion::{Batch, Result};
use jni::EnvUnowned;
use jni::objects::{JByteArray, JClass, JLongArray};
use jni::sys::{jboolean, jint, jlong};
use std::sync::Arc;

pub struct ArrowOutput {
    /// Positions among the columns that are added.
    sent: Vec<usize>,
    key: Vec<usize>,
    held: Vec<usize>,
    large: bool,
    cutter: Cutter,
    queue: Queue,
    /// What Java is reading.
    lent: Body,
}

impl ArrowOutput {
    fn new(mut options: Reader) -> Result<ArrowOutput> {
        Ok(ArrowOutput {
            queue: Queue::new(&POOLS.get(options.get()?)?),
            sent: options.list(Reader::count)?,
            key: options.list(Reader::count)?,
            held: options.list(Reader::count)?,
            cutter: Cutter::new(options.count()?, options.get::<u64>()? as usize),
            large: options.flag()?,
            lent: Body::default(),
        })
    }

    fn add(&mut self, batch: &Batch) -> Result<()> {
        let Batch { rows, columns } = batch.detach();
        if !self.held.is_empty() {
            self.queue.push(Batch { rows, columns: pick(&columns, &self.held)? })?;
        }
        self.cutter.push(
            &Batch { rows, columns: pick(&columns, &self.sent)? },
            &pick(&columns, &self.key)?,
        )
    }

    /// Nothing, or: the rows, whether they start a group, the number of nodes, each node's length
    /// and NULLs, and each buffer's address and length.
    fn next(&mut self, is_last: bool) -> Result<Vec<i64>> {
        if is_last {
            self.cutter.finish()?;
        }
        self.lent = Body::default();
        let Some(cut) = self.cutter.pop() else { return Ok(Vec::new()) };
        self.lent = Body::new(&cut.batch.columns, self.large)?;
        let Body { nodes, buffers } = &self.lent;
        let places = buffers.iter().map(|own| [own.as_ptr().expose_provenance(), own.len()]);
        let head = [cut.batch.rows, cut.starts_group.into(), nodes.len()];
        let all = head.into_iter().chain(nodes.iter().copied().chain(places).flatten());
        Ok(all.map(|number| number as i64).collect())
    }
}

fn with_output<T>(handle: i64, work: impl FnOnce(&mut ArrowOutput) -> Result<T>) -> Result<T> {
    work(&mut lock(&*ARROW_OUTPUTS.get(handle)?))
}

#[unsafe(no_mangle)]
extern "system" fn Java_dev_fusion_api_Native_openArrow(
    mut env: EnvUnowned,
    _: JClass,
    options: JByteArray,
) -> jlong {
    entry(&mut env, |env| {
        let output = ArrowOutput::new(Reader(&env.convert_byte_array(&options)?))?;
        Ok(ARROW_OUTPUTS.insert(Arc::new(output.into())))
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_dev_fusion_api_Native_addArrow(
    mut env: EnvUnowned,
    _: JClass,
    output: jlong,
    from: jlong,
) {
    entry(&mut env, |_| {
        let batch = handles::with_run(from, |run| run.batch())?;
        Ok(with_output(output, |output| output.add(&batch))?)
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_dev_fusion_api_Native_nextArrow<'local>(
    mut env: EnvUnowned<'local>,
    _: JClass,
    output: jlong,
    is_last: jboolean,
) -> JLongArray<'local> {
    entry(&mut env, |env| {
        let layout = with_output(output, |output| output.next(is_last))?;
        Ok(longs(env, &layout)?)
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_dev_fusion_api_Native_prependHeld(
    mut env: EnvUnowned,
    _: JClass,
    output: jlong,
    rows: jint,
    to: jlong,
    input: jint,
) {
    entry(&mut env, |_| {
        let held = with_output(output, |output| match output.held[..] {
            [] => Ok(Vec::new()),
            _ => Ok(output.queue.take(rows.max(0) as usize)?.columns),
        })?;
        Ok(handles::with_run(to, |run| run.stream(input as usize)?.prepend(held))?)
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_dev_fusion_api_Native_closeArrow(
    mut env: EnvUnowned,
    _: JClass,
    output: jlong,
) {
    entry(&mut env, |_| Ok(ARROW_OUTPUTS.remove(output)?))
}
