//! Reads the part of Java's regular expressions whose meaning a finite automaton has too.

use regex_syntax::hir::{
    Capture, Class, ClassUnicode, ClassUnicodeRange, Hir, HirKind, Look, Repetition,
};

/// What ends a line in Java.
pub(super) const LINE_ENDS: [char; 5] = ['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'];

const DEEPEST: usize = 40;
const MOST_REPEATS: u32 = 1000;

/// The texts on which a translation may differ from Java's pattern.
#[derive(Default, Clone, Copy)]
pub(super) struct Doubts {
    /// Java's `$` also matches before a last line end.
    pub last_line_end: bool,
    /// Letters and word boundaries depend on Java's version.
    pub beyond_ascii: bool,
    /// Java can match between the halves of a surrogate pair.
    pub surrogates: bool,
}

pub(super) struct Translation {
    pub hir: Hir,
    /// Java's number of groups.
    pub groups: usize,
    /// Java's numbers of the groups that the translation has, in order.
    pub kept: Vec<usize>,
    pub doubts: Doubts,
}

/// Translates a pattern, and of its groups only the `wanted`. `None` if it is malformed, or has
/// anything whose meaning is not sure to be kept.
pub(super) fn translate(pattern: &str, wanted: &[usize]) -> Option<Translation> {
    let mut parser = Parser { rest: pattern, wanted, ..Parser::default() };
    let hir = parser.alternatives(0).filter(|_| parser.rest.is_empty())?;
    let Parser { groups, kept, mut doubts, .. } = parser;
    doubts.surrogates |= may_be_empty(&hir);
    Some(Translation { hir, groups, kept, doubts })
}

fn may_be_empty(hir: &Hir) -> bool {
    match hir.kind() {
        HirKind::Empty | HirKind::Look(_) => true,
        HirKind::Literal(_) | HirKind::Class(_) => false,
        HirKind::Repetition(repeated) => repeated.min == 0 || may_be_empty(&repeated.sub),
        HirKind::Capture(group) => may_be_empty(&group.sub),
        HirKind::Concat(parts) => parts.iter().all(may_be_empty),
        HirKind::Alternation(choices) => choices.iter().any(may_be_empty),
    }
}

#[derive(Default, Clone, Copy)]
struct Flags {
    ignores_case: bool,
    dot_is_all: bool,
}

#[derive(Default)]
struct Parser<'p> {
    rest: &'p str,
    wanted: &'p [usize],
    flags: Flags,
    groups: usize,
    names: Vec<&'p str>,
    kept: Vec<usize>,
    doubts: Doubts,
}

/// The class whose ranges are these pairs of characters.
fn ranges(pairs: &str) -> ClassUnicode {
    let (starts, ends) = (pairs.chars().step_by(2), pairs.chars().skip(1).step_by(2));
    ClassUnicode::new(starts.zip(ends).map(|(start, end)| ClassUnicodeRange::new(start, end)))
}

fn negated_if(is_negated: bool, mut class: ClassUnicode) -> ClassUnicode {
    if is_negated {
        class.negate();
    }
    class
}

impl<'p> Parser<'p> {
    fn next(&mut self) -> Option<char> {
        let next = self.rest.chars().next()?;
        self.rest = &self.rest[next.len_utf8()..];
        Some(next)
    }

    fn eat(&mut self, text: &str) -> bool {
        self.rest.strip_prefix(text).map(|rest| self.rest = rest).is_some()
    }

    /// Takes the text up to `end`, and that.
    fn until(&mut self, end: &str) -> Option<&'p str> {
        let (text, rest) = self.rest.split_once(end)?;
        self.rest = rest;
        Some(text)
    }

    fn alternatives(&mut self, depth: usize) -> Option<Hir> {
        let mut choices = vec![self.sequence(depth)?];
        while self.eat("|") {
            choices.push(self.sequence(depth)?);
        }
        // `Hir` would share a common start, which changes the order in which matches are tried.
        let start = |choice: &Hir| choice.kind().subs().first().cloned();
        if choices.len() > 1 && start(&choices[0]).is_some_and(|a| Some(a) == start(&choices[1])) {
            choices.push(Hir::fail());
        }
        Some(Hir::alternation(choices))
    }

    fn sequence(&mut self, depth: usize) -> Option<Hir> {
        let mut parts = Vec::new();
        while !self.rest.is_empty() && !self.rest.starts_with(['|', ')']) {
            if self.eat("\\Q") {
                let quoted = self.until("\\E").unwrap_or_else(|| std::mem::take(&mut self.rest));
                parts.extend(quoted.chars().map(|c| Hir::class(Class::Unicode(self.range(c, c)))));
            } else {
                let atom = self.atom(depth)?;
                parts.push(self.repeated(atom)?);
            }
        }
        Some(Hir::concat(parts))
    }

    fn repeated(&mut self, atom: Hir) -> Option<Hir> {
        let count = |digits: &str| {
            digits.parse().ok().filter(|&count| count <= MOST_REPEATS && !digits.starts_with('+'))
        };
        let (min, max) = match () {
            _ if self.eat("?") => (0, Some(1)),
            _ if self.eat("*") => (0, None),
            _ if self.eat("+") => (1, None),
            _ if self.eat("{") => {
                let counts = self.until("}")?;
                match counts.split_once(',').unwrap_or((counts, counts)) {
                    (min, "") => (count(min)?, None),
                    (min, max) => (count(min)?, Some(count(max)?)),
                }
            }
            _ => return Some(atom),
        };
        // Java has rules of its own for a round that matches nothing, and does not undo the
        // groups within a round that it gives back.
        let own_group = usize::from(matches!(atom.kind(), HirKind::Capture(_)));
        let has_groups = atom.properties().explicit_captures_len() > own_group;
        let is_option = (min, max) == (0, Some(1));
        let is_sure = if is_option {
            atom.properties().maximum_len() != Some(0)
        } else {
            !may_be_empty(&atom) && !has_groups && max.is_none_or(|max| max >= min.max(1))
        };
        let greedy = !self.eat("?");
        is_sure.then(|| Hir::repetition(Repetition { min, max, greedy, sub: Box::new(atom) }))
    }

    fn atom(&mut self, depth: usize) -> Option<Hir> {
        let class = match self.next()? {
            '(' if depth < DEEPEST => return self.group(depth),
            '(' | '?' | '*' | '+' | '{' => return None,
            '^' => return Some(Hir::look(Look::Start)),
            '$' => return Some(self.end()),
            '\\' if self.eat("A") => return Some(Hir::look(Look::Start)),
            '\\' if self.eat("Z") => return Some(self.end()),
            '\\' if self.eat("z") => return Some(Hir::look(Look::End)),
            '\\' if self.rest.starts_with(['b', 'B']) => {
                self.doubts.beyond_ascii = true;
                let look =
                    if self.next()? == 'b' { Look::WordAscii } else { Look::WordAsciiNegate };
                return Some(Hir::look(look));
            }
            '.' if self.flags.dot_is_all => negated_if(true, ClassUnicode::empty()),
            '.' => {
                negated_if(true, ClassUnicode::new(LINE_ENDS.map(|c| ClassUnicodeRange::new(c, c))))
            }
            '[' => self.class()?,
            '\\' if self.is_at_named_class() => self.named_class()?,
            '\\' => self.escaped().map(|only| self.range(only, only))?,
            only => self.range(only, only),
        };
        Some(Hir::class(Class::Unicode(class)))
    }

    fn end(&mut self) -> Hir {
        self.doubts.last_line_end = true;
        Hir::look(Look::End)
    }

    fn group(&mut self, depth: usize) -> Option<Hir> {
        let (outer, mut index) = (self.flags, None);
        let is_named = self.eat("?<");
        if is_named {
            let name = self.until(">").filter(|name| !self.names.contains(name))?;
            name.chars().next().filter(char::is_ascii_alphabetic)?;
            name.bytes().all(|byte| byte.is_ascii_alphanumeric()).then(|| self.names.push(name))?;
        }
        if is_named || !self.eat("?") {
            self.groups += 1;
            if self.wanted.contains(&self.groups) {
                self.kept.push(self.groups);
                index = Some(self.kept.len() as u32);
            }
        } else {
            let mut is_on = true;
            loop {
                match self.next()? {
                    'i' => self.flags.ignores_case = is_on,
                    's' => self.flags.dot_is_all = is_on,
                    '-' if is_on => is_on = false,
                    ':' => break,
                    ')' => return Some(Hir::empty()),
                    _ => return None,
                }
            }
        }
        let sub = self.alternatives(depth + 1).filter(|_| self.eat(")"))?;
        self.flags = outer;
        match index {
            Some(index) => Some(Hir::capture(Capture { index, name: None, sub: Box::new(sub) })),
            // The second choice keeps an inner group from passing for this one.
            None if matches!(sub.kind(), HirKind::Capture(_)) => {
                Some(Hir::alternation(vec![sub, Hir::fail()]))
            }
            None => Some(sub),
        }
    }

    fn class(&mut self) -> Option<ClassUnicode> {
        let (is_negated, mut class, mut is_first) = (self.eat("^"), ClassUnicode::empty(), true);
        while std::mem::take(&mut is_first) || !self.eat("]") {
            let part = match self.next()? {
                '\\' if self.is_at_named_class() => self.named_class()?,
                first => {
                    let start = self.member(first)?;
                    let end = match !self.rest.starts_with("-]") && self.eat("-") {
                        true => self.next().and_then(|next| self.member(next))?,
                        false => start,
                    };
                    (start <= end).then(|| self.range(start, end))?
                }
            };
            class.union(&part);
        }
        Some(negated_if(is_negated, class))
    }

    /// A single character of a class. Unions and intersections are refused.
    fn member(&mut self, first: char) -> Option<char> {
        match first {
            '[' => None,
            '&' if self.rest.starts_with('&') => None,
            '\\' => self.escaped(),
            _ => Some(first),
        }
    }

    /// Java ignores the case of ASCII letters only.
    fn range(&mut self, start: char, end: char) -> ClassUnicode {
        self.doubts.surrogates |= start <= '\u{d7ff}' && end > '\u{d7ff}';
        let letters = ('A'..='z').filter(|c| self.flags.ignores_case && (start..=end).contains(c));
        let cases = letters.flat_map(|c| [c.to_ascii_lowercase(), c.to_ascii_uppercase()]);
        let all = cases.map(|c| (c, c)).chain([(start, end)]);
        ClassUnicode::new(all.map(|(start, end)| ClassUnicodeRange::new(start, end)))
    }

    fn escaped(&mut self) -> Option<char> {
        let digits = match self.next()? {
            't' => return Some('\t'),
            'n' => return Some('\n'),
            'r' => return Some('\r'),
            'f' => return Some('\x0c'),
            'a' => return Some('\x07'),
            'e' => return Some('\x1b'),
            'x' if self.eat("{") => self.until("}")?,
            kind @ ('x' | 'u') => {
                let (digits, rest) = self.rest.split_at_checked(if kind == 'x' { 2 } else { 4 })?;
                self.rest = rest;
                digits
            }
            other => return Some(other).filter(|other| !other.is_ascii_alphanumeric()),
        };
        char::from_u32(u32::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))?)
    }

    fn is_at_named_class(&self) -> bool {
        self.rest.starts_with(|next| "dDsSwWhHpP".contains(next))
    }

    fn named_class(&mut self) -> Option<ClassUnicode> {
        let kind = self.next()?;
        let name = match kind.to_ascii_lowercase() {
            'd' => "Digit",
            's' => "Space",
            'w' => return Some(negated_if(kind == 'W', ranges("09AZ__az"))),
            'h' => {
                let blanks = "\t\t  \u{a0}\u{a0}\u{1680}\u{1680}\u{180e}\u{180e}\u{2000}\u{200a}\
                              \u{202f}\u{202f}\u{205f}\u{205f}\u{3000}\u{3000}";
                return Some(negated_if(kind == 'H', ranges(blanks)));
            }
            _ => self.eat("{").then(|| self.until("}"))??,
        };
        self.doubts.beyond_ascii |= name.len() <= 2;
        let pairs = match name {
            "Lower" | "Ll" if !self.flags.ignores_case => "az",
            "Upper" | "Lu" if !self.flags.ignores_case => "AZ",
            "Alpha" | "L" => "AZaz",
            "Digit" | "N" | "Nd" => "09",
            "Alnum" => "09AZaz",
            "XDigit" => "09AFaf",
            "Punct" => "!/:@[`{~",
            "Graph" => "!~",
            "Print" => " ~",
            "Blank" => "\t\t  ",
            "Space" => "\t\r  ",
            "Cntrl" => "\0\x1f\x7f\x7f",
            "ASCII" => "\0\x7f",
            _ => return None,
        };
        Some(negated_if(kind.is_ascii_uppercase(), ranges(pairs)))
    }
}
