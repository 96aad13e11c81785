//! Parses the text form of `pg_node_tree`, in which PostgreSQL stores expressions and queries:
//! `{TAG :field value ...}` is a node and `(...)` is a list. See `pg_strtok` in `read.c`.

use std::iter::Peekable;

use crate::database::Oid;

/// Bounds the recursion of the parser and of the analysis.
pub const MAX_TREE_DEPTH: usize = 600;

pub enum Tree<'a> {
    Node {
        tag: &'a str,
        fields: Vec<(&'a str, Tree<'a>)>,
    },
    List(Vec<Tree<'a>>),
    Scalar(&'a str),
}

static MISSING: Tree<'static> = Tree::Scalar("<>");

/// The fields that hold an expression's result type, in the node types that have one.
const TYPE_FIELDS: [&str; 17] = [
    "vartype",
    "consttype",
    "paramtype",
    "aggtype",
    "wintype",
    "refrestype",
    "funcresulttype",
    "opresulttype",
    "resulttype",
    "casetype",
    "typeId",
    "array_typeid",
    "row_typeid",
    "coalescetype",
    "minmaxtype",
    "msftype",
    "type",
];

impl<'a> Tree<'a> {
    /// Returns `None` if the tree is deeper than `MAX_TREE_DEPTH`.
    pub fn parse(text: &'a str) -> Option<Self> {
        parse_value(&mut split_tokens(text).peekable(), 0)
    }

    pub fn get_tag(&self) -> &'a str {
        match self {
            Self::Node { tag, .. } => tag,
            _ => "",
        }
    }

    /// Returns a field of a node. A field that this PostgreSQL version lacks reads as NULL.
    pub fn get(&self, name: &str) -> &Self {
        let Self::Node { fields, .. } = self else {
            return &MISSING;
        };
        fields
            .iter()
            .find(|(field, _)| *field == name)
            .map_or(&MISSING, |(_, value)| value)
    }

    pub fn get_list(&self, name: &str) -> &[Self] {
        self.get(name).as_list()
    }

    pub fn get_text(&self, name: &str) -> &'a str {
        self.get(name).as_text()
    }

    pub fn get_number<Number: std::str::FromStr + Default>(&self, name: &str) -> Number {
        self.get_text(name).parse().unwrap_or_default()
    }

    pub fn is_true(&self, name: &str) -> bool {
        self.get_text(name) == "true"
    }

    pub fn as_list(&self) -> &[Self] {
        match self {
            Self::List(items) => items,
            _ => &[],
        }
    }

    pub fn as_text(&self) -> &'a str {
        match self {
            Self::Scalar(text) => text,
            _ => "",
        }
    }

    pub fn get_children(&self) -> impl Iterator<Item = &Self> {
        let fields = match self {
            Self::Node { fields, .. } => fields.as_slice(),
            _ => &[],
        };
        fields.iter().map(|(_, value)| value).chain(self.as_list())
    }

    pub fn contains(&self, predicate: &impl Fn(&Self) -> bool) -> bool {
        predicate(self) || self.get_children().any(|child| child.contains(predicate))
    }

    /// Returns the result type that the node itself records.
    pub fn find_type(&self) -> Option<Oid> {
        TYPE_FIELDS
            .iter()
            .find_map(|field| self.get_text(field).parse().ok())
    }

    /// Whether this is a function call in the form `COERCE_EXPLICIT_CAST` or `COERCE_IMPLICIT_CAST`.
    pub fn is_cast(&self) -> bool {
        matches!(self.get_text("funcformat"), "1" | "2")
    }

    /// Removes the implicit casts at the top, which PostgreSQL does not print.
    pub fn strip_implicit_casts(&self) -> &Self {
        let is_implicit = |field| self.get_text(field) == "2";
        match self.get_list("args").first() {
            Some(argument) if is_implicit("funcformat") => argument.strip_implicit_casts(),
            _ if is_implicit("coerceformat") || is_implicit("coercionformat") => {
                self.get("arg").strip_implicit_casts()
            }
            _ => self,
        }
    }

    /// Returns the value of an integer constant, through any casts.
    pub fn find_integer(&self) -> Option<i64> {
        if self.is_cast() {
            return self.get_list("args").first()?.find_integer();
        }
        if !crate::catalog::types::is_integer(self.get_number("consttype")) {
            return None;
        }
        // The length is followed by the bytes of the datum, as `char` values.
        let bytes = self.get_list("constvalue").get(2..10)?.iter();
        let bytes: Option<Vec<u8>> = bytes
            .map(|byte| Some(byte.as_text().parse::<i16>().ok()? as u8))
            .collect();
        Some(i64::from_ne_bytes(bytes?.try_into().ok()?))
    }
}

/// Removes the backslashes with which a name is stored.
pub fn unescape_name(text: &str) -> String {
    let mut characters = text.chars();
    let unescaped = std::iter::from_fn(|| match characters.next()? {
        '\\' => characters.next(),
        character => Some(character),
    });
    unescaped.collect()
}

fn split_tokens(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches([' ', '\n', '\t']);
        let mut is_escaped = false;
        let end = rest.bytes().position(|byte| {
            let is_delimiter = !is_escaped && b" \n\t(){}".contains(&byte);
            is_escaped = !is_escaped && byte == b'\\';
            is_delimiter
        });
        let (token, remainder) = rest.split_at_checked(end.unwrap_or(rest.len()).max(1))?;
        rest = remainder;
        Some(token)
    })
}

fn parse_value<'a>(
    tokens: &mut Peekable<impl Iterator<Item = &'a str>>,
    depth: usize,
) -> Option<Tree<'a>> {
    if depth > MAX_TREE_DEPTH {
        return None;
    }
    match tokens.next()? {
        "{" => {
            let tag = tokens.next()?;
            let mut fields = Vec::new();
            while let Some(name) = tokens.next()?.strip_prefix(':') {
                fields.push((name, parse_field(tokens, depth + 1)?));
            }
            Some(Tree::Node { tag, fields })
        }
        "(" => {
            let mut items = Vec::new();
            while tokens.next_if_eq(&")").is_none() {
                items.push(parse_value(tokens, depth + 1)?);
            }
            Some(Tree::List(items))
        }
        text => Some(Tree::Scalar(text)),
    }
}

/// Parses a field's value. A datum has several tokens, and becomes a list.
fn parse_field<'a>(
    tokens: &mut Peekable<impl Iterator<Item = &'a str>>,
    depth: usize,
) -> Option<Tree<'a>> {
    let first = parse_value(tokens, depth)?;
    if tokens.peek() != Some(&"[") {
        return Some(first);
    }
    let bytes = tokens.take_while(|token| *token != "]").map(Tree::Scalar);
    Some(Tree::List(std::iter::once(first).chain(bytes).collect()))
}
