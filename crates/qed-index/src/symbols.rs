//! The definitions in a file, from its syntax tree.

use std::ops::ControlFlow;

use foldhash::HashMap;
use tree_sitter::{Language, Node, ParseOptions, ParseState, Parser};

use crate::kinds::{self, is_among};

/// A larger file is searched by its words only.
const MAX_PARSED_BYTES: usize = 1 << 20;
const MAX_NAME_BYTES: usize = 200;

/// Kinds of node that define something, each as `node:kind`. A `scope` only lends its name to what it holds.
const RUST: &str = "function_item:function function_signature_item:function struct_item:struct enum_item:enum \
    union_item:struct trait_item:trait type_item:type const_item:constant static_item:constant mod_item:module \
    macro_definition:macro enum_variant:variant impl_item:scope";
const PYTHON: &str =
    "function_definition:function class_definition:class assignment:variable type_alias_statement:type";
const SCRIPT: &str = "function_declaration:function generator_function_declaration:function function_signature:function \
    class_declaration:class abstract_class_declaration:class method_definition:method method_signature:method \
    abstract_method_signature:method interface_declaration:interface type_alias_declaration:type enum_declaration:enum \
    internal_module:module variable_declarator:variable assignment_expression:binding pair:binding \
    field_definition:binding public_field_definition:binding";
const GO: &str = "function_declaration:function method_declaration:method method_elem:method type_spec:type \
    type_alias:type const_spec:constant var_spec:variable";
const JAVA_OR_SHARP: &str = "class_declaration:class interface_declaration:interface enum_declaration:enum \
    record_declaration:class struct_declaration:struct annotation_type_declaration:interface method_declaration:method \
    constructor_declaration:method property_declaration:property delegate_declaration:type enum_constant:variant \
    enum_member_declaration:variant variable_declarator:field namespace_declaration:module";
const C_FAMILY: &str = "function_definition:function function_declarator:declaration struct_specifier:struct \
    union_specifier:struct class_specifier:class enum_specifier:enum enumerator:variant type_definition:type \
    alias_declaration:type concept_definition:type namespace_definition:module preproc_def:macro \
    preproc_function_def:macro";

#[derive(Debug)]
pub struct Symbol {
    pub name: String,
    /// The name of what it is defined in, or nothing.
    pub container: String,
    pub kind: &'static str,
    /// From 0, and inclusive.
    pub first_line: usize,
    pub last_line: usize,
}

struct Grammar {
    parser: Parser,
    /// By the id of a kind of node.
    kinds: Vec<Option<&'static str>>,
    /// Whether functions are commonly defined in functions.
    nests: bool,
}

/// Sets each grammar up at first need.
#[derive(Default)]
pub struct Grammars(HashMap<String, Option<Grammar>>);

impl Grammars {
    pub fn symbols(&mut self, path: &str, text: &str) -> Vec<Symbol> {
        let dialect = match kinds::language(path) {
            "typescript" if path.ends_with('x') => "tsx",
            // A header may be in either language, and the larger grammar reads both.
            "c" if path.ends_with('h') => "cpp",
            language => language,
        };
        let grammar = self.0.entry(dialect.to_owned()).or_insert_with(|| Grammar::new(dialect)).as_mut();
        grammar.filter(|_| text.len() <= MAX_PARSED_BYTES).and_then(|grammar| grammar.symbols(text)).unwrap_or_default()
    }
}

impl Grammar {
    fn new(dialect: &str) -> Option<Self> {
        let (language, rules) = match dialect {
            "rust" => (tree_sitter_rust::LANGUAGE, RUST),
            "python" => (tree_sitter_python::LANGUAGE, PYTHON),
            "javascript" => (tree_sitter_javascript::LANGUAGE, SCRIPT),
            "typescript" => (tree_sitter_typescript::LANGUAGE_TYPESCRIPT, SCRIPT),
            "tsx" => (tree_sitter_typescript::LANGUAGE_TSX, SCRIPT),
            "go" => (tree_sitter_go::LANGUAGE, GO),
            "java" => (tree_sitter_java::LANGUAGE, JAVA_OR_SHARP),
            "csharp" => (tree_sitter_c_sharp::LANGUAGE, JAVA_OR_SHARP),
            "c" => (tree_sitter_c::LANGUAGE, C_FAMILY),
            "cpp" => (tree_sitter_cpp::LANGUAGE, C_FAMILY),
            _ => return None,
        };
        let (language, mut parser) = (Language::new(language), Parser::new());
        parser.set_language(&language).ok()?;
        let kind_of: HashMap<_, _> = rules.split(' ').filter_map(|rule| rule.split_once(':')).collect();
        let kind = |id| kind_of.get(language.node_kind_for_id(id as u16)?).copied();
        Some(Self {
            parser,
            kinds: (0..language.node_kind_count()).map(kind).collect(),
            nests: [PYTHON, SCRIPT].contains(&rules),
        })
    }

    fn symbols(&mut self, text: &str) -> Option<Vec<Symbol>> {
        // Recovering from errors can take very long. The parser calls back every hundred steps.
        let mut patience = 0..100 + text.len() / 10;
        let mut spend = |_: &ParseState| patience.next().map_or(ControlFlow::Break(()), |_| ControlFlow::Continue(()));
        let options = ParseOptions::new().progress_callback(&mut spend);
        self.parser.reset();
        let mut read = |at: usize, _| text.as_bytes().get(at..).unwrap_or_default();
        let tree = self.parser.parse_with_options(&mut read, None, Some(options))?;

        let (mut symbols, mut cursor) = (Vec::new(), tree.walk());
        // Where each enclosing definition ends, and its name.
        let mut scopes: Vec<(usize, String)> = Vec::new();
        let mut depth = 0;
        loop {
            let (node, mut enters) = (cursor.node(), true);
            if let Some(&Some(kind)) = self.kinds.get(usize::from(node.kind_id())) {
                while scopes.pop_if(|(end, _)| *end <= node.start_byte()).is_some() {}
                let scope = scopes.last().map_or("", |(_, name)| name);
                if let Some(symbol) = define(node, kind, text, scope, scopes.is_empty() && depth <= 3) {
                    enters =
                        self.nests || !is_among(symbol.kind, "function method declaration property constant field");
                    scopes.push((node.end_byte(), symbol.name.clone()));
                    symbols.extend((kind != "scope").then_some(symbol));
                }
            }
            if enters && cursor.goto_first_child() {
                depth += 1;
                continue;
            }
            while !cursor.goto_next_sibling() {
                if !cursor.goto_parent() {
                    return Some(symbols);
                }
                depth -= 1;
            }
        }
    }
}

fn define(node: Node, mut kind: &'static str, text: &str, scope: &str, is_global: bool) -> Option<Symbol> {
    let source = |node: Node| text.get(node.byte_range()).unwrap_or_default();
    if matches!(kind, "variable" | "binding") {
        let value = field(node, &["value", "right"]);
        let is_import = value.is_some_and(|value| source(value).starts_with("require("));
        kind = match value.map(|value| value.kind()) {
            Some("arrow_function" | "function_expression" | "generator_function" | "lambda") => "function",
            Some("class") => "class",
            _ if kind == "variable" && is_global && !is_import => kind,
            _ => return None,
        };
    } else if node.kind().ends_with("_specifier") {
        // Without a body, `struct stat` only names a type.
        field(node, &["body"])?;
    }
    let mut name = field(node, &["name", "declarator", "left", "key", "property", "type"])?;
    while name.kind().ends_with("declarator") {
        name = field(name, &["declarator"]).or_else(|| name.named_child(0))?;
    }
    let written = Some(source(name)).filter(|it| it.len() <= MAX_NAME_BYTES && !name.kind().contains("pattern"))?;
    let mut steps = written.split(['.', ':']).map(bare).filter(|step| !matches!(*step, "" | "prototype")).rev();
    let name = if kind == "scope" { bare(written).rsplit(':').next()? } else { steps.next()? };
    let receiver = field(node, &["receiver"]).and_then(|receiver| field(receiver.named_child(0)?, &["type"]));
    let container = receiver.map(|receiver| bare(source(receiver))).or(steps.next()).unwrap_or(scope);
    // A directive ends with its line break.
    let last_line = node.end_position().row.saturating_sub((node.end_position().column == 0).into());
    let first_line = node.start_position().row;
    Some(Symbol {
        name: name.into(),
        container: container.into(),
        kind,
        first_line,
        last_line: last_line.max(first_line),
    })
}

fn field<'a>(node: Node<'a>, names: &[&str]) -> Option<Node<'a>> {
    names.iter().find_map(|name| node.child_by_field_name(name))
}

/// Without type arguments, quotes or the signs of a pointer.
fn bare(name: &str) -> &str {
    let end = name.find(['<', '[']).filter(|_| !name.starts_with("operator")).unwrap_or(name.len());
    name[..end].trim_start_matches(['*', '&']).trim_matches(['"', '\'', ' '])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_language_yields_its_definitions_and_nothing_local() {
        for (path, text, expected) in [
            (
                "a.rs",
                "struct S<T>(T); impl<T> a::S<T> { fn f() { const L: u8 = 0; } } enum E { V } macro_rules! m { () => {} }",
                "struct S, function S.f, enum E, variant E.V, macro m",
            ),
            (
                "a.py",
                "N = 1\nclass C:\n  @property\n  def f(self):\n    x = 1\n    def g(): pass\n",
                "variable N, class C, function C.f, function f.g",
            ),
            (
                "a.jsx",
                "const fs = require('fs'), f = () => <b/>; A.prototype.g = function () { let x = 1; }; class C { m() {} }",
                "function f, function A.g, class C, method C.m",
            ),
            (
                "a.ts",
                "export const n = <number>1; interface I { m(): void } type T = 1; enum E {} class C { f = () => 1 }",
                "variable n, interface I, method I.m, type T, enum E, class C, function C.f",
            ),
            ("a.tsx", "export function App() { return <a href='x'>y</a>; }", "function App"),
            (
                "a.go",
                "package p\nconst N = 1\nvar V int\ntype S struct{}\nfunc (s *S) M() { var x int }\nfunc F() {}\n",
                "constant N, variable V, type S, method S.M, function F",
            ),
            (
                "A.java",
                "class C { int n; C() {} void m() { int x; } interface I {} }",
                "class C, field C.n, method C.C, method C.m, interface C.I",
            ),
            (
                "a.cs",
                "namespace N { record R(int X); class C { int P { get; } void M() { var x = 1; } } }",
                "module N, class N.R, class N.C, property C.P, method C.M",
            ),
            (
                "a.c",
                "#define N 1\nstruct s { int x; };\ntypedef int t;\nint g(void);\nchar *f(struct stat *p) { return 0; }",
                "macro N, struct s, type t, declaration g, function f",
            ),
            (
                "a.cpp",
                "namespace n { class C { void m(); }; template <class T> T &D<T>::f() {} }",
                "module n, class n.C, declaration C.m, function D.f",
            ),
        ] {
            let show = |Symbol { name, container, kind, .. }| format!("{kind} {container}.{name}").replace(" .", " ");
            let found: Vec<_> = Grammars::default().symbols(path, text).into_iter().map(show).collect();
            assert_eq!(found.join(", "), expected, "{path}");
        }
    }
}
