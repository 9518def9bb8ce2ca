//! The budget, on the real images of the corpus.

use super::*;

fn real_starts() -> Vec<(Report, Container)> {
    let login = Container {
        command: ["bash", "-lc", "python -c 'import vllm, torch'"]
            .map(str::to_owned)
            .into(),
        ..Container::default()
    };
    let dir = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/corpus/reports");
    let mut starts = Vec::new();
    for entry in std::fs::read_dir(dir).unwrap() {
        let report = Report::from_json(&std::fs::read(entry.unwrap().path()).unwrap()).unwrap();
        starts.push((report.clone(), Container::default()));
        starts.push((report, login.clone()));
    }
    assert!(!starts.is_empty());
    starts
}

#[test]
fn real_images_need_a_fiftieth_of_the_budget_and_get_every_probe() {
    for (report, container) in real_starts() {
        let budget = Budget::with_share_left(50);
        let judge = Judge::within(&budget, &report, &container, Weigher::standard());
        assert!(judge.unwrap().may_try_all_drivers());
    }
}

#[test]
fn the_stages_end_cleanly_wherever_the_budget_runs_out() {
    const STOPS: usize = 40;
    for (report, container) in real_starts() {
        let whole = Budget::default();
        Judge::within(&whole, &report, &container, Weigher::standard()).unwrap();
        for stop in 0..STOPS {
            let budget = Budget::with_steps_left(whole.steps_spent() * stop / STOPS);
            let judge = Judge::within(&budget, &report, &container, Weigher::standard());
            assert!(judge.is_none());
        }
    }
}
