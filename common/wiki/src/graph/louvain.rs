//! Louvain communities (Blondel and others, 2008). Nodes are visited in order, so the result is always the same.

use super::Node;

/// Passes over one level. Those after it move next to nothing.
const MAX_PASSES: usize = 20;
const LEAST_GAIN: f64 = 1e-9;

/// For each node, its neighbours with their weights. A tie with itself counts from both ends.
type Level = Vec<Vec<(u32, f64)>>;

/// Each community's nodes, in order.
pub fn communities(nodes: usize, ties: impl Iterator<Item = (Node, Node, f64)>) -> Vec<Vec<Node>> {
    let mut level: Level = vec![Vec::new(); nodes];
    for (from, to, weight) in ties {
        level[from as usize].push((to, weight));
        level[to as usize].push((from, weight));
    }
    let mut members: Vec<_> = (0..nodes as Node).map(|node| vec![node]).collect();
    loop {
        let (groups, count) = renumbered(settled(&level));
        if count == level.len() {
            members.iter_mut().for_each(|nodes| nodes.sort_unstable());
            return members;
        }
        let mut merged = vec![Vec::new(); count];
        members.into_iter().zip(&groups).for_each(|(nodes, group)| merged[*group as usize].extend(nodes));
        (members, level) = (merged, contracted(&level, &groups, count));
    }
}

/// Moves each node to the neighbouring group that raises modularity most, until none moves.
fn settled(level: &Level) -> Vec<u32> {
    let strengths: Vec<f64> = level.iter().map(|ties| ties.iter().map(|(_, weight)| weight).sum()).collect();
    let (whole, mut totals) = (strengths.iter().sum::<f64>().max(LEAST_GAIN), strengths.clone());
    let (mut groups, mut pulls, mut near) =
        (Vec::from_iter(0..level.len() as u32), vec![0.0; level.len()], Vec::new());
    for _ in 0..MAX_PASSES {
        let mut has_moved = false;
        for (node, ties) in level.iter().enumerate() {
            for (other, weight) in ties.iter().filter(|(other, _)| *other as usize != node) {
                let group = groups[*other as usize] as usize;
                near.extend((pulls[group] == 0.0).then_some(group));
                pulls[group] += weight;
            }
            let own = groups[node] as usize;
            totals[own] -= strengths[node];
            let gain = |group: usize| pulls[group] - totals[group] * strengths[node] / whole;
            let best = near
                .iter()
                .fold(own, |best, group| if gain(*group) > gain(best) + LEAST_GAIN { *group } else { best });
            totals[best] += strengths[node];
            (groups[node], has_moved) = (best as u32, has_moved || best != own);
            near.drain(..).for_each(|group| pulls[group] = 0.0);
        }
        if !has_moved {
            break;
        }
    }
    groups
}

fn renumbered(mut groups: Vec<u32>) -> (Vec<u32>, usize) {
    let mut numbers = foldhash::HashMap::default();
    for group in &mut groups {
        let next = numbers.len() as u32;
        *group = *numbers.entry(*group).or_insert(next);
    }
    (groups, numbers.len())
}

fn contracted(level: &Level, groups: &[u32], count: usize) -> Level {
    let mut next: Level = vec![Vec::new(); count];
    for (ties, group) in level.iter().zip(groups) {
        next[*group as usize].extend(ties.iter().map(|(other, weight)| (groups[*other as usize], *weight)));
    }
    for ties in &mut next {
        ties.sort_by_key(|(other, _)| *other);
        *ties = ties
            .chunk_by(|a, b| a.0 == b.0)
            .map(|same| (same[0].0, same.iter().map(|(_, weight)| weight).sum()))
            .collect();
    }
    next
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ring_of_cliques_falls_into_its_cliques() {
        let clique = |first: Node| (first..first + 6).flat_map(move |a| (first..a).map(move |b| (a, b, 1.0)));
        let ties =
            (0..8).flat_map(|number| clique(6 * number).chain([(6 * number, (6 * number + 7) % 48, 1.0)]));
        let due: Vec<_> =
            (0..8).map(|number| Vec::from_iter(6 * number..6 * number + 6)).chain([vec![48]]).collect();
        assert_eq!(communities(49, ties), due);
        assert!(communities(0, std::iter::empty()).is_empty());
    }
}
