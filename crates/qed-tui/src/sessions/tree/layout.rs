//! Puts a tree's entries in rows.
//!
//! Where branches part, the active one, or else the latest, goes straight on, and the others are set in before it. So
//! the margin grows with branches of branches, and not with the length of the session.

use std::collections::HashSet;

use qed_session::{Node, NodeKind};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Row {
    pub node: usize,
    pub depth: usize,
    pub starts_branch: bool,
    /// How many rows its fold holds, shut or not.
    pub holds: usize,
}

/// An entry that is not shown leaves its place to those that follow it.
pub fn rows(nodes: &[Node], is_shown: impl Fn(usize) -> bool, folded: &HashSet<usize>) -> Vec<Row> {
    let root = nodes.len();
    let (mut anchors, mut children) = (Vec::with_capacity(root), vec![Vec::new(); root + 1]);
    for (at, node) in nodes.iter().enumerate() {
        let (parent, is_shown) = (node.parent.map_or(root, |parent| anchors[parent]), is_shown(at));
        children[parent].extend(is_shown.then_some(at));
        anchors.push(if is_shown { at } else { parent });
    }

    let (mut rows, mut stack) = (Vec::new(), vec![Row { node: root, depth: 0, starts_branch: false, holds: 0 }]);
    while let Some(row) = stack.pop() {
        let next = &children[row.node];
        let straight = next.iter().find(|child| nodes[**child].active).or(next.last());
        let aside = next.iter().rev().filter(|child| Some(*child) != straight);
        stack.extend(straight.map(|&node| Row { node, starts_branch: false, ..row }));
        stack.extend(aside.map(|&node| Row { node, depth: row.depth + 1, starts_branch: true, ..row }));
        rows.extend((row.node != root).then_some(row));
    }
    measure_folds(&mut rows, nodes);

    let mut hidden = 0;
    rows.retain(|row| {
        let is_in_sight = hidden == 0;
        hidden = if is_in_sight { row.holds * usize::from(folded.contains(&row.node)) } else { hidden - 1 };
        is_in_sight
    });
    rows
}

/// The start of a branch holds the branch, and any other prompt holds the work on it.
fn measure_folds(rows: &mut [Row], nodes: &[Node]) {
    let mut open: Vec<usize> = Vec::new();
    for at in 0..=rows.len() {
        let next = rows.get(at).copied();
        let is_prompt = |row: &Row| nodes[row.node].kind == NodeKind::Prompt;
        let ends = |fold: &Row| {
            next.is_none_or(|next| match fold.starts_branch {
                true => next.depth < fold.depth + usize::from(next.starts_branch),
                false => next.depth != fold.depth || next.starts_branch || is_prompt(&next),
            })
        };
        while let Some(fold) = open.pop_if(|fold| ends(&rows[*fold])) {
            rows[fold].holds = at - fold - 1;
        }
        open.extend(next.filter(|row| row.starts_branch || is_prompt(row)).map(|_| at));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_entry_shows_once_after_its_ancestors_and_a_fold_holds_only_descendants() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..200 {
            let node = |at: usize| Node {
                id: String::new(),
                parent: at.checked_sub(random.usize(1..4)),
                kind: if random.bool() { NodeKind::Prompt } else { NodeKind::Reply },
                gist: String::new(),
                active: false,
                label: None,
            };
            let nodes: Vec<_> = (0..30).map(node).collect();
            let shown: Vec<_> = nodes.iter().map(|_| random.u8(..4) > 0).collect();
            let descends =
                |node, from| std::iter::successors(Some(node), |at: &usize| nodes[*at].parent).any(|at| at == from);
            let open = rows(&nodes, |at| shown[at], &HashSet::new());
            assert_eq!(open.len(), shown.iter().filter(|is_shown| **is_shown).count());
            for (at, row) in open.iter().enumerate() {
                assert!(open[..at].iter().all(|earlier| !descends(earlier.node, row.node)));
                assert!(open[at + 1..][..row.holds].iter().all(|held| descends(held.node, row.node)));
                let shut = rows(&nodes, |at| shown[at], &HashSet::from([row.node]));
                assert_eq!(shut, [&open[..=at], &open[at + 1 + row.holds..]].concat());
            }
        }
    }
}
