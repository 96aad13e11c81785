//! Graph traversals. They do not recurse, because the user's schema determines their depth.

use std::collections::HashSet;
use std::hash::Hash;

/// Returns `roots` and every node reachable from them, in breadth-first order.
pub fn find_reachable<Node: Copy + Eq + Hash>(
    roots: impl IntoIterator<Item = Node>,
    mut get_successors: impl FnMut(Node) -> Vec<Node>,
) -> Vec<Node> {
    let mut visited = HashSet::new();
    let mut nodes: Vec<Node> = roots
        .into_iter()
        .filter(|node| visited.insert(*node))
        .collect();
    let mut index = 0;
    while let Some(&node) = nodes.get(index) {
        nodes.extend(
            get_successors(node)
                .into_iter()
                .filter(|node| visited.insert(*node)),
        );
        index += 1;
    }
    nodes
}

pub struct TopologicalOrder<Node> {
    /// Each node precedes its successors, unless they form a cycle.
    pub nodes: Vec<Node>,
    /// At least one node of each cycle.
    pub cyclic_nodes: Vec<Node>,
}

/// Sorts `roots` and every node reachable from them. Unrelated roots keep their order.
pub fn sort_topologically<Node: Copy + Eq + Hash>(
    roots: impl IntoIterator<Item = Node>,
    mut get_successors: impl FnMut(Node) -> Vec<Node>,
) -> TopologicalOrder<Node> {
    let mut order = TopologicalOrder {
        nodes: Vec::new(),
        cyclic_nodes: Vec::new(),
    };
    let mut started = HashSet::new();
    let mut finished = HashSet::new();
    let mut stack: Vec<(Node, bool)> = roots.into_iter().map(|node| (node, false)).collect();
    while let Some((node, is_expanded)) = stack.pop() {
        if is_expanded {
            finished.insert(node);
            order.nodes.push(node);
        } else if started.insert(node) {
            stack.push((node, true));
            stack.extend(get_successors(node).into_iter().map(|node| (node, false)));
        } else if !finished.contains(&node) {
            order.cyclic_nodes.push(node);
        }
    }
    order.nodes.reverse();
    order
}
