//! Finds what a page is about, and the part of it that is worth reading.

use percent_encoding::percent_decode_str;
use scraper::{ElementRef, Html};
use url::Url;

use super::helper::parse;
use super::{About, Extract, css, cut, markdown};
use crate::one_line;

const NEVER_TEXT: &str = "head, script, style, template:not([shadowrootmode]), svg, canvas, iframe, object, embed, \
    select, datalist, textarea, audio, video, map, rp, .mw-editsection, .linenos, .lineno, \
    .rustdoc :is(a.src, summary.hideme)";
/// Dropped unless it holds most of the page, since any of these is sometimes put around everything.
const FURNITURE: &str = r#"nav, noscript, dialog, button:not([aria-expanded], th *), [hidden]:not([hidden=until-found],
    [role=tabpanel]), [aria-hidden=true]:not([role=tabpanel]), [style*="display:none" i], [style*="display: none" i],
    [role=navigation], [role=banner], [role=contentinfo], [role=search], [role=dialog], [role=menu],
    :is(header:not(:has(h1)), footer, aside, .sidebar, #sidebar, .footer, #footer, .menu, .navbar):not(main *, article *, section *,
    [role=main] *, blockquote *), .navheader, .navfooter, .breadcrumb, .breadcrumbs, .sphinxsidebar, .navbox, .skip-link,
    .sr-only, .visually-hidden, .cookie-banner, #cookie-banner, #onetrust-consent-sdk"#;
/// The first kind that a page has just one of, with a fair share of its text, is its content.
const CONTENT: [&str; 3] = ["main, [role=main]", "article", "#content, #main, #main-content"];
pub const CHALLENGE: &str =
    "#challenge-form, #challenge-running, #anubis_challenge, #px-captcha, .anomaly-modal__modal";
/// A page with more text than this is an answer, whatever else it holds.
const MAX_STUB_BYTES: usize = 2000;

pub fn read(source: &str, url: &Url) -> Extract {
    let (mut html, is_cut) = parse(source);
    let has = |selectors| html.select(&css(selectors)).next().is_some();
    let (has_scripts, has_challenge) = (has("script"), has(CHALLENGE));
    let base = attribute(&html, "base", "href").and_then(|href| url.join(href).ok()).unwrap_or_else(|| url.clone());
    let (about, forward) = (about(&html, &base), forward(&html, &base));

    remove(&mut html, NEVER_TEXT, |_| true);
    let whole = weight(html.root_element());
    remove(&mut html, FURNITURE, |element| weight(element) * 2 <= whole);
    let fragment = url.fragment().map(|fragment| percent_decode_str(fragment).decode_utf8_lossy());
    let (mut text, anchor) = markdown::convert(content(html.root_element()), &base, fragment.as_deref());
    let is_stub = text.len() <= MAX_STUB_BYTES;
    Extract {
        is_cut: cut(&mut text) | is_cut,
        is_challenge: has_challenge && is_stub,
        forward: forward.filter(|_| is_stub),
        text,
        about,
        anchor,
        has_scripts,
    }
}

fn attribute<'a>(html: &'a Html, selectors: &str, name: &str) -> Option<&'a str> {
    html.select(&css(selectors)).find_map(|element| element.attr(name))
}

fn about(html: &Html, base: &Url) -> About {
    let tidy = |text: &str| Some(one_line(text, 200)).filter(|line| !line.is_empty());
    let meta = |selectors| attribute(html, selectors, "content").and_then(tidy);
    let title = html.select(&css("title:not(svg *)")).next().map(|title| title.text().collect::<String>());
    let canonical = attribute(html, "link[rel=canonical]", "href").and_then(|href| base.join(href).ok());
    About {
        title: title.as_deref().and_then(tidy).or_else(|| meta("meta[property='og:title']")),
        author: meta("meta[name=author i], meta[name=citation_author]"),
        published: meta("meta:is([property='article:published_time'], [itemprop=datePublished], [name=date i])"),
        canonical: canonical.and_then(|url| tidy(url.as_str())),
    }
}

fn forward(html: &Html, base: &Url) -> Option<String> {
    let refresh = attribute(html, "meta[http-equiv=refresh i]:not(noscript *)", "content")?;
    let (delay, target) = refresh.split_once([';', ','])?;
    let target = target.trim();
    let target =
        target.split_at_checked(4).filter(|(key, _)| key.eq_ignore_ascii_case("url=")).map_or(target, |it| it.1);
    delay.trim().parse::<f64>().ok().filter(|seconds| *seconds <= 10.0)?;
    Some(base.join(target.trim_matches(['\'', '"'])).ok()?.into())
}

fn remove(html: &mut Html, selectors: &str, is_spare: impl Fn(ElementRef<'_>) -> bool) {
    let selector = css(selectors);
    let spare: Vec<_> = html.root_element().select(&selector).filter(|it| is_spare(*it)).map(|it| it.id()).collect();
    for id in spare {
        if let Some(mut node) = html.tree.get_mut(id) {
            node.detach();
        }
    }
}

fn weight(element: ElementRef<'_>) -> usize {
    element.text().map(|text| text.trim().len()).sum()
}

fn content(root: ElementRef<'_>) -> ElementRef<'_> {
    let whole = weight(root);
    let only = |selectors| {
        let selector = css(selectors);
        let mut found = root.select(&selector);
        let first = found.next()?;
        let is_alone = found.all(|other| other.ancestors().any(|ancestor| ancestor == *first));
        let has_title = |element: ElementRef<'_>| element.select(&css("h1")).next().is_some();
        // Only `main` is a page's own word on what matters.
        let is_enough = match weight(first) as f64 / whole as f64 {
            share if selectors == CONTENT[0] => share >= 0.1,
            share => share >= 0.7 && has_title(first) == has_title(root),
        };
        (is_alone && is_enough).then_some(first)
    };
    CONTENT.into_iter().find_map(only).unwrap_or(root)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(source: &str) -> Extract {
        super::read(source, &"https://a.test/docs/page#part".parse().unwrap())
    }

    #[test]
    fn markup_becomes_markdown() {
        for (source, wanted) in [
            ("<h2>A <b>b</b><a class=headerlink href=#a>¶</a></h2>c<br>d&nbsp;&lt;", "## A b\n\nc\nd <"),
            ("<ol start=9><li><p>a<li>b<ul><li>c</ul></ol>d", "9. a\n10. b\n    - c\n\nd"),
            ("<pre><code class=language-rs>a\n  ```\n</code></pre>", "````rs\na\n  ```\n````"),
            ("<ul><li>a<pre>b\nc</pre></ul>", "- a\n\n  ```\n  b\n  c\n  ```"),
            ("<a href=x><code>a</code> </a><a href=x>b</a> <a href=#c>c</a>", "[`a`](https://a.test/docs/x) b c"),
            ("<a href='javascript:x()'>a</a><a href=y><img src=i></a>", "a"),
            ("<blockquote>10<sup>3</sup> <del>a</del></blockquote>", "> 10^3 ~~a~~"),
            ("<dl><dt>a<dd>b<dt>c<dd>d</dl>", "a\n: b\n\nc\n: d"),
            (
                "<table><tr><th>a<th colspan=2>b<tr><td rowspan=2>c|<td><p>d<p>e<td>f<tr><td>g<td>h</table>",
                "| a | b | |\n|---|---|---|\n| c\\| | d e | f |\n| | g | h |",
            ),
            ("<table><tr><td><h1>a</h1><td>b</table>", "# a\n\nb"),
            ("<nav>Menu</nav><main>The text<p hidden>x</main><div>Adverts</div><script>y</script>", "The text"),
            ("<h1>A</h1><div id=content>Most of the text</div>", "# A\n\nMost of the text"),
            ("<pre>a<div>b</div>c</pre>", "```\na\nb\nc\n```"),
            ("<nav>All of the text is here</nav><footer>x</footer>", "All of the text is here"),
        ] {
            assert_eq!(read(source).text, wanted, "{source}");
        }
    }

    #[test]
    fn a_page_tells_of_itself() {
        let page = read("<title> A\n b </title><meta http-equiv=Refresh content='0; URL=../c'><p>d<h2 id=part>e</h2>");
        assert_eq!(page.about.title.as_deref(), Some("A b"));
        assert_eq!((page.forward.as_deref(), page.anchor), (Some("https://a.test/c"), Some(2)));
    }

    #[test]
    fn endless_nesting_is_cut_off() {
        for tag in ["<div>", "<ul><li>", "<table><tr><td>", "<b>", "<blockquote>x"] {
            let page = read(&format!("Start{}", tag.repeat(200_000)));
            assert!(page.is_cut && page.text.starts_with("Start"), "{tag}");
        }
    }

    #[test]
    fn no_soup_of_tags_loses_a_word() {
        let tags = "p div ul li ol table tr td th caption pre code a h1 dl dt dd blockquote br sup del font";
        let (mut random, tags) = (fastrand::Rng::with_seed(12), tags.split(' ').collect::<Vec<_>>());
        for _ in 0..300 {
            let mut piece = |number| {
                let (slash, tag) = (["", "", "/"][random.usize(..3)], tags[random.usize(..tags.len())]);
                format!("<{slash}{tag} href=x rowspan=2>w{number}é")
            };
            let source: String = (0..25).map(&mut piece).collect();
            let text = read(&source).text;
            assert!((0..25).all(|number| text.matches(&format!("w{number}é")).count() == 1), "{source}\n{text}");
        }
    }
}
