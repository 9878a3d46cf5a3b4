//! Draws the charts of docs/benchmarks.md from the saved reports.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use plotters::coord::Shift;
use plotters::prelude::*;
use serde_json::Value;

use super::models::{self, MODELS, Sweeps};
use super::report;
use crate::project::{Project, announce};

const WIDTH: u32 = 900;
const FONT: &str = "sans-serif";
/// Okabe and Ito's colours, which colour-blind readers can tell apart.
const COLOURS: [RGBColor; 7] = [
    RGBColor(213, 94, 0),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(0, 114, 178),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(0, 0, 0),
];

/// Each sweep, its axis, and whether that is logarithmic.
const SWEEPS: [(&str, &str, bool); 5] = [
    ("rows", "rows", true),
    ("selectivity", "% of rows kept", false),
    ("nulls", "% NULL", false),
    ("groups", "groups", true),
    ("depth", "operators in the expression", false),
];

/// Each chart's file, its report, the column of ratios there, and its title.
const RATIOS: [(&str, &str, &str, &str); 4] = [
    ("expressions", "expressions-sf1", "peer/jit", "Expressions: the JIT over the fastest peer"),
    ("operators", "plans-operators-sf10", "peer/fusion", "Operators, over DuckDB or Polars"),
    ("tpch", "plans-tpch-sf10", "peer/fusion", "TPC-H, over DuckDB or Polars"),
    ("logs", "plans-logs-sf5", "peer/fusion", "Logs, over DuckDB or Polars"),
];

/// Redraws the chart of each report that has been saved.
pub fn draw(project: &Project) -> Result<()> {
    let folder = project.root.join("docs/charts");
    fs::create_dir_all(&folder)?;
    let saved = |name: &str| -> Result<Option<Value>> {
        let report = report::saved(project, name)?;
        if report.is_none() {
            announce(&format!("There is no report called {name}, so its chart stays"));
        }
        Ok(report)
    };
    if let Some(sweeps) = saved(models::REPORT)? {
        draw_models(&folder.join("models.svg"), &serde_json::from_value(sweeps)?)?;
    }
    for (file, name, column, title) in RATIOS {
        let Some(mut report) = saved(name)? else { continue };
        let table = serde_json::from_value(report["table"].take()).unwrap_or_default();
        let ratios = ratios(table, column).with_context(|| format!("{name} has no {column}"))?;
        draw_ratios(&folder.join(format!("{file}.svg")), title, &ratios)?;
    }
    Ok(())
}

/// The ratio in each of a table's rows that has one, but for that of the first runs.
fn ratios(table: Vec<Vec<String>>, column: &str) -> Option<Vec<(String, f64)>> {
    let at = table.first()?.iter().position(|title| title == column)?;
    let ratio =
        |row: &Vec<String>| Some((row[0].clone(), row.get(at)?.strip_suffix('x')?.parse().ok()?));
    Some(table.iter().filter(|row| row[0] != report::FIRST_RUNS).filter_map(ratio).collect())
}

fn canvas(path: &Path, height: u32) -> Result<DrawingArea<SVGBackend<'_>, Shift>> {
    let area = SVGBackend::new(path, (WIDTH, height)).into_drawing_area();
    area.fill(&WHITE)?;
    Ok(area)
}

/// Labels the powers of ten on an axis of logarithms.
fn power_of_ten(exponent: &f64) -> String {
    match exponent.round() {
        whole if (whole - exponent).abs() > 1e-6 => String::new(),
        whole if whole < 4.0 => 10f64.powf(whole).to_string(),
        whole => format!("1e{whole}"),
    }
}

fn draw_models(path: &Path, sweeps: &Sweeps) -> Result<()> {
    let area = canvas(path, 900)?;
    let panels = area.split_evenly((3, 2));
    for ((name, axis, is_logarithmic), panel) in SWEEPS.into_iter().zip(&panels) {
        let Some(points) = sweeps.get(name) else { continue };
        let x = |&point: &u64| if is_logarithmic { (point as f64).log10() } else { point as f64 };
        let span = |values: Vec<f64>| {
            values.iter().copied().fold(f64::MAX, f64::min)
                ..values.iter().copied().fold(f64::MIN, f64::max)
        };
        let times =
            span(points.values().flat_map(|own| own.values().map(|time| time.log10())).collect());
        let mut chart = ChartBuilder::on(panel)
            .margin(16)
            .x_label_area_size(40)
            .y_label_area_size(50)
            .build_cartesian_2d(
                span(points.keys().map(x).collect()),
                times.start.floor()..times.end.ceil(),
            )?;
        let label = |at: &f64| if is_logarithmic { power_of_ten(at) } else { at.to_string() };
        let mut mesh = chart.configure_mesh();
        mesh.max_light_lines(0).bold_line_style(BLACK.mix(0.1)).label_style((FONT, 14));
        mesh.x_labels(7).y_labels(6).x_label_formatter(&label).y_label_formatter(&power_of_ten);
        mesh.x_desc(axis).y_desc("nanoseconds a row").draw()?;
        for (model, colour) in MODELS.into_iter().zip(COLOURS) {
            let line = points.iter().map(|(point, times)| (x(point), times[model].log10()));
            chart.draw_series(
                LineSeries::new(line, colour.filled().stroke_width(2)).point_size(2),
            )?;
        }
    }
    let legend = &panels[SWEEPS.len()];
    for ((model, colour), y) in MODELS.into_iter().zip(COLOURS).zip((40..).step_by(28)) {
        legend.draw(&Rectangle::new([(80, y + 4), (110, y + 8)], colour.filled()))?;
        legend.draw(&Text::new(model, (120, y), (FONT, 18)))?;
    }
    Ok(area.present()?)
}

fn draw_ratios(path: &Path, title: &str, ratios: &[(String, f64)]) -> Result<()> {
    const ROW: i32 = 20;
    const LEFT: i32 = 150;
    let bottom = ROW * (ratios.len() as i32 + 2);
    let area = canvas(path, (bottom + ROW) as u32)?;
    let greatest = ratios.iter().map(|(_, ratio)| *ratio).fold(1.0, f64::max);
    let x = |ratio: f64| LEFT + (ratio / greatest * f64::from(WIDTH - 220)) as i32;
    area.draw(&Text::new(title, (LEFT, 10), (FONT, 20)))?;
    for ((query, ratio), y) in ratios.iter().zip((2 * ROW..).step_by(ROW as usize)) {
        let colour = if *ratio < 1.0 { COLOURS[0] } else { COLOURS[3] };
        area.draw(&Text::new(query.as_str(), (10, y + 2), (FONT, 16)))?;
        area.draw(&Rectangle::new([(LEFT, y), (x(*ratio), y + ROW - 5)], colour.filled()))?;
        area.draw(&Text::new(format!("{ratio:.2}x"), (x(ratio.max(1.0)) + 6, y + 2), (FONT, 16)))?;
    }
    area.draw(&PathElement::new([(x(1.0), 2 * ROW - 4), (x(1.0), bottom)], BLACK))?;
    Ok(area.present()?)
}
