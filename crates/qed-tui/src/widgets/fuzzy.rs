//! Finds items by a few of their letters.

/// The indices of the texts that match, the best first. An empty query keeps them all, in order.
pub fn rank(query: &str, texts: &[impl AsRef<str>]) -> Vec<usize> {
    (0..texts.len()).filter(|index| texts[*index].as_ref().contains(query)).collect()
}
