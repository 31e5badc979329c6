//! TOML text, as a tree.

use std::sync::Arc;

use toml::de::{DeTable, DeValue};
use toml_parser::Source;
use toml_parser::lexer::TokenKind;

use super::tree::{Entry, Node};
use crate::escape::{Escaped, Quoted};
use crate::{Origin, Problem};

/// How deep brackets may nest, and how many dots one key may have. A setting needs four of either.
const MAX_DEPTH: usize = 8;

/// Past this many bad lines the text is not TOML at all, and more of them say nothing new.
const MAX_BAD_LINES: usize = 20;

/// Finding every error in a larger text can take hundreds of megabytes, so it reports its first.
const MAX_RECOVERED_BYTES: usize = 64 << 10;

pub(super) fn parse(name: &str, text: &str) -> Result<Vec<Entry>, Vec<Problem>> {
    let lines = Lines::new(name, text);
    if let Some(offset) = too_deep(text) {
        let message = format!("nested more than {MAX_DEPTH} deep, or a bracket is never closed");
        return Err(vec![Problem::at(&lines.origin(offset), message)]);
    }
    let errors = match DeTable::parse(text) {
        Ok(table) => return Ok(entries(table.into_inner(), &lines)),
        Err(first) if text.len() > MAX_RECOVERED_BYTES => vec![first],
        Err(_) => DeTable::parse_recoverable(text).1,
    };
    let offset = |error: &toml::de::Error| error.span().map_or(0, |span| span.start);
    let mut errors: Vec<_> =
        errors.iter().map(|e| (lines.number(offset(e)), e.message())).collect();
    errors.sort_by_key(|&(line, _)| line);
    errors.dedup_by_key(|&mut (line, _)| line);
    let problem = |(line, message): (usize, &str)| {
        let written = text.lines().nth(line - 1).unwrap_or_default().trim();
        let bare_star = written.contains("pools.*");
        let advice = if bare_star { r#"put `*` in quotes, as in `[pools."*"]`"# } else { message };
        let message = format!("invalid TOML in {}: {}", Quoted(written), Escaped(advice));
        Problem::at(&Origin::line(name, line), message)
    };
    Err(errors.into_iter().take(MAX_BAD_LINES).map(problem).collect())
}

/// The parser's own limits multiply, brackets by dots, to more than a thread's stack holds.
fn too_deep(text: &str) -> Option<usize> {
    let mut closers = Vec::new();
    let mut dots = 0;
    let deep = Source::new(text).lex().find(|token| {
        match token.kind() {
            TokenKind::LeftSquareBracket => closers.push(TokenKind::RightSquareBracket),
            TokenKind::LeftCurlyBracket => closers.push(TokenKind::RightCurlyBracket),
            TokenKind::Dot => dots += 1,
            TokenKind::Equals | TokenKind::Comma | TokenKind::Newline => dots = 0,
            other => drop(closers.pop_if(|closer| *closer == other)),
        }
        closers.len().max(dots) > MAX_DEPTH
    });
    deep.map(|token| token.span().start())
}

fn entries(table: DeTable<'_>, lines: &Lines) -> Vec<Entry> {
    let mut pairs: Vec<_> = table.into_iter().collect();
    pairs.sort_by_key(|(key, _)| key.span().start);
    let entries = pairs.into_iter().map(|(key, value)| Entry {
        origin: lines.origin(key.span().start),
        name: key.into_inner().into_owned(),
        node: node(value.into_inner(), lines),
    });
    entries.collect()
}

fn node(value: DeValue<'_>, lines: &Lines) -> Node {
    Node::Text(match value {
        DeValue::Table(table) => return Node::Table(entries(table, lines)),
        DeValue::Array(_) => return Node::List,
        DeValue::String(text) => text.into_owned(),
        DeValue::Integer(number) => i128::from_str_radix(number.as_str(), number.radix())
            .map_or_else(|_| number.to_string(), |decimal| decimal.to_string()),
        DeValue::Float(number) => number.to_string(),
        DeValue::Boolean(flag) => flag.to_string(),
        DeValue::Datetime(time) => time.to_string(),
    })
}

/// Turns byte offsets into origins without rescanning the text.
struct Lines {
    name: Arc<str>,
    ends: Vec<usize>,
}

impl Lines {
    fn new(name: &str, text: &str) -> Self {
        Self { name: name.into(), ends: text.match_indices('\n').map(|(end, _)| end).collect() }
    }

    fn number(&self, offset: usize) -> usize {
        self.ends.partition_point(|&end| end < offset) + 1
    }

    fn origin(&self, offset: usize) -> Origin {
        Origin::line(Arc::clone(&self.name), self.number(offset))
    }
}
