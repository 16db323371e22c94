//! The connected parts of a graph.

use std::cmp::Reverse;
use std::collections::VecDeque;

/// The sets of `nodes` that `edges` connect, each in the order in which a search from its lowest node meets them.
pub fn breadth_first(nodes: usize, edges: impl Iterator<Item = [usize; 2]>) -> Vec<Vec<usize>> {
    let (mut neighbours, mut is_seen) = (vec![Vec::new(); nodes], vec![false; nodes]);
    for [a, b] in edges {
        neighbours[a].push(b);
        neighbours[b].push(a);
    }
    let reached_from = |first: usize| {
        let (mut reached, mut waiting) = (Vec::new(), VecDeque::from([first]));
        while let Some(node) = waiting.pop_front() {
            if !std::mem::replace(&mut is_seen[node], true) {
                reached.push(node);
                waiting.extend(&neighbours[node]);
            }
        }
        reached
    };
    (0..nodes).map(reached_from).filter(|reached| !reached.is_empty()).collect()
}

/// The sets of `nodes` that `edges` connect, each in rising order, the largest first. A node without edges is a set too.
pub fn components(nodes: usize, edges: impl Iterator<Item = [usize; 2]>) -> Vec<Vec<usize>> {
    let mut components = breadth_first(nodes, edges);
    components.iter_mut().for_each(|members| members.sort_unstable());
    components.sort_by_key(|members| Reverse(members.len()));
    components
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_search_meets_near_nodes_first_and_components_are_sorted() {
        let edges = [[4, 2], [1, 4], [1, 3]].into_iter();
        assert_eq!(breadth_first(6, edges.clone()), [vec![0], vec![1, 4, 3, 2], vec![5]]);
        assert_eq!(components(6, edges), [vec![1, 2, 3, 4], vec![0], vec![5]]);
    }
}
