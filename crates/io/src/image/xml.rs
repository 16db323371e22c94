//! GDAL's XML as a tree. Like GDAL, it ignores namespaces and the case of names, and allows embedded documents.

use quick_xml::Reader;
use quick_xml::escape::{escape, unescape};
use quick_xml::events::{BytesStart, Event};

use crate::problem::{Problem, Reading};

const MAX_DEPTH: usize = 100;
/// These may be large, and nothing in them is used.
const SKIPPED: [&str; 2] = ["GDALRasterAttributeTable", "Histograms"];

#[derive(Default)]
pub struct Element {
    name: String,
    attributes: Vec<(String, String)>,
    /// Without white space at its ends.
    pub text: String,
    children: Vec<Element>,
}

impl Element {
    /// The document's first element.
    pub fn parse(text: &str) -> Reading<Self> {
        let (mut reader, mut open) = (Reader::from_str(text), Vec::<Self>::new());
        loop {
            let event = reader.read_event().map_err(Problem::damaged)?;
            let closed = match (event, open.last_mut()) {
                (Event::Start(start), _) if SKIPPED.contains(&start.name().into_inner()) => {
                    reader.read_to_end(start.name()).map(|_| None).map_err(Problem::damaged)?
                }
                (Event::Start(start), _) => {
                    open.push(Self::start(&start));
                    None
                }
                (Event::Empty(start), _) => Some(Self::start(&start)),
                (Event::End(_), _) => open.pop(),
                (Event::Eof, _) => return Err(Problem::damaged("its XML is incomplete")),
                (event, Some(element)) => {
                    element.add_escaped_text(event);
                    None
                }
                (_, None) => None,
            };
            if let Some(mut element) = closed {
                element.text = unescaped(element.text.trim());
                let Some(parent) = open.last_mut() else { return Ok(element) };
                parent.children.push(element);
            }
            if open.len() > MAX_DEPTH {
                return Err(Problem::damaged("its XML is nested too deeply"));
            }
        }
    }

    fn start(start: &BytesStart) -> Self {
        let attributes =
            start.attributes().flatten().map(|one| (one.key.into_inner().into(), unescaped(&one.value)));
        Self {
            name: start.local_name().into_inner().into(),
            attributes: attributes.collect(),
            ..Self::default()
        }
    }

    fn add_escaped_text(&mut self, event: Event) {
        match event {
            Event::Text(text) => self.text += &text.into_inner(),
            Event::GeneralRef(name) => self.text += &format!("&{};", name.into_inner()),
            Event::CData(text) => self.text += &escape(text.into_inner()),
            _ => {}
        }
    }

    pub fn is(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name)
    }

    pub fn children<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Self> {
        self.children.iter().filter(move |child| child.is(name))
    }

    pub fn child(&self, name: &str) -> Option<&Self> {
        self.children.iter().find(|child| child.is(name))
    }

    /// The attribute of this name, or else the text of such a child, unless it is empty.
    pub fn value(&self, name: &str) -> Option<&str> {
        let attribute = self.attributes.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
        let text = attribute.map(|(_, value)| value).or_else(|| self.child(name).map(|child| &child.text));
        text.map(String::as_str).filter(|text| !text.is_empty())
    }
}

/// `text` with its entities replaced, or as it is if one of them is not known.
pub fn unescaped(text: &str) -> String {
    unescape(text).map_or_else(|_| text.into(), String::from)
}
