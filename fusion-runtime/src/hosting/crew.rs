//! The threads that share a piece of work while their caller waits.

use super::{ThreadPool, lock, spawn};
use fusion_core::{Error, Result};
use std::sync::{Arc, Mutex, PoisonError, RwLock};

const LEAST_SHARED_ROWS: usize = 1 << 15;

/// The caller's thread, and any that it may borrow.
#[derive(Clone, Default)]
pub(crate) struct Crew {
    pub pool: Option<Arc<dyn ThreadPool>>,
    pub helpers: usize,
}

type Work = &'static (dyn Fn() + Sync);

/// Lends work to jobs. Dropping it waits for those that have started, and leaves none for the rest.
struct Loan(Arc<RwLock<Option<Work>>>);

impl Drop for Loan {
    fn drop(&mut self) {
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = None;
    }
}

impl Crew {
    pub fn size(&self) -> usize {
        self.helpers + 1
    }

    /// Itself, or no helper if so few rows take less time than waking one.
    pub fn for_rows(&self, rows: usize) -> &Crew {
        static ALONE: Crew = Crew { pool: None, helpers: 0 };
        if rows < LEAST_SHARED_ROWS { &ALONE } else { self }
    }

    /// Maps each item on whichever thread gets to it first. The caller's takes those that no other
    /// has started, so a busy pool cannot stall it.
    pub fn map<T: Send, R: Send>(
        &self,
        items: impl IntoIterator<Item = T>,
        map: impl Fn(T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        if self.helpers == 0 {
            return items.into_iter().map(map).collect();
        }
        let items = Vec::from_iter(items);
        let jobs = self.helpers.min(items.len().saturating_sub(1));
        let (unstarted, done) = (Mutex::new(items.into_iter().enumerate()), Mutex::new(Vec::new()));
        let work = || {
            for (index, item) in std::iter::from_fn(|| lock(&unstarted).next()) {
                let result = Error::catching_panics(|| map(item));
                lock(&done).push((index, result));
            }
        };
        // SAFETY: jobs reach the work only through the loan, which is dropped before it.
        let lent = unsafe { std::mem::transmute::<&(dyn Fn() + Sync), Work>(&work) };
        let loan = Loan(Arc::new(RwLock::new(Some(lent))));
        for shared in std::iter::repeat_n(loan.0.clone(), jobs) {
            let job =
                move || shared.read().iter().for_each(|own| own.iter().for_each(|work| work()));
            spawn(self.pool.as_ref(), Box::new(job));
        }
        work();
        drop(loan);
        let mut done = std::mem::take(&mut *lock(&done));
        done.sort_by_key(|(index, _)| *index);
        done.into_iter().map(|(_, result)| result).collect()
    }
}
