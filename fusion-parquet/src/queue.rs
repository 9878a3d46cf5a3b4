//! Shares a scan's row groups among its sources, opening files as it goes.

use crate::table::{Files, lock};
use crate::{ahead::Ahead, file::ScanFile, prune};
use fusion_core::Result;
use fusion_runtime::{BATCH_ROWS, ScanRequest};
use std::sync::{Arc, Mutex};
use std::{collections::VecDeque, ops::Range};

/// Fewer rows are not worth decoding a row group's dictionaries once more.
const LEAST_SHARE: u64 = 16 * BATCH_ROWS as u64;

/// Of distant files, up to this many row groups are fetched before their turn,
const GROUPS_AHEAD: usize = 12;
/// until they take this much.
const BYTES_AHEAD: u64 = 8 << 20;

/// Rows of one row group.
pub struct Morsel {
    pub file: Arc<ScanFile>,
    pub group: usize,
    pub rows: Range<u64>,
    /// Its fetches, once they have started.
    pub ahead: Option<Ahead>,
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
    has_distant_files: bool,
}

impl Queue {
    pub fn new(files: Arc<Files>, request: ScanRequest, workers: usize) -> Self {
        Queue { files, request, workers, state: Mutex::default() }
    }

    pub fn next(&self) -> Result<Next> {
        let state = &mut *lock(&self.state);
        let (parts, lookahead) = (self.files.parts.len(), 2 * self.workers - 1);
        for opened in 0.. {
            let wanted = lookahead + if state.has_distant_files { GROUPS_AHEAD } else { 0 };
            if opened >= wanted || state.waiting.len() >= wanted || state.next_part == parts {
                break;
            }
            self.open_next(state);
        }
        if state.has_distant_files {
            self.fetch_ahead(state);
        }
        // Fetched bytes are read in order, so only a local row group is shared.
        let near_end = state.next_part == parts
            && state.waiting.len() <= 4 * lookahead
            && !state.has_distant_files;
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
                ahead: None,
                ..morsel
            }));
        }
        state.handed_out += 1;
        Ok(Next::Morsel(state.handed_out - 1, morsel))
    }

    /// Starts on the row group whose turn it is, and on some after it.
    fn fetch_ahead(&self, state: &mut State) {
        let mut bytes = 0;
        for (place, morsel) in state.waiting.iter_mut().flatten().enumerate() {
            let start = || Ahead::start(&morsel.file, morsel.group, &self.request.condition);
            let held = morsel.ahead.get_or_insert_with(start).bytes();
            bytes += if place > 0 { held } else { 0 };
            if bytes >= BYTES_AHEAD || place == GROUPS_AHEAD {
                break;
            }
        }
    }

    fn open_next(&self, state: &mut State) {
        state.next_part += 1;
        let file = match self.files.open(state.next_part - 1, &self.request) {
            Ok(Some(file)) => Arc::new(file),
            Ok(None) => return,
            Err(error) => return state.waiting.push_back(Err(error)),
        };
        state.has_distant_files |= file.footer.input.distant_end().is_some();
        for &group in &file.groups {
            let rows = file.footer.metadata.row_group(group).num_rows() as u64;
            if prune::group_may_match(&file, group, &self.request.condition) {
                let morsel = Morsel { file: file.clone(), group, rows: 0..rows, ahead: None };
                state.waiting.push_back(Ok(morsel));
            } else {
                self.files.counters.add_pruned_group(&file, group);
                self.files.counters.rows_pruned.add(rows);
            }
        }
    }
}
