//! TOML text, as figment's values and the positions of their keys.

use std::collections::BTreeMap;

use figment::value::{Dict, Tag, Value};
use toml::Spanned;
use toml::de::{DeTable, DeValue};
use toml_parser::Source;
use toml_parser::lexer::TokenKind;

use crate::escape::{Escaped, Quoted};
use crate::name::fold;
use crate::{Origin, Problem};

/// How deep brackets may nest, and how many dots one key may have. A setting needs four of either.
const MAX_DEPTH: usize = 8;

/// Past this many bad lines the text is not TOML at all, and more of them say nothing new.
const MAX_BAD_LINES: usize = 20;

/// Finding every error in a larger text can take hundreds of megabytes, so above this size only the
/// first is reported.
const MAX_RECOVERED_BYTES: usize = 64 << 10;

/// A line, counted from 1, and an offset in the whole text, which orders the keys of one line.
pub(in crate::load) type Position = (usize, usize);

/// Where each key of a table is, and the keys of the tables within it. figment keeps no positions.
#[derive(Debug, Default)]
pub(super) struct Spans(BTreeMap<String, (Position, Spans)>);

impl Spans {
    pub(super) fn position(&self, path: &[&str]) -> Option<Position> {
        let (first, rest) = path.split_first()?;
        let (position, within) = self.0.get(*first)?;
        if rest.is_empty() { Some(*position) } else { within.position(rest) }
    }
}

pub(super) fn parse(name: &str, text: &str) -> Result<(Dict, Spans), Vec<Problem>> {
    let lines = Lines::new(text);
    if let Some(offset) = too_deep(text) {
        let message = format!("nested more than {MAX_DEPTH} deep, or a bracket is never closed");
        return Err(vec![Problem::at(&Origin::line(name, lines.number(offset)), message)]);
    }
    let described = |error: toml::de::Error| {
        (lines.number(error.span().map_or(0, |span| span.start)), error.message().to_owned())
    };
    let mut errors = match DeTable::parse(text) {
        Ok(table) => {
            let mut converter = Converter { lines: &lines, errors: Vec::new() };
            let contents = converter.dict(table.into_inner(), Decimals::Numbers);
            if converter.errors.is_empty() {
                return Ok(contents);
            }
            converter.errors
        }
        Err(first) if text.len() > MAX_RECOVERED_BYTES => vec![described(first)],
        Err(_) => DeTable::parse_recoverable(text).1.into_iter().map(described).collect(),
    };
    errors.sort_by_key(|&(line, _)| line);
    errors.dedup_by_key(|&mut (line, _)| line);
    let problem = |(line, message): (usize, String)| {
        let written = text.lines().nth(line - 1).unwrap_or_default().trim();
        let bare_star = written.contains("pools.*");
        let advice = if bare_star { r#"put `*` in quotes, as in `[pools."*"]`"# } else { &message };
        let message = format!("invalid TOML in {}: {}", Quoted(written), Escaped(advice));
        Problem::at(&Origin::line(name, line), message)
    };
    Err(errors.into_iter().take(MAX_BAD_LINES).map(problem).collect())
}

/// The parser limits the depth of brackets and of dotted keys separately, and the two together can
/// nest deeply enough to overflow a thread's stack.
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

/// How a number with a fraction is given.
#[derive(Clone, Copy)]
enum Decimals {
    /// As an application expects its own keys.
    Numbers,
    /// As written, under `pools`: a key's parser refuses `1.000`, and reads fractions exactly.
    Text,
}

/// Turns the parser's values into figment's.
struct Converter<'a> {
    lines: &'a Lines,
    /// By line. The parser leaves the digits of a number to be checked by whoever reads them.
    errors: Vec<(usize, String)>,
}

impl Converter<'_> {
    fn dict(&mut self, table: DeTable<'_>, decimals: Decimals) -> (Dict, Spans) {
        let (mut dict, mut spans) = (Dict::new(), Spans::default());
        for (key, written) in table {
            let position = (self.lines.number(key.span().start), key.span().start);
            let name = key.into_inner().into_owned();
            let decimals = if fold(&name) == "pools" { Decimals::Text } else { decimals };
            let (value, within) = self.value(written, decimals);
            spans.0.insert(name.clone(), (position, within));
            dict.insert(name, value);
        }
        (dict, spans)
    }

    fn value(&mut self, written: Spanned<DeValue<'_>>, decimals: Decimals) -> (Value, Spans) {
        if is_malformed_number(written.get_ref()) {
            let advice = "this is not a number; put text in quotes";
            self.errors.push((self.lines.number(written.span().start), advice.to_owned()));
        }
        let value = match written.into_inner() {
            DeValue::Table(table) => {
                let (dict, spans) = self.dict(table, decimals);
                return (Value::Dict(Tag::Default, dict), spans);
            }
            DeValue::Array(items) => {
                Vec::from_iter(items.into_iter().map(|item| self.value(item, decimals).0)).into()
            }
            DeValue::String(text) => text.into_owned().into(),
            DeValue::Integer(number) => match i128::from_str_radix(number.as_str(), number.radix())
            {
                Ok(wide) => {
                    i64::try_from(wide).map_or_else(|_| wide.to_string().into(), Value::from)
                }
                Err(_) => number.to_string().into(),
            },
            DeValue::Float(number) => match (decimals, number.as_str().parse::<f64>()) {
                (Decimals::Numbers, Ok(number)) => number.into(),
                _ => number.to_string().into(),
            },
            DeValue::Boolean(flag) => flag.into(),
            DeValue::Datetime(time) => time.to_string().into(),
        };
        (value, Spans::default())
    }
}

/// Whether a value is like `0x`. A number that is only too large is left to its key to refuse.
fn is_malformed_number(value: &DeValue<'_>) -> bool {
    match value {
        DeValue::Integer(number) => {
            let digits = number.as_str().trim_start_matches(['+', '-']);
            digits.is_empty() || !digits.chars().all(|digit| digit.is_digit(number.radix()))
        }
        DeValue::Float(number) => number.as_str().parse::<f64>().is_err(),
        _ => false,
    }
}

/// The offset at which each line starts, to find a line without rescanning the text.
struct Lines(Vec<usize>);

impl Lines {
    fn new(text: &str) -> Self {
        Self([0].into_iter().chain(text.match_indices('\n').map(|(end, _)| end + 1)).collect())
    }

    fn number(&self, offset: usize) -> usize {
        self.0.partition_point(|&start| start <= offset)
    }
}
