//! The operations of one kernel, and the CUDA that they become.
//!
//! A program is recorded for one column. A thread may take several, so each node knows how many of them one of its
//! values serves, and is written out that many times fewer: links are loaded and expanded once for all.

use field_formats::lane::Precision;
use std::{borrow::Cow, cell::RefCell, fmt::Write};

/// The operations of one kernel, in the order that they were made.
#[derive(Default)]
pub struct Tape(RefCell<Vec<Node>>);

#[derive(Clone, Copy, PartialEq)]
pub enum Type {
    Real(Precision),
    /// The same real of two columns, in fp16.
    Pair,
    /// Any other CUDA type.
    Named(&'static str),
}

pub const WORD: Type = Type::Named("u32");
pub const FLOAT: Type = Type::Real(Precision::F32);

/// CUDA text. Each `@` stands for the next argument, a `$` for the last one in the next column, and `#` for the column.
pub type Template = Cow<'static, str>;

/// The columns of a thread that share one value.
#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
pub enum Span {
    Column,
    Pair,
    Thread,
}

#[derive(Clone)]
pub struct Node {
    pub form: Form,
    pub span: Span,
    pub template: Template,
    pub arguments: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    /// Gets a line and a name, if anything uses it.
    Variable(Type),
    /// Is written out where it is used.
    Inline(Type),
    Literal(Type, f64),
    /// Has an effect, so it always gets a line.
    Statement,
}

impl Tape {
    /// Adds a node, and returns its index.
    pub(super) fn push(&self, form: Form, template: Template, arguments: Vec<usize>) -> usize {
        let mut nodes = self.0.borrow_mut();
        let span = match arguments.iter().map(|&argument| nodes[argument].span).min() {
            _ if template.contains('#') => Span::Column,
            Some(Span::Column) if template.contains('$') => Span::Pair,
            span => span.unwrap_or(Span::Thread),
        };
        nodes.push(Node { form, span, template, arguments });
        nodes.len() - 1
    }

    pub(super) fn node<T>(&self, index: usize, look: impl FnOnce(&Node) -> T) -> T {
        look(&self.0.borrow()[index])
    }

    pub(super) fn into_listing(self) -> Listing {
        let nodes = self.0.into_inner();
        let mut used: Vec<bool> = nodes.iter().map(|node| node.form == Form::Statement).collect();
        for (index, node) in nodes.iter().enumerate().rev() {
            if used[index] {
                node.arguments.iter().for_each(|&argument| used[argument] = true);
            }
        }
        Listing(nodes.into_iter().zip(used).map(|(node, used)| used.then_some(node)).collect())
    }
}

/// A tape's statements and all that they depend on.
pub struct Listing(Vec<Option<Node>>);

impl Listing {
    /// Whether a thread must take its columns two by two.
    pub fn has_pairs(&self) -> bool {
        self.0.iter().flatten().any(|node| node.span == Span::Pair)
    }

    /// The body of a function, for a thread that takes `columns` columns.
    pub fn to_cuda(&self, columns: usize) -> String {
        let (mut body, mut variables) = (String::new(), 0);
        let mut names = vec![Vec::<String>::new(); self.0.len()];
        for (index, node) in self.0.iter().enumerate().filter_map(|(index, node)| Some((index, node.as_ref()?))) {
            let shared = [1, 2, columns][node.span as usize];
            for column in (0..columns).step_by(shared) {
                let text = node.text(&names, column);
                let name = match node.form {
                    Form::Variable(ty) => {
                        let suffix = if shared < columns { format!("_{column}") } else { String::new() };
                        let _ = writeln!(body, "    const {} v{variables}{suffix} = {text};", ty.name());
                        format!("v{variables}{suffix}")
                    }
                    Form::Inline(_) | Form::Literal(..) => text,
                    Form::Statement => {
                        let _ = writeln!(body, "    {text}");
                        String::new()
                    }
                };
                names[index].extend(std::iter::repeat_n(name, shared));
            }
            variables += usize::from(matches!(node.form, Form::Variable(_)));
        }
        body
    }
}

impl Node {
    fn text(&self, names: &[Vec<String>], column: usize) -> String {
        let (mut text, mut taken) = (String::new(), 0);
        for character in self.template.chars() {
            match character {
                '@' => {
                    text += &names[self.arguments[taken]][column];
                    taken += 1;
                }
                '$' => {
                    text += names[self.arguments[taken - 1]]
                        .get(column + 1)
                        .unwrap_or(&names[self.arguments[taken - 1]][column])
                }
                '#' => text += &column.to_string(),
                other => text.push(other),
            }
        }
        text
    }
}

impl Type {
    pub fn name(self) -> &'static str {
        match self {
            Self::Real(Precision::F32) => "float",
            Self::Real(Precision::F64) => "double",
            Self::Pair => "Pair",
            Self::Named(name) => name,
        }
    }
}
