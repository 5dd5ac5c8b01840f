//! Search by meaning, with real models of both families.

use qed_testkit::json;

use super::installed;
use crate::index::{paths, world};

const MODELS: [&str; 2] = ["embedders/granite-embedding-30m-english", "embedders/all-MiniLM-L6-v2"];

#[test]
#[ignore = "needs .ci/install"]
fn real_models_find_code_that_shares_no_word_with_the_query() {
    let world = world();
    world.write("a.rs", "fn backoff(attempt: u32) { thread::sleep(Duration::from_millis(100 << attempt)); }\n");
    world.write("b.py", "def login(user, password):\n    return bcrypt.checkpw(password, user.hash)\n");
    world.write("c.js", "function thumbnail(png, width, height) { return png.resize(width, height); }\n");
    for model in MODELS {
        world.settings(json!({"index": {"model": installed(model)}})).run(&["index", "embed"]).ok();
        for (query, path) in
            [("pause before retrying", "a.rs"), ("verify credentials", "b.py"), ("shrink a picture", "c.js")]
        {
            assert!(paths(&world, &["lexical", query]).is_empty());
            assert_eq!(paths(&world, &[query])[0], path, "{model}: {query}");
        }
    }
}

/// The numbers are the first of the vectors that sentence-transformers gives, in single precision.
#[test]
#[ignore = "needs .ci/install"]
fn vectors_are_those_of_the_reference_implementation() {
    let text = "fn naïve_backoff(attempt: u32) -> u64 { 100 << attempt } // 重试, it's";
    for (model, expected) in
        MODELS.into_iter().zip([[-0.04409, 0.00459, 0.04932, -0.03461], [0.02741, 0.03368, -0.08705, -0.00032]])
    {
        let cache = tempfile::tempdir().unwrap();
        let vector = qed_embed::Model::load(&installed(model), cache.path()).unwrap().embed(text);
        let length = vector.iter().map(|number| number * number).sum::<f32>().sqrt();
        for (number, expected) in vector.iter().zip(expected) {
            assert!((number / length - expected).abs() < 1e-4, "{model}: {} for {expected}", number / length);
        }
    }
}
