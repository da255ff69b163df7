//! Writes the reference for C, as Markdown. It shows the primary ABI, and notes where others differ.

use heck::ToTitleCase;

use crate::api::{Api, enumerator};
use crate::api_header::initializer;
use crate::model::*;
use crate::source::Name;
use crate::text::{commas, emit, fill};

/// One item's part of the page.
struct Entry<'a> {
    /// As the description has it, which tells its topic.
    source: &'a Name,
    text: String,
}

impl<'a> Entry<'a> {
    fn new(source: &'a Name, title: String, abis: &Abis, doc: &str) -> Self {
        let mut text = format!("\n### {title}\n");
        for paragraph in format!("{doc}{}", only(abis)).split("\n\n") {
            emit!(text);
            fill(&mut text, "", "", &escape(paragraph));
        }
        Self { source, text }
    }

    fn of_type(name: &'a Name, abis: &Abis, doc: &str) -> Self {
        Self::new(name, format!("ol_{name}_t"), abis, doc)
    }

    fn code(mut self, code: &str) -> Self {
        emit!(self.text, "\n```c\n{code}\n```");
        self
    }

    /// Each row is its cells, with bars between them. Without rows there is no table.
    fn table(mut self, columns: &[&str], rows: impl IntoIterator<Item = String>) -> Self {
        let rows = String::from_iter(rows.into_iter().map(|row| format!("| {row} |\n")));
        if !rows.is_empty() {
            let rule = "---|".repeat(columns.len());
            emit!(self.text, "\n| {} |\n|{rule}", columns.join(" | "));
            self.text.push_str(&rows);
        }
        self
    }
}

impl Api {
    /// The text of `docs/api.md`.
    pub fn reference(&self) -> String {
        let entries = self.entries();
        let (contents, body) = (&mut String::new(), &mut String::new());
        for topic in self.sources.topics() {
            let is_here = |entry: &&Entry| self.sources.topic(entry.source) == topic;
            let title = topic.to_title_case();
            let functions = self.functions_of(Abi::PRIMARY).map(|it| &it.name);
            let functions = functions.filter(|name| self.sources.topic(name) == topic);
            let functions = commas(functions.map(|name| link(name)));
            emit!(contents, "| {} | {functions} |", link(&title));
            emit!(body, "\n## {title}");
            body.extend(entries.iter().filter(is_here).map(|entry| &*entry.text));
        }
        include_str!("reference.md.in")
            .replace("@ABI@", &Abi::PRIMARY.to_string())
            .replace("@CONTENTS@\n", contents)
            .replace("@TOPICS@\n", body)
    }

    fn entries(&self) -> Vec<Entry<'_>> {
        let mut entries = Vec::from_iter(self.functions.iter().map(|it| self.function(it)));
        entries.extend(self.handles.iter().map(|it| {
            let title = format!("ol_{}_handle_t", it.name);
            Entry::new(&it.name, title, &it.abis, &it.doc)
        }));
        entries.extend(self.enums.iter().map(enumeration));
        entries.extend(self.flags.iter().map(|it| {
            let doc = format!("{} A bitwise or of ol_{}_t values.", it.doc, it.of);
            Entry::of_type(&it.name, &it.abis, &doc)
        }));
        entries.extend(self.structs.iter().map(|it| {
            let entry = Entry::of_type(&it.name, &it.abis, &it.doc);
            entry.table(&["Field", "Meaning"], it.fields.iter().map(field))
        }));
        entries.extend(self.callbacks.iter().map(callback));
        entries.extend(self.constants.iter().map(|it| {
            let definition = format!("#define {} {}", it.name, initializer(&it.value));
            Entry::new(&it.name, it.name.to_string(), &it.abis, &it.doc).code(&definition)
        }));
        entries
    }

    fn function<'a>(&self, function: &'a Function) -> Entry<'a> {
        let (name, abi) = (&function.name, function.abis.newest());
        let declared = function.params_of(abi).map(|it| it.ty.declare(&it.name));
        let params = function.params.iter().map(|param| {
            let is_out = param.direction == Direction::Out;
            let direction = if is_out { " (out)" } else { "" };
            let null = if param.optional { " May be NULL." } else { "" };
            let doc = cell(&format!("{}{null}{}", param.doc, only(&param.abis)));
            format!("`{}`{direction} | {doc}", param.name)
        });
        let failures = self.failures(function, abi).into_iter();
        let failures = failures.map(|(code, when)| format!("`{code}` | {}", cell(&when)));
        // The primary ABI may have another function of the same name.
        let title = if abi == Abi::PRIMARY {
            name.to_string()
        } else {
            format!("{name} in ABI {abi}")
        };
        Entry::new(name, title, &function.abis, &function.doc)
            .code(&signature(&format!("ol_result_t {name}"), declared))
            .table(&["Parameter", "Meaning"], params)
            .table(&["Fails with", "If"], failures)
    }
}

fn enumeration(enumeration: &Enum) -> Entry<'_> {
    let Enum {
        name, abis, doc, ..
    } = enumeration;
    let rows = enumeration.members.iter().map(|member| {
        let ty = match &member.value {
            None => String::new(),
            Some(Type::Text) => "`char[]` | ".into(),
            Some(ty) => format!("`{}` | ", ty.in_c()),
        };
        let doc = cell(&format!("{}{}", member.doc, only(&member.abis)));
        format!("`{}` | {ty}{doc}", enumerator(name, &member.name))
    });
    let columns: &[&str] = if enumeration.names_properties() {
        &["Property", "Type", "Meaning"]
    } else {
        &["Value", "Meaning"]
    };
    Entry::of_type(name, abis, doc).table(columns, rows)
}

fn callback(callback: &Callback) -> Entry<'_> {
    let returns = callback.returns.as_ref().map_or("void".into(), Type::in_c);
    let head = format!("typedef {returns} (*ol_{}_t)", callback.name);
    let declared = callback.params.iter().map(|it| it.ty.declare(&it.name));
    Entry::of_type(&callback.name, &callback.abis, &callback.doc)
        .code(&signature(&head, declared))
        .table(&["Parameter", "Meaning"], callback.params.iter().map(field))
}

fn field(field: &Field) -> String {
    format!("`{}` | {}", field.ty.declare(&field.name), cell(&field.doc))
}

fn signature(head: &str, params: impl Iterator<Item = String>) -> String {
    let params = Vec::from_iter(params);
    match params.len() {
        0 => format!("{head}(void);"),
        1 | 2 => format!("{head}({});", params.join(", ")),
        _ => format!("{head}(\n    {});", params.join(",\n    ")),
    }
}

/// A sentence for something that some ABIs lack.
fn only(abis: &Abis) -> String {
    if Abi::ALL.into_iter().all(|abi| abis.has(abi)) {
        return String::new();
    }
    format!(
        " ABI {} only.",
        commas(abis.iter().map(|it| it.to_string()))
    )
}

fn link(heading: &str) -> String {
    format!("[{heading}](#{})", heading.to_lowercase().replace(' ', "-"))
}

fn cell(text: &str) -> String {
    let words = Vec::from_iter(text.split_whitespace()).join(" ");
    escape(&words).replace('|', r"\|")
}

/// Keeps `void **` and `<name>` from being read as markup, except between backticks.
fn escape(text: &str) -> String {
    let parts = text.split('`').enumerate().map(|(index, part)| {
        if index % 2 == 0 {
            part.replace('*', r"\*").replace('<', r"\<")
        } else {
            part.to_owned()
        }
    });
    Vec::from_iter(parts).join("`")
}
