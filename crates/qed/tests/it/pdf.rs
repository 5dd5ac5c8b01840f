//! PDFs, through `read` and as attachments.

use std::fs::File;

use qed_testkit::{Reply, World, json};

use crate::files::{assert_fails, assert_says, told, told_by, with_all_tools};
use crate::world;

/// The parser panics at a font that the page does not declare.
const UNDECODABLE: &str = "BT /Missing 12 Tf (lost) Tj ET";
/// Draws a form that draws itself, which overflows the parser's stack.
const ENDLESS: &str = "/Loop Do";

/// The content of a page that shows these lines.
pub fn lines(lines: &[&str]) -> String {
    let shown: String = lines.iter().map(|line| format!("({line}) Tj 0 -14 Td ")).collect();
    format!("BT /F 12 Tf 72 720 Td {shown}ET\n")
}

pub fn pdf(pages: &[String]) -> String {
    pdf_with_trailer(pages, "")
}

fn pdf_with_trailer(pages: &[String], trailer: &str) -> String {
    let stream =
        |keys: &str, content: &str| format!("<<{keys}/Length {}>>\nstream\n{content}\nendstream", content.len());
    let kids: String = (0..pages.len()).map(|index| format!("{} 0 R ", 6 + 2 * index)).collect();
    let resources = "/Resources<</Font<</F 3 0 R>>/XObject<</Loop 4 0 R>>>>";
    let mut objects = vec![
        "<</Type/Catalog/Pages 2 0 R>>".to_owned(),
        format!("<</Type/Pages/Kids[{kids}]/Count {}/MediaBox[0 0 612 792]{resources}>>", pages.len()),
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>".to_owned(),
        stream("/Subtype/Form", ENDLESS),
        format!("<</Filter/Standard/V 1/R 2/P -4/O<{0}>/U<{0}>>>", "ab".repeat(32)),
    ];
    for content in pages {
        objects.push(format!("<</Type/Page/Parent 2 0 R/Contents {} 0 R>>", objects.len() + 2));
        objects.push(stream("", content));
    }
    let size = objects.len() + 1;
    let (mut file, mut table) = ("%PDF-1.4\n".to_owned(), format!("xref\n0 {size}\n0000000000 65535 f \n"));
    for (number, object) in (1..).zip(objects) {
        table += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    format!("{file}{table}trailer\n<</Size {size}/Root 1 0 R{trailer}>>\nstartxref\n{}\n%%EOF\n", file.len())
}

fn read(path: &str) -> Reply {
    Reply::tool("read", json!({"path": path}))
}

fn with_report() -> World {
    let world = world();
    world.write("report.pdf", pdf(&[lines(&["Caf\\351 sales", "rose"]), String::new(), lines(&["The end"])]));
    world
}

const REPORT: &str =
    "[Page 1 of 3]\nCafé sales\nrose\n[Page 2 of 3]\n[No text on this page.]\n[Page 3 of 3]\nThe end\n";

#[test]
fn a_pdf_is_read_as_text_with_page_marks_and_paged_by_line() {
    let world = with_report();
    let part = Reply::tool("read", json!({"path": "report.pdf", "offset": 2, "limit": 2}));
    let [whole, part] = told(&world, [read("report.pdf"), part]);
    assert_eq!(whole.unwrap(), REPORT);
    assert_eq!(part.unwrap(), "Café sales\nrose\n\n[Lines 2-3 of 7. Continue with offset=4.]");
}

#[test]
fn a_pdf_can_be_attached() {
    let world = with_report();
    world.play([Reply::text("Read.")], &["@report.pdf"]).ok();
    assert!(world.server.last_request().user_text().contains(REPORT));
}

#[test]
fn a_pdf_is_known_by_its_content() {
    let world = world();
    let (file, source) = (pdf(&[lines(&["Hello"])]), "const MAGIC = '%PDF-';\n");
    world.write("download", &file).write("LATE.PDF", format!("\r\n{file}")).write("magic.js", source);
    world.write("error.pdf", "404 Not Found\n");
    let results = told(&world, ["download", "LATE.PDF", "magic.js", "error.pdf"].map(read)).map(Result::unwrap);
    assert_eq!(results, ["[Page 1 of 1]\nHello\n", "[Page 1 of 1]\nHello\n", source, "404 Not Found\n"]);
}

#[test]
fn a_pdf_that_has_changed_is_read_anew() {
    let world = world();
    world.write("a.pdf", pdf(&[lines(&["old"])])).write("b.pdf", pdf(&[lines(&["new"])]));
    let same_size_and_date = Reply::tool("bash", json!({"command": "touch -r a.pdf b.pdf && cp -p b.pdf a.pdf"}));
    let launch = with_all_tools(&world).arg("--command-safety=none");
    let [before, _, after] = told_by(&world, launch, [read("a.pdf"), same_size_and_date, read("a.pdf")]);
    assert_says(&before, "old");
    assert_says(&after, "new");
}

#[test]
fn a_page_that_crashes_the_parser_costs_only_the_rest_of_that_page() {
    let world = world();
    let pages = [lines(&["one", "two"]) + UNDECODABLE, ENDLESS.to_owned(), lines(&["three"])];
    world.write("a.pdf", pdf(&pages));
    let [result] = told(&world, [read("a.pdf")]);
    let lost = "[The rest of this page cannot be decoded.]\n";
    assert_says(&result, "[Page 1 of 3]\none\n");
    assert_says(&result, &format!("{lost}[Page 2 of 3]\n{lost}[Page 3 of 3]\nthree\n"));
}

#[test]
fn a_pdf_that_yields_no_text_says_why() {
    let world = world();
    let page = [lines(&["Hello"])];
    let cases = [
        (pdf_with_trailer(&page, "/Encrypt 5 0 R/ID[<01><01>]"), "needs a password"),
        (pdf(&["0 0 9 9 re f".to_owned()]), "may be a scan"),
        (pdf(&page)[..300].to_owned(), "is damaged"),
        (pdf(&[UNDECODABLE.to_owned()]), "not supported"),
        (pdf(&vec![String::new(); 1001]), "1001 pages, and the limit is 1000"),
        (pdf(&page), "larger than 20 MiB"),
    ];
    let names = ["locked.pdf", "scan.pdf", "cut.pdf", "odd.pdf", "long.pdf", "large.pdf"];
    for (name, (content, _)) in names.iter().zip(&cases) {
        world.write(name, content);
    }
    File::options().write(true).open(world.path("large.pdf")).unwrap().set_len((20 << 20) + 1).unwrap();
    for (result, (_, reason)) in told(&world, names.map(read)).iter().zip(cases) {
        assert_fails(result, reason);
    }
}

#[test]
fn no_cut_of_a_pdf_or_a_text_shows_part_of_a_secret() {
    const SECRET: &str = "k7Qz9xW2mZp4vTn8Lr5b";
    let mut world = world();
    world.set_env("SERVICE_TOKEN", SECRET);
    world.write("a.pdf", pdf(&[lines(&[&format!("key {SECRET} and some more words")])]));
    world.write("a.txt", format!("{}{SECRET}\n", " ".repeat(50 * 1024 - 10)));
    let from = |path, line, column| Reply::tool("read", json!({"path": path, "offset": line, "column": column}));
    for result in told(&world, [from("a.pdf", 2, 15), read("a.txt"), from("a.txt", 1, 50 * 1024 + 1)]) {
        let text = result.unwrap();
        assert!(!text.contains(&SECRET[..8]) && !text.contains(&SECRET[12..]), "{}", text.trim());
    }
}
