//! Points and lines as SVG.

use plotters::{
    coord::ranged1d::{AsRangedCoord, ValueFormatter},
    prelude::*,
};
use quarkstream::statistics::Estimate;
use std::{io, ops::Range};

const SIZE: (u32, u32) = (1100, 640);
const FONT: &str = "sans-serif";

/// An axis and its label. It spans the points, and if linear zero too.
#[derive(Clone, Copy)]
pub enum Axis {
    Linear(&'static str),
    Log(&'static str),
}

pub struct Plot {
    title: String,
    axes: [Axis; 2],
    series: Vec<Series>,
}

struct Series {
    name: String,
    joined: bool,
    points: Vec<[f64; 2]>,
    /// The ends of error bars, and the corners of bands.
    boxes: Vec<[[f64; 2]; 2]>,
}

impl Plot {
    pub fn new(title: String, x: Axis, y: Axis) -> Self {
        Self { title, axes: [x, y], series: Vec::new() }
    }

    /// Adds dots to the series `name`, which is made if it is new.
    pub fn dots(&mut self, name: &str, points: impl IntoIterator<Item = [f64; 2]>) {
        self.add(name, false, points);
    }

    /// Like [`Self::dots`], for a line.
    pub fn line(&mut self, name: &str, points: impl IntoIterator<Item = [f64; 2]>) {
        self.add(name, true, points);
    }

    /// Dots with error bars.
    pub fn estimates(&mut self, name: &str, points: impl IntoIterator<Item = (f64, Estimate)>) {
        for (x, estimate) in points {
            self.dots(name, [[x, estimate.value]]);
            self.band(name, [x; 2], estimate);
        }
    }

    /// Shades the range of an estimate between two places, in the colour of a series that has points.
    pub fn band(&mut self, name: &str, [left, right]: [f64; 2], Estimate { value, error }: Estimate) {
        if let Some(series) = self.series.iter_mut().find(|series| series.name == name && (value + error).is_finite()) {
            series.boxes.push([[left, value - error], [right, value + error]]);
        }
    }

    /// Enough for the longest name, at about seven pixels a letter.
    fn legend_width(&self) -> u32 {
        let longest = self.series.iter().map(|series| series.name.chars().count()).max().unwrap_or(0);
        (90 + 7 * longest as u32).min(SIZE.0 / 2)
    }

    /// Points that the axes cannot show are left out.
    fn add(&mut self, name: &str, joined: bool, points: impl IntoIterator<Item = [f64; 2]>) {
        let fits = |(value, axis): (&f64, Axis)| value.is_finite() && (*value > 0.0 || matches!(axis, Axis::Linear(_)));
        let points = points.into_iter().filter(|point| point.iter().zip(self.axes).all(fits));
        match self.series.iter_mut().find(|series| series.name == name) {
            Some(series) => series.points.extend(points),
            None => self.series.push(Series { name: name.into(), joined, points: points.collect(), boxes: Vec::new() }),
        }
    }

    pub fn svg(&self) -> io::Result<String> {
        let (mut svg, [x, y]) = (String::new(), [0, 1].map(|axis| self.range(axis)));
        match self.axes {
            [Axis::Linear(_), Axis::Linear(_)] => self.draw(&mut svg, x, y),
            [Axis::Linear(_), Axis::Log(_)] => self.draw(&mut svg, x, y.log_scale()),
            [Axis::Log(_), Axis::Linear(_)] => self.draw(&mut svg, x.log_scale(), y),
            [Axis::Log(_), Axis::Log(_)] => self.draw(&mut svg, x.log_scale(), y.log_scale()),
        }
        .map_err(io::Error::other)?;
        Ok(svg)
    }

    fn range(&self, axis: usize) -> Range<f64> {
        let all = || self.series.iter().flat_map(|series| series.points.iter().chain(series.boxes.as_flattened()));
        let values = || all().map(|point| point[axis]);
        let [low, high] = [f64::min, f64::max].map(|pick| values().reduce(pick).unwrap_or(1.0));
        match self.axes[axis] {
            Axis::Linear(_) => 1.05 * low.min(0.0)..if high > 0.0 { 1.05 * high } else { 1.0 },
            // From a whole power of ten, since ticks start there.
            Axis::Log(_) => 10f64.powf(low.log10().floor())..1.2 * high,
        }
    }

    fn draw<X, Y>(&self, svg: &mut String, x: X, y: Y) -> Result<(), DrawingAreaErrorKind<io::Error>>
    where
        X: AsRangedCoord<Value = f64, CoordDescType: ValueFormatter<f64>>,
        Y: AsRangedCoord<Value = f64, CoordDescType: ValueFormatter<f64>>,
    {
        let page = SVGBackend::with_string(svg, SIZE).into_drawing_area();
        page.fill(&WHITE)?;
        let (area, legend) = page
            .margin(15, 15, 15, 0)
            .titled(&self.title, (FONT, 22))?
            .split_horizontally(SIZE.0 - self.legend_width());
        let mut chart =
            ChartBuilder::on(&area).margin(10).x_label_area_size(50).y_label_area_size(75).build_cartesian_2d(x, y)?;
        let [x_label, y_label] = self.axes.map(|(Axis::Linear(label) | Axis::Log(label))| label);
        let mut mesh = chart.configure_mesh();
        mesh.x_desc(x_label).y_desc(y_label).x_label_formatter(&tick).y_label_formatter(&tick);
        mesh.label_style((FONT, 16)).light_line_style(BLACK.mix(0.04)).draw()?;

        for (index, Series { name, joined, points, boxes }) in self.series.iter().enumerate() {
            // Hues a golden angle apart, all dark enough for a thin line.
            let colour = HSLColor((0.6 + 0.382 * index as f64).fract(), 0.8, [0.36, 0.48][index / 5 % 2]);
            let points = points.iter().map(|&[x, y]| (x, y));
            let row = 20 + 18 * index as i32;
            for corners in boxes.iter().map(|corners| corners.map(|[x, y]| (x, y))) {
                if corners[0].0 == corners[1].0 {
                    chart.draw_series([PathElement::new(corners, colour.stroke_width(1))])?;
                } else {
                    chart.draw_series([Rectangle::new(corners, colour.mix(0.2).filled())])?;
                }
            }
            if *joined {
                chart.draw_series(LineSeries::new(points, colour.stroke_width(2)))?;
                legend.draw(&PathElement::new([(4, row), (20, row)], colour.stroke_width(2)))?;
            } else {
                chart.draw_series(points.map(|point| Circle::new(point, 4, colour.filled())))?;
                legend.draw(&Circle::new((12, row), 4, colour.filled()))?;
            }
            legend.draw(&Text::new(name.as_str(), (28, row - 5), (FONT, 16)))?;
        }
        page.present()
    }
}

/// Through f32, which drops the rounding errors in a tick's position.
fn tick(&value: &f64) -> String {
    if value == 0.0 || (1e-3..1e6).contains(&value.abs()) { (value as f32).to_string() } else { format!("{value:.0e}") }
}
