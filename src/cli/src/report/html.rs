//! What the web pages share. Everything that is not called `html` is escaped here.

use html_escape::encode_text as text;

use super::text::Grid;

/// A page that needs nothing else, and may load nothing.
pub(super) fn page(title: &str, heading: &str, subject: &str, html: &str) -> String {
    let (title, heading, subject, style) = (text(title), text(heading), text(subject), include_str!("page.css"));
    format!(
        r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
{style}</style>
</head>
<body>
<h1>{heading}</h1>
<p class="subject">{subject}</p>
{html}</body>
</html>
"#
    )
}

pub(super) fn section(title: &str, html: &str) -> String {
    format!("<section><h2>{}</h2>\n{html}</section>\n", text(title))
}

/// Nothing if there are no items.
pub(super) fn list(title: &str, items: impl Iterator<Item = String>) -> String {
    let items: String = items.map(|item| format!("<li>{}</li>\n", text(&item))).collect();
    if items.is_empty() { items } else { section(title, &format!("<ul>\n{items}</ul>")) }
}

pub(super) fn grid(Grid { header, figures, rows }: &Grid) -> String {
    let class = |column: usize| if figures.contains(&column) { "" } else { r#" class="words""# };
    let heading = |(column, name): (usize, &&str)| format!(r#"<th scope="col"{}>{}</th>"#, class(column), text(name));
    let row = |cells: &Vec<String>| {
        let cells = cells.iter().enumerate().map(|(column, cell)| format!("<td{}>{}</td>", class(column), text(cell)));
        format!("<tr>{}</tr>\n", cells.collect::<String>())
    };
    let (header, body): (String, String) =
        (header.iter().enumerate().map(heading).collect(), rows.iter().map(row).collect());
    format!("<table class=\"grid\"><thead><tr>{header}</tr></thead>\n<tbody>\n{body}</tbody></table>")
}
