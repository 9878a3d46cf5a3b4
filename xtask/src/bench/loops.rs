//! The macro beside loops written by hand: how fast they run, and how long they take to build.

use std::fs::File;
use std::time::{Instant, SystemTime};

use anyhow::{Context, Result, ensure};

use crate::project::{Project, Run};

const REBUILDS: usize = 3;

pub fn run(project: &Project) -> Result<()> {
    let (hand, by_macro) = (measure(project, "by_hand")?, measure(project, "by_macro")?);
    println!("\n{:<8} {:>10} {:>10} {:>11}", "", "by hand", "macro", "macro/hand");
    for (name, seconds, answer) in &by_macro {
        let forms = || hand.iter().filter(|(own, ..)| own == name);
        ensure!(forms().all(|form| form.2 == *answer), "the answers of {name} differ");
        let best = forms().map(|form| form.1).fold(f64::INFINITY, f64::min);
        println!("{name:<8} {best:>10.4} {seconds:>10.4} {:>11.2}", seconds / best);
    }
    Ok(())
}

/// The name, seconds and answer of each of a program's queries, and of its rebuild.
fn measure(project: &Project, program: &str) -> Result<Vec<(String, f64, String)>> {
    let packages = "--package fusion-features --package fusion-loops";
    let build = format!("build --quiet --release {packages} --bin {program}");
    project.cargo(&build).run()?;
    let source = File::open(project.root.join(format!("benches/loops/{program}.rs")))?;
    let mut rebuild = f64::INFINITY;
    for _ in 0..REBUILDS {
        source.set_modified(SystemTime::now())?;
        let start = Instant::now();
        project.cargo(&build).run()?;
        rebuild = rebuild.min(start.elapsed().as_secs_f64());
    }
    let read = |line: &str| {
        let (name, rest) = line.split_once(' ')?;
        let (seconds, answer) = rest.split_once(' ')?;
        Some(Ok((name.into(), seconds.parse().ok()?, answer.into())))
    };
    let printed = project.command(project.target.join("release").join(program), "").read()?;
    let queries = printed.lines().map(|line| read(line).context("a program printed no time")?);
    queries.chain([Ok(("rebuild".into(), rebuild, String::new()))]).collect()
}
