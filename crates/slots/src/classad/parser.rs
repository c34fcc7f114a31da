//! Reads a ClassAd expression.

use regex_lite::RegexBuilder;

use super::functions::FUNCTIONS;
use super::properties::property;
use super::value::{Operator, Value, decimal};
use super::{Expression, Patterns};
use crate::config::Cut;
use crate::diagnostic::{Problem, Result, shown};
use crate::limits::*;

/// With how tightly each binds. Where one starts another, the longer comes first.
const OPERATORS: &[(&str, Operator, u8)] = &[
    ("||", Operator::Or, 1),
    ("&&", Operator::And, 2),
    ("==", Operator::Equal, 3),
    ("!=", Operator::Unequal, 3),
    ("=?=", Operator::Is, 3),
    ("=!=", Operator::IsNot, 3),
    ("is", Operator::Is, 3),
    ("isnt", Operator::IsNot, 3),
    ("<=", Operator::AtMost, 4),
    (">=", Operator::AtLeast, 4),
    ("<", Operator::Less, 4),
    (">", Operator::Greater, 4),
    ("+", Operator::Add, 5),
    ("-", Operator::Subtract, 5),
    ("*", Operator::Multiply, 6),
    ("/", Operator::Divide, 6),
    ("%", Operator::Remainder, 6),
];

struct Parser<'a> {
    rest: Cut<'a>,
    patterns: &'a mut Patterns,
    is_about_gpu: bool,
    depth: usize,
    terms: usize,
}

impl Expression {
    pub fn parse(text: Cut, patterns: &mut Patterns, is_about_gpu: bool) -> Result<Self> {
        let mut parser = Parser { rest: text, patterns, is_about_gpu, depth: 0, terms: 0 };
        let expression = parser.expression()?;
        match parser.rest.trim() {
            rest if rest.is_empty() => Ok(expression),
            rest if rest.starts_with('=') => Err(parser.expected("`==`")),
            _ => Err(parser.expected("an operator or the end")),
        }
    }

    fn binary(operator: Operator, left: Self, right: Self) -> Self {
        Self::Binary(operator, Box::new([left, right]))
    }
}

impl Parser<'_> {
    fn eat(&mut self, symbol: &str) -> bool {
        self.rest.after(symbol).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, symbol: &str) -> Result<()> {
        if self.eat(symbol) { Ok(()) } else { Err(self.expected(&shown(symbol))) }
    }

    fn expected(&self, what: &str) -> Problem {
        let rest = self.rest.trim();
        let found = if rest.is_empty() { "the end".to_owned() } else { shown(&rest) };
        rest.error("syntax", format!("expected {what}, but found {found}"))
    }

    fn nested(&mut self, read: fn(&mut Self) -> Result<Expression>) -> Result<Expression> {
        if self.depth == MAX_NESTING {
            return Err(self.rest.span().past_limit(MAX_NESTING, "expressions inside each other"));
        }
        self.depth += 1;
        let expression = read(self)?;
        self.depth -= 1;
        Ok(expression)
    }

    fn expression(&mut self) -> Result<Expression> {
        self.nested(|parser| {
            let (at, condition) = (parser.rest, parser.operation(0)?);
            if !parser.eat("?") {
                return Ok(condition);
            }
            let then = parser.expression()?;
            parser.expect(":")?;
            call("ifThenElse", at, vec![condition, then, parser.expression()?])
        })
    }

    /// Takes the operators that bind more tightly than `looser`.
    fn operation(&mut self, looser: u8) -> Result<Expression> {
        let mut left = self.term()?;
        loop {
            let (ahead, word) = (self.rest.trim_start(), self.rest.word().0);
            let is_next =
                |symbol| if word.is_empty() { ahead.starts_with(symbol) } else { word.is(symbol) };
            match OPERATORS.iter().find(|(symbol, ..)| is_next(*symbol)) {
                Some(&(symbol, operator, binding)) if binding > looser => {
                    self.rest = ahead.skip(symbol.len());
                    left = Expression::binary(operator, left, self.operation(binding)?);
                }
                _ => return Ok(left),
            }
        }
    }

    fn term(&mut self) -> Result<Expression> {
        self.terms += 1;
        if self.terms > MAX_EXPRESSION_TERMS {
            return Err(self
                .rest
                .span()
                .past_limit(MAX_EXPRESSION_TERMS, "terms in an expression"));
        }
        // Each of these is an operation with zero on its left.
        let signs = [("!", Operator::Equal), ("-", Operator::Subtract), ("+", Operator::Add)];
        if let Some((_, operator)) = signs.into_iter().find(|(sign, _)| self.eat(sign)) {
            let zero = Expression::Literal(Value::Integer(0));
            Ok(Expression::binary(operator, zero, self.nested(Self::term)?))
        } else if self.eat("(") {
            let inside = self.expression()?;
            self.expect(")").map(|()| inside)
        } else if self.eat("{") {
            self.items("}").map(Expression::List)
        } else if self.rest.after("\"").is_some() {
            self.string().map(|text| Expression::Literal(Value::String(text)))
        } else {
            self.word()
        }
    }

    fn items(&mut self, closing: &str) -> Result<Vec<Expression>> {
        let mut items = Vec::new();
        while !self.eat(closing) {
            if !items.is_empty() && !self.eat(",") {
                return Err(self.expected(&format!("`,` or `{closing}`")));
            }
            items.push(self.expression()?);
        }
        Ok(items)
    }

    /// A backslash stays unless a quote or another follows, so `\.` and `\\.` are one pattern.
    fn string(&mut self) -> Result<String> {
        let start = self.rest.trim_start();
        let (mut text, mut characters) = (String::new(), start.char_indices().skip(1).peekable());
        while let Some((at, character)) = characters.next() {
            let escaped = characters.next_if(|&(_, c)| character == '\\' && "\\\"".contains(c));
            if character == '"' {
                self.rest = start.skip(at + 1);
                return Ok(text);
            } else if text.len() >= MAX_STRING_BYTES {
                return Err(start.span().past_limit(MAX_STRING_BYTES, "bytes in a string"));
            }
            text.push(escaped.map_or(character, |(_, escaped)| escaped));
        }
        Err(start.error("unclosed", "this string has no closing `\"`"))
    }

    fn word(&mut self) -> Result<Expression> {
        let (word, rest) = self.rest.word();
        if word.is_empty() {
            return Err(self.expected("a value"));
        }
        self.rest = rest;
        let value = match word.to_ascii_lowercase().as_str() {
            "true" => Value::Bool(true),
            "false" => Value::Bool(false),
            "undefined" => Value::Undefined,
            digits if digits.starts_with(|c: char| c == '.' || c.is_ascii_digit()) => {
                let number = digits.parse().map(Value::Integer).ok();
                let other = || word.error("bad-value", format!("{} is not a number", shown(&word)));
                number.or_else(|| decimal(digits).map(Value::Real)).ok_or_else(other)?
            }
            "regexp" if self.eat("(") => return self.pattern(word),
            _ if self.eat("(") => return call(&word, word, self.items(")")?),
            _ if self.is_about_gpu => return property(word).map(Expression::Property),
            _ => {
                let problem = word.error("bad-value", format!("{} has no value", shown(&word)));
                return Err(problem.with_help("a macro is written `$(NAME)`"));
            }
        };
        Ok(Expression::Literal(value))
    }

    fn pattern(&mut self, name: Cut) -> Result<Expression> {
        let at = self.rest.split_at(self.rest.find_outside(|r| r.starts_with(',')).unwrap_or(0)).0;
        let mut arguments = self.items(")")?.into_iter();
        let (pattern, subject) = (arguments.next().map(|a| a.constant()), arguments.next());
        let options = arguments.next().map_or(Value::String(String::new()), |a| a.constant());
        let (Some(Value::String(pattern)), Some(subject), Value::String(options), None) =
            (pattern, subject, options, arguments.next())
        else {
            return Err(name.error("bad-value", "write `Regexp(\"pattern\", Property)`"));
        };
        self.patterns.0 += 1;
        if self.patterns.0 > MAX_PATTERNS {
            return Err(at.span().past_limit(MAX_PATTERNS, "patterns"));
        }
        let has = |option: char| options.to_ascii_lowercase().contains(option);
        let compiled =
            RegexBuilder::new(&if has('f') { format!("^(?:{pattern})$") } else { pattern })
                .case_insensitive(has('i'))
                .ignore_whitespace(has('x'))
                .size_limit(MAX_COMPILED_PATTERN_BYTES)
                .nest_limit(MAX_NESTING as u32)
                .build();
        let unusable =
            |error| at.error("bad-pattern", format!("this pattern cannot be used: {error}"));
        Ok(Expression::Matches(compiled.map_err(unusable)?, Box::new(subject)))
    }
}

fn call(name: &str, at: Cut, arguments: Vec<Expression>) -> Result<Expression> {
    let Some(function) = FUNCTIONS.iter().find(|known| known.name.eq_ignore_ascii_case(name))
    else {
        let known: Vec<_> = FUNCTIONS.iter().map(|known| known.name).chain(["regexp"]).collect();
        let message = format!("the function {} is not supported", shown(name));
        return Err(at.error("unknown-name", message).suggesting(name, &known));
    };
    if !function.arguments.contains(&arguments.len()) {
        let count = slotwise_units::count(arguments.len(), "argument");
        return Err(at.error("bad-value", format!("`{}` does not take {count}", function.name)));
    }
    Ok(Expression::Call(function, arguments))
}
