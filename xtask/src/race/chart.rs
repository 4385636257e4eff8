//! The workloads' ratios as an SVG chart, with bars that grow from 1 on a logarithmic scale.

use super::rows::Set;

const WIDTH: f64 = 720.0;
/// Where the scale begins and ends.
const PLOT: (f64, f64) = (160.0, 670.0);
const ROW: f64 = 18.0;

const STYLE: &str = "text { font: 12px sans-serif; fill: #24292f }
.title { font-weight: bold } .page { fill: #fff } line { stroke: #d8dee4 } .even { stroke: #57606a }
.faster { fill: #2b7bba } .slower { fill: #d9822b }";

pub fn draw(sets: &[Set]) -> String {
    let powers = sets.iter().flat_map(Set::workloads).map(|row| row.ratio().log2());
    let (least, most) = powers.fold((-1.0, 1.0), |(least, most), it| (it.min(least), it.max(most)));
    let (least, most) = (least.floor(), most.ceil());
    let x = |power: f64| PLOT.0 + (power - least) / (most - least) * (PLOT.1 - PLOT.0);

    let mut parts = vec![text(12.0, 22.0, "start", "Speed of gantry: above 1, it is the faster")];
    let mut y = 22.0;
    for set in sets {
        let mut rows = set.workloads();
        if rows.is_empty() {
            continue;
        }
        rows.sort_by(|a, b| b.ratio().total_cmp(&a.ratio()));
        y += 1.8 * ROW;
        let (title, mean) = (set.title, set.geometric_mean());
        parts.push(format!(
            r#"<text class="title" x="12" y="{y:.1}">{title}: geometric mean {mean:.2}</text>"#
        ));
        y += 0.5 * ROW;
        let bottom = y + ROW * rows.len() as f64;
        for power in least as i32..=most as i32 {
            let (x, class) = (x(power.into()), if power == 0 { "even" } else { "grid" });
            parts.push(format!(
                r#"<line class="{class}" x1="{x:.1}" y1="{y:.1}" x2="{x:.1}" y2="{bottom:.1}"/>"#
            ));
            parts.push(text(x, bottom + 14.0, "middle", &2_f64.powi(power).to_string()));
        }
        for row in rows {
            let (even, end, top) = (x(0.0), x(row.ratio().log2()), y + 3.0);
            let (left, width) = (even.min(end), (end - even).abs());
            let (class, label, anchor) = if end < even {
                ("slower", end - 4.0, "end")
            } else {
                ("faster", end + 4.0, "start")
            };
            parts.push(format!(
                r#"<rect class="{class}" x="{left:.1}" y="{top:.1}" width="{width:.1}" height="12"/>"#
            ));
            parts.push(text(12.0, y + 13.0, "start", &row.name));
            parts.push(text(label, y + 13.0, anchor, &format!("{:.2}", row.ratio())));
            y += ROW;
        }
        y += ROW;
    }
    let height = (y + 8.0).ceil();
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}">
<style>{STYLE}</style>
<rect class="page" width="{WIDTH}" height="{height}"/>
{}
</svg>
"#,
        parts.join("\n")
    )
}

fn text(x: f64, y: f64, anchor: &str, words: &str) -> String {
    format!(r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}">{words}</text>"#)
}
