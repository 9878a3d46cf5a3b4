//! Shares a scan's row groups among its sources, opening files as it goes.

use crate::table::{Files, lock};
use crate::{file::ScanFile, prune};
use fusion_core::Result;
use fusion_runtime::{BATCH_ROWS, ScanRequest};
use std::sync::{Arc, Mutex};
use std::{collections::VecDeque, ops::Range};

/// Fewer rows are not worth decoding a row group's dictionaries once more.
const LEAST_SHARE: u64 = 16 * BATCH_ROWS as u64;

/// Rows of one row group.
pub struct Morsel {
    pub file: Arc<ScanFile>,
    pub group: usize,
    pub rows: Range<u64>,
}

pub enum Next {
    /// A morsel and its place in the table.
    Morsel(u64, Morsel),
    /// Files were opened and had nothing to read. There are more.
    Later,
    Done,
}

pub struct Queue {
    pub files: Arc<Files>,
    pub request: ScanRequest,
    workers: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    next_part: usize,
    /// A file that failed to open waits its turn, since the query may end before it.
    waiting: VecDeque<Result<Morsel>>,
    handed_out: u64,
}

impl Queue {
    pub fn new(files: Arc<Files>, request: ScanRequest, workers: usize) -> Self {
        Queue { files, request, workers, state: Mutex::default() }
    }

    pub fn next(&self) -> Result<Next> {
        let state = &mut *lock(&self.state);
        let (parts, lookahead) = (self.files.parts.len(), 2 * self.workers - 1);
        for _ in 0..lookahead {
            if state.waiting.len() < lookahead && state.next_part < parts {
                self.open_next(state);
            }
        }
        let near_end = state.next_part == parts && state.waiting.len() <= 4 * lookahead;
        // Shares shrink towards the end, so that the workers finish together.
        let share = (near_end && self.workers > 1).then(|| {
            let sizes = state.waiting.iter().flatten().map(|m| m.rows.end - m.rows.start);
            let share = sizes.fold(0, u64::saturating_add) / (2 * self.workers as u64);
            share.max(LEAST_SHARE).next_multiple_of(BATCH_ROWS as u64)
        });
        let Some(mut morsel) = state.waiting.pop_front().transpose()? else {
            return Ok(if state.next_part < parts { Next::Later } else { Next::Done });
        };
        if let Some(share) = share
            && morsel.rows.end - morsel.rows.start >= share + LEAST_SHARE
        {
            let rest = morsel.rows.start + share..morsel.rows.end;
            morsel.rows.end = rest.start;
            state.waiting.push_front(Ok(Morsel {
                file: morsel.file.clone(),
                rows: rest,
                ..morsel
            }));
        }
        state.handed_out += 1;
        Ok(Next::Morsel(state.handed_out - 1, morsel))
    }

    fn open_next(&self, state: &mut State) {
        state.next_part += 1;
        let file = match self.files.open(state.next_part - 1, &self.request) {
            Ok(Some(file)) => Arc::new(file),
            Ok(None) => return,
            Err(error) => return state.waiting.push_back(Err(error)),
        };
        for &group in &file.groups {
            let rows = file.footer.metadata.row_group(group).num_rows() as u64;
            if prune::group_may_match(&file, group, &self.request.condition) {
                state.waiting.push_back(Ok(Morsel { file: file.clone(), group, rows: 0..rows }));
            } else {
                self.files.counters.row_groups_pruned.add(1);
                self.files.counters.rows_pruned.add(rows);
            }
        }
    }
}
