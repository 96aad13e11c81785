//! Splits SQL text into tokens. It accepts any input, since a routine may be in any language.

/// PostgreSQL truncates an identifier to `NAMEDATALEN - 1` bytes.
const MAX_IDENTIFIER_LENGTH: usize = 63;

const LONG_SYMBOLS: [&str; 10] = ["->>", "->", "::", ":=", "<>", "!=", "<=", ">=", "=>", "||"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Token {
    /// A keyword, a number, `$1`, or an identifier as the catalog spells it.
    Word(String),
    /// The content of a string literal.
    Literal(String),
    Symbol(String),
}

impl Token {
    pub fn as_word(&self) -> Option<&str> {
        match self {
            Self::Word(word) => Some(word),
            _ => None,
        }
    }

    /// Whether this is one of the given keywords or symbols.
    pub fn is_any(&self, texts: &[&str]) -> bool {
        matches!(self, Self::Word(text) | Self::Symbol(text) if texts.contains(&text.as_str()))
    }

    pub fn is(&self, text: &str) -> bool {
        self.is_any(&[text])
    }
}

pub fn tokenize(source: &str) -> Vec<Token> {
    let mut tokens = Vec::new();
    let mut rest = source.trim_start();
    while !rest.is_empty() {
        let (token, remainder) = read_token(rest);
        tokens.extend(token);
        rest = remainder.trim_start();
    }
    tokens
}

/// Parses `a.b.c` by SQL's rules for quotes and case.
pub fn parse_qualified_name(text: &str) -> Option<Vec<String>> {
    let tokens = tokenize(text);
    let parts = tokens.split(|token| token.is(".")).map(|part| match part {
        [Token::Word(word)] => Some(word.clone()),
        _ => None,
    });
    parts.collect()
}

/// Returns the token at the start of `text`, or `None` for a comment, and the remaining text.
fn read_token(text: &str) -> (Option<Token>, &str) {
    if let Some(comment) = text.strip_prefix("--") {
        return (None, split_at_delimiter(comment, "\n").1);
    }
    if let Some(comment) = text.strip_prefix("/*") {
        return (None, split_at_delimiter(comment, "*/").1);
    }
    if let Some(body) = text.strip_prefix('"') {
        let (name, rest) = read_quoted(body, '"', false);
        return (Some(Token::Word(name)), rest);
    }
    for (prefix, has_escapes) in [("'", false), ("E'", true), ("e'", true)] {
        if let Some(body) = text.strip_prefix(prefix) {
            let (content, rest) = read_quoted(body, '\'', has_escapes);
            return (Some(Token::Literal(content)), rest);
        }
    }
    if let Some(tag) = find_dollar_tag(text) {
        let (content, rest) = split_at_delimiter(&text[tag.len()..], tag);
        return (Some(Token::Literal(content.to_owned())), rest);
    }
    let (word, rest) = text.split_at(text.find(|c| !is_word_character(c)).unwrap_or(text.len()));
    if !word.is_empty() {
        let word = &word[..word.floor_char_boundary(MAX_IDENTIFIER_LENGTH)];
        return (Some(Token::Word(word.to_ascii_lowercase())), rest);
    }
    let long_symbol = LONG_SYMBOLS
        .iter()
        .find(|symbol| text.starts_with(**symbol));
    let (symbol, rest) = text.split_at(long_symbol.map_or(1, |symbol| symbol.len()));
    (Some(Token::Symbol(symbol.to_owned())), rest)
}

fn is_word_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '$') || !character.is_ascii()
}

fn split_at_delimiter<'a>(text: &'a str, delimiter: &str) -> (&'a str, &'a str) {
    text.split_once(delimiter).unwrap_or((text, ""))
}

/// Returns the `$tag$` at the start of `text`.
fn find_dollar_tag(text: &str) -> Option<&str> {
    let body = text.strip_prefix('$')?;
    let length = body.find(|c| c == '$' || !is_word_character(c))?;
    let is_parameter = body.starts_with(|c: char| c.is_ascii_digit());
    (body[length..].starts_with('$') && !is_parameter).then(|| &text[..length + 2])
}

fn read_quoted(body: &str, quote: char, has_escapes: bool) -> (String, &str) {
    let mut content = String::new();
    let mut characters = body.chars();
    while let Some(character) = characters.next() {
        let is_doubled_quote = character == quote && characters.as_str().starts_with(quote);
        if is_doubled_quote || (has_escapes && character == '\\') {
            content.extend(characters.next());
        } else if character == quote {
            break;
        } else {
            content.push(character);
        }
    }
    (content, characters.as_str())
}
