//! The text of a page that [`render`](crate::render) made, for reading where there is no browser.

const BLOCKS: [&str; 12] = ["p", "pre", "div", "li", "tr", "br", "h1", "h2", "h3", "h4", "summary", "section"];
const ENTITIES: [(&str, &str); 5] = [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&#39;", "'"), ("&amp;", "&")];

/// Every word of its body, folded or not, with the address of each link. In such a page every `<` starts a tag.
pub fn plain(page: &str) -> String {
    let body = page.split_once("<body>").map_or(page, |(_, body)| body);
    let mut text = String::new();
    for (tag, after) in body.split('<').filter_map(|piece| piece.split_once('>')) {
        let name = tag.split(' ').next().unwrap_or(tag);
        let address = tag.split_once(" href=\"").and_then(|(_, rest)| rest.split('"').next());
        match (name, address) {
            ("img", _) => text.push_str("[an image]"),
            (_, Some(address)) => text.extend(["(", address, ") "]),
            _ if BLOCKS.contains(&name.trim_matches('/')) && !text.ends_with('\n') => text.push('\n'),
            ("span" | "dd" | "/td" | "/th", _) if !text.ends_with([' ', '\n']) => text.push(' '),
            _ => {}
        }
        text.push_str(after);
    }
    ENTITIES.iter().fold(text.trim().to_owned(), |text, (entity, letter)| text.replace(entity, letter))
}
