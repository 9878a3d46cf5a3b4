//! LIKE, and DataFusion's regular expressions.

use super::{Found, Standard, call, text, text_of};
use fusion_core::{DataType, Expr, Result, Scalar, unsupported};

/// What one character of a LIKE pattern stands for.
enum Token {
    AnyRun,
    AnyOne,
    Plain(char),
}

impl Standard<'_> {
    pub(super) fn of_pattern(&self) -> Found {
        let is_null = |value: &Expr| value.as_literal() == Some(&Scalar::Null);
        let result = match (self.name, self.values) {
            ("like" | "ilike", [value, pattern]) => self.like(value, pattern),
            ("like" | "ilike", [value, pattern, escape])
                if is_null(escape) || self.is_datafusion() && text_of(escape) == Some("\\") =>
            {
                self.like(value, pattern)
            }
            ("like", [_, _, _]) if !self.ignores_case() => self.renamed("like"),
            // The standard's own regular expressions are ICU's.
            _ if !self.is_datafusion() => return Ok(None),
            ("regex_match" | "regex_not_match", [value, pattern]) => {
                self.matches(value, pattern, "")
            }
            ("regex_imatch" | "regex_not_imatch", [value, pattern]) => {
                self.matches(value, pattern, "i")
            }
            ("regexp_like", [value, pattern, flags @ ..]) if flags.len() < 2 => {
                self.matches(value, pattern, self.flags(flags)?)
            }
            ("regexp_replace", [value, pattern, replacement, flags @ ..]) if flags.len() < 2 => {
                let (flags, replacement) =
                    (self.flags(flags)?, self.literal_text(replacement, "replacement")?);
                let pattern = self.regex(pattern, &flags.replace('g', ""))?;
                let each = Expr::boolean(flags.contains('g'));
                call(
                    "regex_substitute",
                    &[value, &pattern, &text(&with_dollars(replacement))?, &each],
                )
            }
            _ => return Ok(None),
        };
        result.map(Some)
    }

    fn ignores_case(&self) -> bool {
        self.name == "ilike" || self.choices.get("case_sensitivity") == Some("CASE_INSENSITIVE")
    }

    fn like(&self, value: &Expr, pattern: &Expr) -> Result<Expr> {
        let escapes = self.producer.like_has_escape();
        let pattern = match text_of(pattern) {
            _ if pattern.as_literal() == Some(&Scalar::Null) => {
                return Ok(Expr::null(DataType::Boolean));
            }
            Some(source) if self.ignores_case() => {
                let regex: String = tokens(source, escapes).map(Token::in_regex).collect();
                return call("regex_matches", &[value, &text(&format!("(?is)^{regex}$"))?]);
            }
            Some(source) => text(&tokens(source, escapes).map(Token::in_like).collect::<String>())?,
            None if self.ignores_case() => {
                return Err(unsupported!("ilike whose pattern is not a literal"));
            }
            // The engine allows a backslash only before a wildcard or itself.
            None if escapes => {
                let (escaped, allowed) = (r"(?s)(\\[%_\\])|\\(.)|(\\)$", "${1}${2}${3}${3}");
                call(
                    "regex_substitute",
                    &[pattern, &text(escaped)?, &text(allowed)?, &Expr::boolean(true)],
                )?
            }
            None => call("replace", &[pattern, &text("\\")?, &text("\\\\")?])?,
        };
        call("like", &[value, &pattern])
    }

    fn flags<'e>(&self, flags: &'e [Expr]) -> Result<&'e str> {
        flags.first().map_or(Ok(""), |flags| self.literal_text(flags, "last argument"))
    }

    fn regex(&self, pattern: &Expr, flags: &str) -> Result<Expr> {
        let pattern = self.literal_text(pattern, "pattern")?;
        if flags.is_empty() { text(pattern) } else { text(&format!("(?{flags}){pattern}")) }
    }

    fn matches(&self, value: &Expr, pattern: &Expr, flags: &str) -> Result<Expr> {
        let matches = call("regex_matches", &[value, &self.regex(pattern, flags)?])?;
        if self.name.contains("_not_") { call("not", &[&matches]) } else { Ok(matches) }
    }
}

/// Where a backslash `escapes`, it makes any character plain, and at the end is plain itself.
fn tokens(pattern: &str, escapes: bool) -> impl Iterator<Item = Token> {
    let mut characters = pattern.chars();
    std::iter::from_fn(move || {
        Some(match characters.next()? {
            '%' => Token::AnyRun,
            '_' => Token::AnyOne,
            '\\' if escapes => Token::Plain(characters.next().unwrap_or('\\')),
            other => Token::Plain(other),
        })
    })
}

impl Token {
    fn in_like(self) -> String {
        match self {
            Token::AnyRun => "%".into(),
            Token::AnyOne => "_".into(),
            Token::Plain(special @ ('%' | '_' | '\\')) => format!("\\{special}"),
            Token::Plain(other) => other.into(),
        }
    }

    fn in_regex(self) -> String {
        match self {
            Token::AnyRun => ".*".into(),
            Token::AnyOne => ".".into(),
            Token::Plain(any) => any.escape_unicode().collect(),
        }
    }
}

/// Turns each `\1` or `\\1` of a replacement into `${1}`.
fn with_dollars(mut replacement: &str) -> String {
    let mut converted = String::new();
    while let Some(first) = replacement.chars().next() {
        let after = replacement.strip_prefix("\\\\").or(replacement.strip_prefix('\\'));
        let digits = after.map_or(0, |after| after.bytes().take_while(u8::is_ascii_digit).count());
        match after {
            Some(after) if digits > 0 => {
                converted += &format!("${{{}}}", &after[..digits]);
                replacement = &after[digits..];
            }
            _ => {
                converted.push(first);
                replacement = &replacement[first.len_utf8()..];
            }
        }
    }
    converted
}
