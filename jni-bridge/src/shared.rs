//! The join tables of inputs that many runs read, such as a broadcast.

use crate::lock;
use fusion::runtime::JoinCache;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// Tables stay at least this long after their last use, which is far more than lies between tasks.
const IDLE: Duration = Duration::from_millis(500);
/// Idle tables are dropped, oldest first, while there are more inputs than this.
const MOST_INPUTS: usize = 64;
/// The same while all tables take more than this.
const MOST_BYTES: usize = 8 << 20;

struct Entry {
    key: String,
    joins: Arc<JoinCache>,
    used: Instant,
}

static RECENT: Mutex<VecDeque<Entry>> = Mutex::new(VecDeque::new());

/// The tables of the input that `key` names.
pub fn joins(key: String) -> Arc<JoinCache> {
    let mut recent = lock(&RECENT);
    let known = recent.iter().position(|own| own.key == key).and_then(|at| recent.remove(at));
    let joins = known.map(|own| own.joins).unwrap_or_default();
    recent.push_back(Entry { key, joins: joins.clone(), used: Instant::now() });
    drop(recent);
    tidy();
    joins
}

/// Drops what is no longer worth keeping, and returns the bytes of the rest.
pub fn tidy() -> usize {
    let (mut recent, now) = (lock(&RECENT), Instant::now());
    let (mut inputs, mut bytes) =
        (recent.len(), recent.iter().map(|own| own.joins.bytes()).sum::<usize>());
    recent.retain_mut(|Entry { joins, used, .. }| {
        if Arc::strong_count(joins) > 1 {
            *used = now;
        }
        let stays = now - *used < IDLE || inputs <= MOST_INPUTS && bytes <= MOST_BYTES;
        if !stays {
            (inputs, bytes) = (inputs - 1, bytes.saturating_sub(joins.bytes()));
        }
        stays
    });
    bytes
}
