//! Finds the lists and clauses of a statement, without parsing its whole grammar.

use crate::lexer::{Token, tokenize};

/// How many levels of string literals inside string literals are read as code.
const MAX_LITERAL_DEPTH: usize = 3;

/// The keywords that end a `SELECT` or `RETURNING` list.
const LIST_TERMINATORS: [&str; 9] = [
    "from",
    "into",
    "where",
    "union",
    "order",
    "limit",
    "loop",
    "returning",
    "on",
];

/// Splits source code into statements, and appends those in its string literals: they may be
/// dynamic SQL.
pub fn split_statements(source: &str) -> Vec<Vec<Token>> {
    let mut statements = Vec::new();
    let mut sources = vec![(source.to_owned(), 0)];
    while let Some((source, depth)) = sources.pop() {
        let tokens = tokenize(&source);
        for token in tokens.iter().filter(|_| depth < MAX_LITERAL_DEPTH) {
            if let Token::Literal(text) = token {
                sources.push((text.clone(), depth + 1));
            }
        }
        statements.extend(tokens.split(|token| token.is(";")).map(<[Token]>::to_vec));
    }
    statements
}

/// Returns the tokens outside parentheses with their indexes, up to an unmatched closing one.
pub fn iter_top_level(tokens: &[Token]) -> impl Iterator<Item = (usize, &Token)> {
    let mut depth = 0;
    let with_depth = tokens.iter().enumerate().map(move |(index, token)| {
        depth -= i32::from(token.is_any(&[")", "]"]));
        let token_depth = depth;
        depth += i32::from(token.is_any(&["(", "["]));
        (token_depth, index, token)
    });
    let enclosed = with_depth.take_while(|(depth, ..)| *depth >= 0);
    enclosed
        .filter(|(depth, ..)| *depth == 0)
        .map(|(_, index, token)| (index, token))
}

/// Splits the comma-separated list at the start of `tokens`, and returns the tokens after it.
pub fn split_list(tokens: &[Token]) -> (Vec<&[Token]>, &[Token]) {
    let mut items = Vec::new();
    let mut start = 0;
    let mut end = 0;
    for (index, token) in iter_top_level(tokens) {
        if token.is_any(&LIST_TERMINATORS) {
            break;
        }
        end = index + 1;
        if token.is(",") {
            items.push(&tokens[start..index]);
            start = end;
        }
    }
    items.push(&tokens[start..end]);
    (items, &tokens[end..])
}

/// Returns the items of a statement's `RETURNING` list, or else of its `SELECT` list.
pub fn find_result_list(statement: &[Token]) -> Vec<&[Token]> {
    let find_keyword = |keyword| iter_top_level(statement).find(|(_, token)| token.is(keyword));
    let Some((index, _)) = find_keyword("returning").or_else(|| find_keyword("select")) else {
        return Vec::new();
    };
    match &statement[index + 1..] {
        // PL/pgSQL also accepts SELECT INTO variable expression.
        [into, _variable, rest @ ..] if into.is("into") => split_list(rest).0,
        rest => split_list(rest).0,
    }
}

/// Reads `name` or `schema.name`, and returns the schema, the name and the tokens after it.
pub fn split_qualified_name(tokens: &[Token]) -> Option<(Option<&str>, &str, &[Token])> {
    match tokens {
        [Token::Word(schema), dot, Token::Word(name), rest @ ..] if dot.is(".") => {
            Some((Some(schema), name, rest))
        }
        [Token::Word(name), rest @ ..] => Some((None, name, rest)),
        _ => None,
    }
}

/// Returns the operand that ends at the end of `tokens`: one token, or a call or a parenthesis.
pub fn find_last_operand(tokens: &[Token]) -> &[Token] {
    let mut depth = 0;
    let start = tokens.iter().rposition(|token| {
        depth += i32::from(token.is(")")) - i32::from(token.is("("));
        depth <= 0
    });
    let start = start.unwrap_or(0);
    let is_call = start > 0 && tokens[start].is("(") && tokens[start - 1].as_word().is_some();
    &tokens[start - usize::from(is_call)..]
}
