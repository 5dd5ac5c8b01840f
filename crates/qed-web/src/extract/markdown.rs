//! An element as Markdown for a model. Text is not escaped and emphasis is left out, so that it can be quoted as it is.

use std::collections::HashSet;

use scraper::{ElementRef, Node, Selector};
use url::{Position, Url};

use super::writer::{Gap, Writer};
use super::{MAX_TEXT_BYTES, css};

/// Deeper elements give their bare text.
const MAX_DEPTH: usize = 128;
const MAX_SPAN: usize = 64;
const MAX_LINK_BYTES: usize = 400;

struct Converter<'a> {
    out: Writer,
    base: &'a Url,
    /// A target is spelt out once.
    linked: HashSet<Url>,
    fragment: Option<&'a str>,
    anchor: Option<usize>,
    depth: usize,
    /// What no table of data holds, and what none without headers does.
    layout: [Selector; 2],
}

/// The text, and the line from 0 on which the element named `fragment` starts.
pub fn convert(root: ElementRef<'_>, base: &Url, fragment: Option<&str>) -> (String, Option<usize>) {
    let layout = ["table, h1, h2, h3", "pre, ul, ol, dl, h4"].map(css);
    let mut converter =
        Converter { out: Writer::default(), base, linked: HashSet::new(), fragment, anchor: None, depth: 0, layout };
    converter.children(root);
    let text = converter.out.text;
    let line = |at: usize| text[..text.len() - text[at..].trim_start().len()].matches('\n').count();
    let anchor = converter.anchor.map(line);
    (text, anchor)
}

impl Converter<'_> {
    fn children(&mut self, parent: ElementRef<'_>) {
        // A template keeps its children in a fragment.
        let holder = parent.first_child().filter(|child| child.value().is_fragment()).unwrap_or(*parent);
        for child in holder.children() {
            match (child.value(), ElementRef::wrap(child)) {
                _ if self.out.text.len() > MAX_TEXT_BYTES => return,
                (Node::Text(text), _) => self.out.words(text),
                (_, Some(element)) => self.descend(element),
                _ => {}
            }
        }
    }

    fn descend(&mut self, element: ElementRef<'_>) {
        if self.depth == MAX_DEPTH {
            return self.out.words(&preformatted(element));
        }
        self.depth += 1;
        self.element(element);
        self.depth -= 1;
    }

    fn element(&mut self, element: ElementRef<'_>) {
        self.note_anchor(element);
        match element.value().name() {
            "br" => self.out.gap(Gap::Line),
            "a" if is_permalink(element) => {}
            "a" => self.link(element),
            "code" | "kbd" | "samp" | "tt" => self.code(element),
            "pre" if self.out.is_flat => self.block(|this| this.code(element)),
            "pre" => self.block(|this| this.fence(element)),
            "sup" => _ = self.marked(element, "^", ""),
            "sub" => _ = self.marked(element, "_", ""),
            "del" | "s" | "strike" => _ = self.marked(element, "~~", "~~"),
            "img" => self.image(element),
            "math" if element.attr("alttext").is_some() => self.out.words(element.attr("alttext").unwrap_or_default()),
            "input" if element.attr("type") == Some("checkbox") && element.attr("disabled").is_some() => {
                self.out.words(if element.attr("checked").is_some() { "[x] " } else { "[ ] " });
            }
            name if is_block(name) && self.out.is_flat => self.block(|this| this.children(element)),
            name @ ("h1" | "h2" | "h3" | "h4" | "h5" | "h6") => {
                let mark = "#".repeat(name[1..].parse().unwrap_or(1)) + " ";
                self.block(|this| _ = this.marked(element, &mark, ""));
            }
            "ul" | "ol" | "menu" => self.list(element),
            "li" => self.indented(element, "- ", "  "),
            "dt" => {
                self.out.gap(Gap::Line);
                self.children(element);
            }
            "dd" => {
                self.indented(element, ": ", "  ");
                self.out.gap(Gap::Paragraph);
            }
            "blockquote" => self.block(|this| this.indented(element, "> ", "> ")),
            "table" => self.block(|this| this.table(element)),
            name if is_block(name) => self.block(|this| this.children(element)),
            _ => self.children(element),
        }
    }

    fn note_anchor(&mut self, element: ElementRef<'_>) {
        if self.fragment.is_some() && [element.attr("id"), element.attr("name")].contains(&self.fragment) {
            self.anchor.get_or_insert(self.out.text.len());
        }
    }

    fn block(&mut self, write: impl FnOnce(&mut Self)) {
        self.out.gap(Gap::Paragraph);
        write(self);
        self.out.gap(Gap::Paragraph);
    }

    fn indented(&mut self, element: ElementRef<'_>, first: &str, rest: &str) {
        self.out.indent(first.to_owned(), rest.to_owned());
        self.children(element);
        self.out.outdent();
        self.out.gap(Gap::Line);
    }

    /// On one line, between two marks. Returns whether it had any text.
    fn marked(&mut self, element: ElementRef<'_>, before: &str, after: &str) -> bool {
        let (open, was_flat) = (self.out.open(before), std::mem::replace(&mut self.out.is_flat, true));
        self.children(element);
        self.out.is_flat = was_flat;
        self.out.close(open, after)
    }

    fn link(&mut self, element: ElementRef<'_>) {
        let page = &self.base[..Position::AfterQuery];
        let is_news = |url: &Url| {
            matches!(url.scheme(), "http" | "https" | "mailto")
                && url.as_str().len() <= MAX_LINK_BYTES
                && url[..Position::AfterQuery] != *page
                && !self.linked.contains(url)
        };
        let target = element.attr("href").and_then(|href| self.base.join(href).ok()).filter(is_news);
        // A link that was never closed can hold the rest of the page.
        match target.filter(|_| element.text().map(str::len).sum::<usize>() <= MAX_LINK_BYTES) {
            Some(url) => {
                let closing = format!("]({})", url.as_str().replace('(', "%28").replace(')', "%29"));
                if self.marked(element, "[", &closing) {
                    self.linked.insert(url);
                }
            }
            None => self.children(element),
        }
    }

    fn image(&mut self, element: ElementRef<'_>) {
        let open = self.out.open("![");
        self.out.words(element.attr("alt").unwrap_or_default());
        self.out.close(open, "]");
    }

    fn code(&mut self, element: ElementRef<'_>) {
        let text = preformatted(element);
        let (before, after) = if text.contains('`') { ("`` ", " ``") } else { ("`", "`") };
        let open = self.out.open(before);
        self.out.words(&text);
        self.out.close(open, after);
    }

    fn fence(&mut self, element: ElementRef<'_>) {
        element.descendent_elements().for_each(|inner| self.note_anchor(inner));
        let text = preformatted(element);
        let text = text.trim_end().trim_start_matches('\n');
        if text.is_empty() {
            return;
        }
        let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or_default();
        let fence = "`".repeat(longest.max(2) + 1);
        self.out.put(&format!("{fence}{}", language(element).unwrap_or_default()));
        for line in text.lines().chain([&*fence]) {
            self.out.gap(Gap::Line);
            self.out.put(line.trim_end());
        }
    }

    fn list(&mut self, list: ElementRef<'_>) {
        let is_nested = list.parent().and_then(ElementRef::wrap).is_some_and(|it| it.value().name() == "li");
        self.out.gap(if is_nested { Gap::Line } else { Gap::Paragraph });
        let (mut number, mut is_first) = (list.attr("start").and_then(|it| it.parse().ok()).unwrap_or(1_i32), true);
        for child in list.children() {
            match (child.value(), ElementRef::wrap(child)) {
                (Node::Text(text), _) => self.out.words(text),
                (_, Some(item)) if item.value().name() == "li" => {
                    if !std::mem::take(&mut is_first) {
                        self.out.tight();
                    }
                    let marker = if list.value().name() == "ol" { format!("{number}. ") } else { "- ".to_owned() };
                    self.note_anchor(item);
                    self.indented(item, &marker, &" ".repeat(marker.len()));
                    number = number.saturating_add(1);
                }
                (_, Some(other)) => self.descend(other),
                _ => {}
            }
        }
        self.out.gap(Gap::Paragraph);
    }

    fn table(&mut self, table: ElementRef<'_>) {
        let rows: Vec<Vec<_>> = (table.child_elements())
            .flat_map(|section| named(section, &["tr"]))
            .map(|row| named(row, &["td", "th"]).collect())
            .filter(|cells: &Vec<_>| !cells.is_empty())
            .collect();
        let has_headers = rows.iter().flatten().any(|cell| cell.value().name() == "th");
        let holds = |selector| table.select(selector).next().is_some();
        let is_layout = table.attr("role") == Some("presentation") || holds(&self.layout[0]);
        if is_layout || !has_headers && holds(&self.layout[1]) || rows.iter().all(|cells| cells.len() < 2) {
            return self.children(table);
        }
        named(table, &["caption"]).for_each(|caption| self.element(caption));
        let span = |cell: &ElementRef<'_>, name| cell.attr(name).and_then(|it| it.parse().ok()).unwrap_or(1_usize);
        let width = |cell: &ElementRef<'_>| span(cell, "colspan").clamp(1, MAX_SPAN);
        let columns = rows.iter().map(|cells| cells.iter().map(width).sum()).max().unwrap_or(1);
        // For each column, the first row that no cell from above reaches into.
        let mut free_from = vec![0; columns];
        for (row, cells) in rows.iter().enumerate() {
            if self.out.text.len() > MAX_TEXT_BYTES {
                return;
            }
            self.out.gap(Gap::Line);
            cells[0].parent().and_then(ElementRef::wrap).into_iter().for_each(|it| self.note_anchor(it));
            self.out.put("|");
            let mut column = 0;
            for cell in cells {
                let taken = free_from.iter().skip(column).take_while(|free| **free > row).count();
                self.out.text += &" |".repeat(taken);
                column += taken;
                self.cell(*cell, width(cell));
                let below = row + span(cell, "rowspan").min(rows.len());
                free_from.iter_mut().skip(column).take(width(cell)).for_each(|free| *free = below);
                column += width(cell);
            }
            if row == 0 {
                self.out.text += &" |".repeat(columns.saturating_sub(column));
                self.out.gap(Gap::Line);
                self.out.put(&("|---".repeat(columns) + "|"));
            }
        }
    }

    fn cell(&mut self, cell: ElementRef<'_>, width: usize) {
        self.note_anchor(cell);
        (self.out.is_flat, self.out.is_cell) = (true, true);
        self.out.gap(Gap::Space);
        self.children(cell);
        self.out.gap(Gap::Space);
        self.out.put("|");
        self.out.text += &" |".repeat(width - 1);
        (self.out.is_flat, self.out.is_cell) = (false, false);
    }
}

fn named<'a>(parent: ElementRef<'a>, names: &'a [&str]) -> impl Iterator<Item = ElementRef<'a>> {
    parent.child_elements().filter(|child| names.contains(&child.value().name()))
}

fn is_permalink(link: ElementRef<'_>) -> bool {
    let is_sign = |text: &str| text.trim().chars().all(|char| "¶§#🔗\u{200B}\u{F0C1}".contains(char));
    link.attr("href").is_some_and(|href| href.contains('#')) && link.text().all(is_sign)
}

fn is_block(name: &str) -> bool {
    matches!(name.as_bytes(), [b'h', b'1'..=b'6' | b'r'] | [b't', b'd' | b'h' | b'r'] | [b'd', b'd' | b'l' | b't'])
        || matches!(name, "p" | "div" | "li" | "ul" | "ol" | "menu" | "table" | "caption" | "blockquote" | "center")
        || matches!(name, "article" | "section" | "main" | "aside" | "nav" | "header" | "footer" | "address" | "form")
        || matches!(name, "figure" | "figcaption" | "details" | "summary" | "fieldset" | "legend" | "hgroup")
}

/// Highlighters often make each line an element.
fn preformatted(element: ElementRef<'_>) -> String {
    let mut text = String::new();
    for node in element.descendants().skip(1) {
        let is_line = |node: &Node| node.as_element().is_some_and(|tag| is_block(tag.name()));
        let starts_line = is_line(node.value()) || node.prev_sibling().is_some_and(|it| is_line(it.value()));
        let has_break = text.ends_with('\n') || node.value().as_text().is_some_and(|piece| piece.starts_with('\n'));
        text.extend((starts_line && !has_break).then_some('\n'));
        match node.value() {
            Node::Text(piece) => text.extend(piece.chars().filter(|c| !c.is_control() || matches!(c, '\n' | '\t'))),
            Node::Element(tag) if tag.name() == "br" => text.push('\n'),
            _ => {}
        }
    }
    text
}

fn language<'a>(pre: ElementRef<'a>) -> Option<&'a str> {
    let around = pre.ancestors().take(2).filter_map(ElementRef::wrap);
    let mut classes = pre.child_elements().take(1).chain([pre]).chain(around).flat_map(|it| it.value().classes());
    let prefixes = ["language-", "lang-", "highlight-source-", "highlight-"];
    let name = classes.find_map(|class| prefixes.iter().find_map(|prefix| class.strip_prefix(prefix)))?;
    (name.len() <= 20 && !matches!(name, "default" | "none") && !name.contains('`')).then_some(name)
}
