//! Finds a pattern's matches one after another, as Java's `Matcher` does.

use super::syntax::{Doubts, LINE_ENDS, translate};
use crate::functions::entry::{ascii, is_ascii, utf8};
use crate::functions::kernel::Declined;
use crate::{Result, unsupported};
use regex_automata::Input;
use regex_automata::meta::{Cache, Regex};
use regex_automata::util::primitives::NonMaxUsize;
use regex_syntax::hir::{Class, Hir, HirKind};
use std::ops::Range;
use std::sync::Mutex;

pub(crate) struct Pattern {
    regex: Regex,
    /// Quicker than the automaton, where it applies.
    run: Option<Run>,
    /// What earlier batches have learnt of the automaton.
    caches: Mutex<Vec<Cache>>,
    /// The numbers of the groups that can be asked for.
    kept: Vec<usize>,
    doubts: Doubts,
}

impl Pattern {
    /// Compiles a pattern for finding the `wanted` groups, of which 0 is the whole match.
    pub fn new(pattern: &str, wanted: &[usize]) -> Result<Pattern> {
        Pattern::with_groups(pattern, wanted).map(|(pattern, _)| pattern)
    }

    /// Also gives its number of groups.
    pub fn with_groups(pattern: &str, wanted: &[usize]) -> Result<(Pattern, usize)> {
        let refusal = || unsupported!("the regular expression {pattern:?}");
        let translation = translate(pattern, wanted)
            .filter(|translation| wanted.iter().all(|&group| group <= translation.groups))
            .ok_or_else(refusal)?;
        let regex = Regex::builder().build_from_hir(&translation.hir).map_err(|_| refusal())?;
        let (run, kept, doubts) = (Run::of(&translation.hir), translation.kept, translation.doubts);
        Ok((Pattern { regex, run, caches: Mutex::default(), kept, doubts }, translation.groups))
    }

    /// Lends a matcher to one batch.
    pub fn with_matcher<T>(&self, work: impl FnOnce(&mut Matcher<'_>) -> T) -> T {
        let cache = self.caches.lock().ok().and_then(|mut caches| caches.pop());
        let mut matcher = Matcher {
            pattern: self,
            cache: cache.unwrap_or_else(|| self.regex.create_cache()),
            slots: vec![None; 2 * (self.kept.len() + 1)],
            next: 0,
            is_ascii: true,
        };
        let result = work(&mut matcher);
        if let Ok(mut caches) = self.caches.lock() {
            caches.push(matcher.cache);
        }
        result
    }
}

/// A pattern that is one class, alone or greedily repeated at least once, on ASCII text.
struct Run {
    members: [bool; 256],
    lengths: (usize, usize),
    is_group: bool,
}

impl Run {
    fn of(hir: &Hir) -> Option<Run> {
        let (hir, is_group) = match hir.kind() {
            HirKind::Capture(group) => (&*group.sub, true),
            _ => (hir, false),
        };
        let (hir, least, most) = match hir.kind() {
            HirKind::Repetition(run) if run.greedy && run.min > 0 => (&*run.sub, run.min, run.max),
            _ => (hir, 1, Some(1)),
        };
        let members = match hir.kind() {
            HirKind::Literal(text) if text.0.len() == 1 => {
                std::array::from_fn(|byte| byte as u8 == text.0[0])
            }
            HirKind::Class(Class::Unicode(class)) => std::array::from_fn(|byte| {
                class
                    .iter()
                    .any(|range| (range.start()..=range.end()).contains(&(byte as u8).into()))
            }),
            _ => return None,
        };
        let lengths = (least as usize, most.map_or(usize::MAX, |most| most as usize));
        Some(Run { members, lengths, is_group })
    }

    #[inline]
    fn find(&self, text: &[u8], mut start: usize) -> Option<Range<usize>> {
        let is_member = |byte: &u8| self.members[usize::from(*byte)];
        loop {
            start += text[start..].iter().position(is_member)?;
            let length =
                text[start..].iter().take(self.lengths.1).take_while(|b| is_member(b)).count();
            if length >= self.lengths.0 {
                return Some(start..start + length);
            }
            start += length;
        }
    }
}

pub(crate) struct Matcher<'p> {
    pattern: &'p Pattern,
    cache: Cache,
    slots: Vec<Option<NonMaxUsize>>,
    /// Where the next search starts.
    next: usize,
    is_ascii: bool,
}

impl Matcher<'_> {
    /// Starts on a text, unless Java might find other matches in it.
    #[inline]
    pub fn start(&mut self, text: &[u8]) -> Result<(), Declined> {
        let doubts = self.pattern.doubts;
        (self.next, self.is_ascii) = (0, is_ascii(text));
        let ends_line = match self.is_ascii {
            true => matches!(text, [.., b'\n' | b'\r']),
            false if doubts.beyond_ascii => return ascii(text).map(drop),
            false if doubts.surrogates && text.iter().any(|&byte| byte >= 0xf0) => {
                return Err(Declined("Java may split a character of the text"));
            }
            false => utf8(text)?.ends_with(LINE_ENDS),
        };
        match ends_line && doubts.last_line_end {
            true => Err(Declined("`$` may match before the text's last line end")),
            false => Ok(()),
        }
    }

    /// Whether the text that was started on has a match.
    #[inline]
    pub fn is_match(&mut self, text: &[u8]) -> bool {
        match &self.pattern.run {
            Some(run) if self.is_ascii => run.find(text, 0).is_some(),
            _ => {
                let input = Input::new(text).earliest(true);
                self.pattern.regex.search_half_with(&mut self.cache, &input).is_some()
            }
        }
    }

    /// The next match in the text that was started on.
    #[inline]
    pub fn find(&mut self, text: &[u8]) -> Option<Range<usize>> {
        let (regex, start) = (&self.pattern.regex, self.next);
        let input = || Input::new(text).range(start..);
        let found = match &self.pattern.run {
            _ if start > text.len() => return None,
            Some(run) if self.is_ascii => {
                let found = run.find(text, start)?;
                if run.is_group {
                    self.slots[2] = NonMaxUsize::new(found.start);
                    self.slots[3] = NonMaxUsize::new(found.end);
                }
                found
            }
            _ if self.pattern.kept.is_empty() => {
                regex.search_with(&mut self.cache, &input())?.range()
            }
            _ => {
                self.slots.fill(None);
                regex.search_slots_with(&mut self.cache, &input(), &mut self.slots)?;
                self.slots[0]?.get()..self.slots[1]?.get()
            }
        };
        self.next = found.end;
        if found.is_empty() {
            let continued = text.iter().skip(found.end + 1).take_while(|&byte| byte & 0xc0 == 0x80);
            self.next += 1 + continued.count();
        }
        self.slots[0] = NonMaxUsize::new(found.start);
        self.slots[1] = NonMaxUsize::new(found.end);
        Some(found)
    }

    /// What a wanted group took in the last match. Empty if it had no part in it.
    #[inline]
    pub fn group<'t>(&self, text: &'t [u8], number: usize) -> &'t [u8] {
        let index =
            self.pattern.kept.iter().position(|&kept| kept == number).map_or(0, |at| at + 1);
        match self.slots[2 * index..] {
            [Some(start), Some(end), ..] => &text[start.get()..end.get()],
            _ => &[],
        }
    }
}
