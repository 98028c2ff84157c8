//! A plan as one web page that needs nothing else.

use std::collections::BTreeMap;

use html_escape::encode_text as text;
use mullion_model::{Market, Plan, Price, Unplaced};

use super::breakdown::{Breakdown, Comparison};
use super::html::{grid, list, page, section};
use super::text::{EXAMPLES, count, keeps_a_node, price_note, some};
use super::{Fleet, launches};

pub fn plan_page(plan: &Plan, fleet: Option<&Fleet>, market: &Market) -> String {
    let mut html = format!("<div class=\"headlines\">{}</div>\n", headlines(plan, fleet));
    if let Some(breakdown) = fleet.and_then(|fleet| fleet.breakdown.as_ref()) {
        html += &section("Now and packed afresh, in US dollars a month", &bars(breakdown));
        html += &list("Where the difference comes from", breakdown.causes().into_iter());
        html.extend(breakdown.grids().iter().map(|(title, table)| section(title, &grid(table))));
    }
    let left_out = fleet.and_then(|fleet| fleet.fresh.as_ref()).map_or(&[][..], |fresh| &fresh.unplaced_pods);
    html += &list("Pods that the fresh nodes leave out", reasons(left_out));
    if !plan.nodes.is_empty() {
        html +=
            &section("The nodes to launch, without their disks", &grid(&launches::grid(&plan.nodes, &market.region)));
    }
    html += &list("Prepaid", launches::prepaid(&plan.nodes).into_iter());
    html += &list("Moves", plan.disruptions.iter().map(|it| format!("{}. {}", super::plan::describe(it), it.message)));
    html += &list("Unplaced", reasons(&plan.unplaced));
    for (title, is_about_a_node) in [("Nodes that stay", true), ("Warnings", false)] {
        let warnings = plan.warnings.iter().filter(|warning| keeps_a_node(warning) == is_about_a_node);
        html += &list(title, grouped(warnings.map(|it| (&*it.object, &*it.message))));
    }
    let basis = "The fresh nodes are what the running pods would get if they were all launched today. A cluster comes \
        near that step by step, as its budgets allow.";
    let basis = fleet.and_then(|fleet| fleet.fresh.as_ref()).map(|_| basis.to_owned());
    html += &list("Assumptions", basis.into_iter().chain([price_note(market)]));
    let subject = format!("Planned by Mullion for {}", market.region);
    page(&format!("Mullion plan: {}", market.region), "What this cluster costs, and could cost", &subject, &html)
}

fn headlines(plan: &Plan, fleet: Option<&Fleet>) -> String {
    let card = |title: &str, price: Price, detail: String| {
        format!(
            "<div><h2>{title}</h2><p><b>${:.2}</b> <small>a month</small></p><p>{detail}</p></div>\n",
            price.monthly()
        )
    };
    let mut cards = String::new();
    if let Some(fleet) = fleet {
        let has_pools = fleet.in_pools.nodes > 0;
        let (title, present) =
            if has_pools { ("The Provisioners' nodes", &fleet.in_pools) } else { ("Present fleet", &fleet.all) };
        cards += &card(title, present.hourly_price, count(present.nodes, "node"));
        if let Some(fresh) = &fleet.fresh {
            let detail = Vec::from_iter([count(fresh.nodes, "node")].into_iter().chain(fleet.comparison()));
            cards += &card("Packed afresh", fresh.hourly_price, detail.join(", "));
        }
        if present.hourly_prepaid > Price::ZERO {
            cards += &card("Prepaid besides", present.hourly_prepaid, "at list prices".into());
        }
    }
    if !plan.nodes.is_empty() || fleet.is_none() {
        let price = plan.nodes.iter().map(|node| node.hourly_price + node.hourly_disk_price).sum();
        cards += &card("To launch", price, format!("{}, with disks", count(plan.nodes.len(), "node")));
    }
    if !plan.disruptions.is_empty() {
        let saving: Price = plan.disruptions.iter().map(|it| it.hourly_saving).sum();
        let title = if saving < Price::ZERO { "The next moves add" } else { "The next moves save" };
        cards += &card(title, Price::from_micros(saving.micros().abs()), count(plan.disruptions.len(), "move"));
    }
    cards
}

fn bars(breakdown: &Breakdown) -> String {
    let prices = breakdown.by_pool.iter().flat_map(|it| [it.hourly_price, it.fresh_hourly_price]);
    let highest = prices.max().unwrap_or_default().micros().max(1);
    let bar = |class: &str, price: Price| {
        let width = 80.0 * price.micros() as f64 / highest as f64;
        format!(r#"<div class="bar{class}"><i style="width: {width:.1}%"></i>{:.2}</div>"#, price.monthly())
    };
    let row = |Comparison { provisioner, os, hourly_price, fresh_hourly_price, .. }: &Comparison| {
        let (now, fresh) = (bar("", *hourly_price), bar(" line0", *fresh_hourly_price));
        format!("<div>{} <small>{os}</small></div><div>{now}{fresh}</div>\n", text(provisioner))
    };
    let keys = r#"<span class="key demand">Now</span><span class="key line0">Packed afresh</span>"#;
    format!("<div class=\"bars\">{}</div><p>{keys}</p>", breakdown.by_pool.iter().map(row).collect::<String>())
}

fn reasons(unplaced: &[Unplaced]) -> impl Iterator<Item = String> {
    grouped(unplaced.iter().map(|it| (&*it.pod, &*it.message)))
}

/// Objects with the same message share one item.
fn grouped<'a>(messages: impl Iterator<Item = (&'a str, &'a str)>) -> impl Iterator<Item = String> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    messages.for_each(|(object, message)| groups.entry(message).or_default().push(object));
    groups.into_iter().map(|(message, objects)| format!("{}: {message}", some(objects, EXAMPLES)))
}
