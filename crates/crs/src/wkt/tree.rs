//! Well-known text as a tree of keywords.

use std::fmt::{self, Display};

use proj4wkt::parser::{self, Attribute, Processor};

/// Real definitions are a few kilobytes long and nest seven deep. The parser is recursive.
const MAX_BYTES: usize = 1 << 16;
const MAX_DEPTH: usize = 16;

/// A keyword, in capitals, with the values in its brackets.
#[derive(Clone, Debug)]
pub struct Node {
    pub keyword: String,
    pub values: Vec<Value>,
}

#[derive(Clone, Debug)]
pub enum Value {
    /// Text in quotes, with its own quotes still doubled.
    Quoted(String),
    /// A number, or a word such as `EAST`.
    Bare(String),
    Node(Node),
}

struct TreeBuilder;

impl<'a> Processor<'a> for TreeBuilder {
    type Err = std::io::Error;
    type Output = Node;

    fn process<I>(&self, keyword: &'a str, _: usize, attributes: I) -> Result<Node, Self::Err>
    where
        I: Iterator<Item = Attribute<'a, Node>>,
    {
        let value = |attribute| match attribute {
            Attribute::Quoted(text) => Value::Quoted(str::to_owned(text)),
            Attribute::Number(text) | Attribute::Label(text) => Value::Bare(str::to_owned(text)),
            Attribute::Keyword(_, node) => Value::Node(node),
        };
        Ok(Node { keyword: keyword.to_ascii_uppercase(), values: attributes.map(value).collect() })
    }
}

impl Node {
    pub fn parse(text: &str) -> Option<Self> {
        let outside_quotes = text.split('"').step_by(2).flat_map(str::bytes);
        let mut depths = outside_quotes.scan(0usize, |depth, byte| {
            *depth = (*depth + usize::from(byte == b'[')).saturating_sub(usize::from(byte == b']'));
            Some(*depth)
        });
        let is_small = text.len() <= MAX_BYTES && depths.all(|depth| depth <= MAX_DEPTH);
        is_small.then(|| parser::parse(text, &TreeBuilder).ok()).flatten()
    }

    pub fn is(&self, keywords: &[&str]) -> bool {
        keywords.contains(&self.keyword.as_str())
    }

    pub fn children(&self) -> impl Iterator<Item = &Self> {
        self.values.iter().filter_map(|value| if let Value::Node(node) = value { Some(node) } else { None })
    }

    pub fn child(&self, keywords: &[&str]) -> Option<&Self> {
        self.children().find(|child| child.is(keywords))
    }

    /// The first node with one of `keywords`: this one, or one at any depth below it.
    pub fn find(&self, keywords: &[&str]) -> Option<&Self> {
        if self.is(keywords) { Some(self) } else { self.children().find_map(|child| child.find(keywords)) }
    }

    /// The value at `index`, unless it is a node.
    pub fn text(&self, index: usize) -> Option<&str> {
        match self.values.get(index)? {
            Value::Quoted(text) | Value::Bare(text) => Some(text),
            Value::Node(_) => None,
        }
    }

    pub fn number(&self, index: usize) -> Option<f64> {
        self.text(index)?.parse().ok().filter(|number: &f64| number.is_finite())
    }

    pub fn name(&self) -> &str {
        self.text(0).unwrap_or_default()
    }

    /// The node's own EPSG code.
    pub fn epsg(&self) -> Option<u16> {
        let is_epsg = |id: &&Self| id.is(&["AUTHORITY", "ID"]) && id.name().eq_ignore_ascii_case("EPSG");
        self.children().find(is_epsg)?.text(1)?.parse().ok()
    }

    pub fn remove_children(&mut self, keywords: &[&str]) {
        self.values.retain(|value| !matches!(value, Value::Node(node) if node.is(keywords)));
    }

    /// Calls `change` on this node, and then on every node below it.
    pub fn visit_mut(&mut self, change: &mut impl FnMut(&mut Self)) {
        change(self);
        for value in &mut self.values {
            if let Value::Node(node) = value {
                node.visit_mut(change);
            }
        }
    }
}

impl Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}[", self.keyword)?;
        for (index, value) in self.values.iter().enumerate() {
            let comma = if index > 0 { "," } else { "" };
            match value {
                Value::Quoted(text) => write!(f, "{comma}\"{text}\"")?,
                Value::Bare(text) => write!(f, "{comma}{text}")?,
                Value::Node(node) => write!(f, "{comma}{node}")?,
            }
        }
        write!(f, "]")
    }
}

/// `text` as a quoted value.
pub fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('"', "'"))
}
