//! One HTML file in which to explore the graph, with no network.
//!
//! The layout is made here, so the page only draws: each community is a disc with its hubs in the middle, and lies
//! as near as it can to those that it has most edges with.

use std::f64::consts::TAU;

use common::text::{clip, one_line, prefix_bytes};
use common::{Error, Result};
use rayon::prelude::*;
use serde::Serialize;

use super::{Graph, Kind, Node};
use crate::publish::visible_text;

const SUMMARY_BYTES: usize = 300;
/// Smaller communities than these share a disc with the pages that are in none.
const MAX_DISCS: usize = 200;
/// A node has about the room of a circle with this radius.
const SPACING: f64 = 10.0;
const GAP: f64 = 2.5 * SPACING;
const GOLDEN_ANGLE: f64 = 2.399_963_229_728_653;

#[derive(Serialize)]
struct Data<'g> {
    nodes: Vec<Shown<'g>>,
    /// The places in `nodes` of each edge's two ends.
    edges: Vec<usize>,
    groups: Vec<Disc<'g>>,
}

#[derive(Serialize)]
struct Shown<'g> {
    x: i32,
    y: i32,
    group: usize,
    kind: Kind,
    title: &'g str,
    path: &'g str,
    summary: String,
}

#[derive(Serialize, Default)]
struct Disc<'g> {
    x: f64,
    y: f64,
    radius: f64,
    /// `None` for the one of all the rest.
    label: Option<&'g str>,
    pages: usize,
}

pub fn page(graph: &Graph) -> Result<String> {
    let is_shown = |node: &Node| graph.kind(*node) != Kind::Alias;
    let mut groups: Vec<Vec<_>> = graph
        .communities()
        .iter()
        .take(MAX_DISCS)
        .map(|members| members.iter().copied().filter(is_shown).collect())
        .collect();
    let (named, membership) = (groups.len(), graph.membership());
    let group_of = |node: Node| membership[node as usize].unwrap_or(named).min(named);
    groups.extend(
        Some(graph.by_degree(graph.nodes().filter(is_shown).filter(|node| group_of(*node) == named)))
            .filter(|rest| !rest.is_empty()),
    );

    let mut ties = vec![vec![0.0; named + 1]; named + 1];
    for edge in &graph.edges {
        ties[group_of(edge.from)][group_of(edge.to)] += 1.0;
        ties[group_of(edge.to)][group_of(edge.from)] += 1.0;
    }
    let mut discs = Vec::new();
    for (group, members) in groups.iter().enumerate() {
        let radius = SPACING * ((members.len() as f64).sqrt() + 1.0);
        let (x, y) = free_spot(&discs, &ties[group], radius);
        let label = (group < named).then(|| graph.label(members[0]));
        discs.push(Disc { x, y, radius, label, pages: graph.pages_among(members).count() });
    }

    let ranked: Vec<_> = groups.iter().flat_map(|members| members.iter().copied().enumerate()).collect();
    let shown = |&(rank, node): &(usize, Node)| {
        let (disc, distance) = (&discs[group_of(node)], SPACING * ((rank + rank.min(1)) as f64).sqrt());
        let (sin, cos) = (rank as f64 * GOLDEN_ANGLE).sin_cos();
        Ok(Shown {
            x: (disc.x + distance * cos).round() as i32,
            y: (disc.y + distance * sin).round() as i32,
            group: group_of(node),
            kind: graph.kind(node),
            title: graph.label(node),
            path: graph.page(node).map_or("", |page| &page.path),
            summary: summary(graph, node)?,
        })
    };
    let mut places = vec![None; graph.nodes().len()];
    ranked.iter().enumerate().for_each(|(place, (_, node))| places[*node as usize] = Some(place));
    let edges =
        graph.edges.iter().filter_map(|edge| Some([places[edge.from as usize]?, places[edge.to as usize]?]));
    let data = Data {
        nodes: ranked.par_iter().map(shown).collect::<Result<_>>()?,
        edges: edges.flatten().collect(),
        groups: discs,
    };
    // With no `<`, nothing can end the element that holds it.
    let data = serde_json::to_string(&data).map_err(Error::internal)?.replace('<', "\\u003c");
    Ok(format!(
        include_str!("atlas.html"),
        nonce = crate::page::revision(data.as_bytes()),
        style = include_str!("atlas.css"),
        script = include_str!("atlas.js"),
        data = data,
    ))
}

fn summary(graph: &Graph, node: Node) -> Result<String> {
    let Some(page) = graph.page(node) else { return Ok(String::new()) };
    let by_model = graph.concepts[node as usize].as_ref().map_or("", |concepts| &concepts.summary);
    if let Some(own) = [&page.description, by_model].into_iter().find(|text| !text.is_empty()) {
        return Ok(own.to_owned());
    }
    let stored = page.stored()?;
    let opening = stored
        .passages
        .iter()
        .map(|passage| &stored.text[passage.content_start.max(passage.span.start)..passage.span.end]);
    let mut prose = opening.map(|text| one_line(&visible_text(prefix_bytes(text, 4 * SUMMARY_BYTES))));
    Ok(clip(&prose.find(|text| !text.is_empty()).unwrap_or_default(), SUMMARY_BYTES).into_owned())
}

/// Of the places that touch another disc and overlap none, the nearest to those that it is tied to.
fn free_spot(placed: &[Disc<'_>], ties: &[f64], radius: f64) -> (f64, f64) {
    const ANGLES: u32 = 36;
    // The origin pulls too, which keeps the whole round.
    let pull = 1.0 + 1.5 * ties[..placed.len()].iter().sum::<f64>();
    let goal = placed
        .iter()
        .zip(ties)
        .fold((0.0, 0.0), |(x, y), (disc, tie)| (x + disc.x * tie / pull, y + disc.y * tie / pull));
    let around = |disc: &Disc<'_>| {
        let (x, y, distance) = (disc.x, disc.y, disc.radius + radius + GAP);
        (0..ANGLES)
            .map(|step| (TAU * f64::from(step) / f64::from(ANGLES)).sin_cos())
            .map(move |(sin, cos)| (x + distance * cos, y + distance * sin))
    };
    // Screens are wider than they are high.
    let remoteness = |(x, y): &(f64, f64)| (x - goal.0).hypot(1.5 * (y - goal.1));
    let mut spots: Vec<_> = placed.iter().flat_map(around).collect();
    spots.sort_by(|a, b| remoteness(a).total_cmp(&remoteness(b)));
    let is_free = |(x, y): &(f64, f64)| {
        placed.iter().all(|disc| (x - disc.x).hypot(y - disc.y) >= disc.radius + radius + GAP / 2.0)
    };
    spots.into_iter().find(is_free).unwrap_or_default()
}
