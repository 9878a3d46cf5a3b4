//! Random queries give DataFusion's answers. `FUSION_TEST_ROUNDS` multiplies their number, and
//! `FUSION_TEST_SEED` is the first round's seed.

use crate::{Answer, Sessions, data, queries};

const QUERIES_A_ROUND: usize = 200;

fn setting(name: &str) -> u64 {
    std::env::var(name).map_or(1, |number| number.parse().unwrap())
}

#[tokio::test(flavor = "multi_thread")]
async fn random_queries_give_datafusions_answers() {
    let (mut compared, mut native, mut failures) = (0, 0, Vec::new());
    for seed in (setting("FUSION_TEST_SEED")..).take(setting("FUSION_TEST_ROUNDS") as usize) {
        let (sessions, folder) = (Sessions::new(), tempfile::tempdir().unwrap());
        let mut random = fastrand::Rng::with_seed(seed);
        data::register(&sessions, folder.path(), &mut random).await;
        for _ in 0..QUERIES_A_ROUND {
            let sql = queries::query(&mut random);
            // A query that fails in DataFusion, or makes it panic, has no answer to compare.
            let (plain, text) = (sessions.plain.clone(), sql.clone());
            let Ok(Ok(expected)) =
                tokio::spawn(async move { Answer::of(&plain, &text).await }).await
            else {
                continue;
            };
            let difference = match Answer::of(&sessions.fused, &sql).await {
                Ok(mut given) => {
                    native += usize::from(given.is_native());
                    given.difference(expected, &sql)
                }
                Err(error) => Some(error.to_string()),
            };
            compared += 1;
            failures.extend(difference.map(|how| format!("seed {seed}: {sql}\n  {how}")));
        }
    }
    println!("{compared} queries compared, of which {native} ran wholly on Fusion");
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert!(native * 4 > compared * 3 && compared > QUERIES_A_ROUND / 2);
}
