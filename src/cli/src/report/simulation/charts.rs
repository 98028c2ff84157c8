//! Charts as SVG. They hold no text of the user's, and `page.css` gives them their colours.

use std::io;

use plotters::prelude::*;

const SIZE: (u32, u32) = (520, 210);
/// Each stands for a colour of the style sheet, which has it in light and in dark.
const GRID: RGBColor = RGBColor(0, 0, 1);
const DEMAND: RGBColor = RGBColor(0, 0, 2);
/// How many colours the style sheet has for lines. Further lines take them again.
pub(super) const COLOURS: usize = 5;

/// Seconds from the start, and a value.
pub(super) type Points = Vec<(f64, f64)>;

pub(super) struct Chart {
    /// The length of the run.
    pub seconds: f64,
    /// Drawn filled, behind the lines.
    pub area: Points,
    /// One for each run.
    pub lines: Vec<Points>,
    /// Whether each point stands for itself, and is not joined to the next.
    pub is_dotted: bool,
}

impl Chart {
    pub fn svg(&self) -> io::Result<String> {
        let mut svg = String::new();
        self.draw(&mut svg).map_err(io::Error::other)?;
        Ok(svg)
    }

    fn draw(&self, svg: &mut String) -> Result<(), DrawingAreaErrorKind<io::Error>> {
        let units = [(86_400.0, "d"), (3600.0, "h"), (60.0, "m")];
        let (unit, suffix) = units.into_iter().find(|(unit, _)| self.seconds >= 3.0 * unit).unwrap_or((1.0, "s"));
        let scaled = |points: &'_ Points| points.iter().map(|(at, value)| (at / unit, *value)).collect::<Vec<_>>();
        let highest = self.lines.iter().flatten().chain(&self.area).map(|(_, value)| *value).fold(0.0, f64::max);
        let top = if highest > 0.0 { 1.08 * highest } else { 1.0 };

        let canvas = SVGBackend::with_string(svg, SIZE).into_drawing_area();
        let mut chart = ChartBuilder::on(&canvas)
            .margin(8)
            .margin_right(14)
            .x_label_area_size(20)
            .y_label_area_size(36)
            .build_cartesian_2d(0.0..self.seconds.max(1.0) / unit, 0.0..top)?;
        let short = |value: f64| ((value * 1e4).round() / 1e4).to_string();
        chart
            .configure_mesh()
            .x_labels(9)
            .y_labels(6)
            .max_light_lines(0)
            .set_all_tick_mark_size(3)
            .bold_line_style(GRID)
            .axis_style(GRID)
            .label_style(("sans-serif", 14))
            .x_label_formatter(&|at| format!("{}{suffix}", short(*at)))
            .y_label_formatter(&|value| short(*value))
            .draw()?;
        if !self.area.is_empty() {
            chart.draw_series(AreaSeries::new(scaled(&self.area), 0.0, DEMAND))?;
        }
        for (index, points) in self.lines.iter().enumerate() {
            let colour = RGBColor(0, 1, (index % COLOURS) as u8);
            match self.is_dotted {
                true => chart.draw_series(scaled(points).into_iter().map(|at| Circle::new(at, 2, colour.filled())))?,
                false => chart.draw_series(LineSeries::new(scaled(points), colour))?,
            };
        }
        canvas.present()
    }
}
