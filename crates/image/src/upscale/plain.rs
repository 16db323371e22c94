//! The method as it is described, a pixel at a time on one thread: what tests and benchmarks hold the devices to.

use super::steps::{DAMPING, FAR_WEIGHT, HALO, NEAR_GAIN, PASSES, Pass, RIDGE, Site, TINY};

/// Values at the pixels of the result. Those of a cell stand at its given pixel.
#[derive(Clone)]
struct Grid {
    size: Site,
    values: Vec<f32>,
}

impl Grid {
    /// 0 outside.
    fn at(&self, [x, y]: Site) -> f32 {
        let inside = (0..self.size[0]).contains(&x) && (0..self.size[1]).contains(&y);
        if inside { self.values[(y * self.size[0] + x) as usize] } else { 0.0 }
    }

    fn of_cell(&self, [x, y]: Site) -> f32 {
        self.at([x & !1, y & !1])
    }

    /// A copy with what `value` gives at these `sites` of every cell.
    fn with(&self, sites: &[Site], value: impl Fn(Site) -> f32) -> Self {
        let (mut changed, [width, height]) = (self.clone(), self.size);
        for &[left, top] in sites {
            for y in (top..height).step_by(2) {
                (left..width)
                    .step_by(2)
                    .for_each(|x| changed.values[(y * width + x) as usize] = value([x, y]));
            }
        }
        changed
    }

    fn second_difference(&self, [x, y]: Site, [right, down]: Site) -> f32 {
        2.0 * self.at([x, y]) - self.at([x + right, y + down]) - self.at([x - right, y - down])
    }

    fn misfit(&self, site: Site, directions: [Site; 2], share: f32) -> f32 {
        share * self.second_difference(site, directions[0])
            + (1.0 - share) * self.second_difference(site, directions[1])
    }

    /// With Keys' cubic at `site`, along `direction`.
    fn cubic(&self, site: Site, [right, down]: Site) -> Self {
        self.with(&[site], |[x, y]| {
            let pair = |away: isize| {
                self.at([x + away * right, y + away * down]) + self.at([x - away * right, y - away * down])
            };
            (9.0 * pair(1) - pair(3)) / 16.0
        })
    }

    fn summed(&self, window: [f32; 6], [right, down]: Site) -> Self {
        self.with(&[[0, 0]], |[x, y]| {
            (-2..)
                .zip(window)
                .map(|(cells, weight)| weight * self.at([x + 2 * cells * right, y + 2 * cells * down]))
                .sum()
        })
    }
}

/// Doubles one finite band, in rows of `width`.
pub fn double(values: &[f32], width: usize) -> Vec<f32> {
    let (given, halo) = ([width, values.len() / width].map(|side| side as isize), HALO as isize);
    let size = given.map(|side| 2 * (side + 2 * halo));
    let nearest = |at: isize, axis: usize| (at / 2 - halo).clamp(0, given[axis] - 1) as usize;
    let empty = Grid { size, values: vec![0.0; (size[0] * size[1]) as usize] };
    let known = empty.with(&[[0, 0]], |[x, y]| values[nearest(y, 1) * width + nearest(x, 0)]);
    let cubic = known.cubic([1, 0], [1, 0]).cubic([0, 1], [0, 1]).cubic([1, 1], [0, 1]);
    let pixels = PASSES.iter().fold(cubic, |pixels, pass| improve(&pixels, pass));
    let row = |y: isize| (0..2 * given[0]).map(move |x| [x + 2 * halo, y + 2 * halo]);
    (0..2 * given[1]).flat_map(row).map(|site| pixels.at(site)).collect()
}

/// The share of the first of `directions`, by reweighted least squares, and the trust in it.
fn fit(pixels: &Grid, pass: &Pass, directions: [Site; 2], gain: f32) -> [Grid; 2] {
    let moment = |term: fn(f32, f32) -> f32| {
        let of_cell = pixels.with(&[[0, 0]], |[x, y]| {
            let second_differences = pass.known.iter().map(|[right, down]| {
                directions.map(|direction| pixels.second_difference([x + right, y + down], direction))
            });
            second_differences.map(|[a, b]| term(a, b) / (a.abs() + b.abs() + TINY)).sum()
        });
        of_cell.summed(pass.window, [1, 0]).summed(pass.window, [0, 1])
    };
    let (apart, leaning, both) =
        (moment(|a, b| (a - b) * (a - b)), moment(|a, b| b * b - a * a), moment(|a, b| a * a + b * b));
    let divisor = |cell: Site| apart.at(cell) + RIDGE * both.at(cell) + TINY;
    let share =
        apart.with(&[[0, 0]], |cell| (0.5 + gain * leaning.at(cell) / 2.0 / divisor(cell)).clamp(-0.5, 1.5));
    [share, apart.with(&[[0, 0]], |cell| apart.at(cell) / divisor(cell))]
}

fn improve(start: &Grid, pass: &Pass) -> Grid {
    let [near_share, trust] =
        fit(start, pass, pass.near.map(|direction| direction.map(|pixels| 2 * pixels)), NEAR_GAIN);
    let ([far_share, _], mut pixels) = (fit(start, pass, pass.far, 1.0), start.clone());
    for _ in 0..pass.rounds {
        let misfit = |site| pixels.misfit(site, pass.near, near_share.of_cell(site));
        let near = pixels.with(pass.new, misfit).with(pass.known, |site| pass.known_weight * misfit(site));
        let far = pixels.with(pass.new, |site| pixels.misfit(site, pass.far, far_share.of_cell(site)));
        pixels = pixels.with(pass.new, |site| {
            let (t, u) = (near_share.of_cell(site), far_share.of_cell(site));
            let arms = |share: f32| 2.0 * (share * share + (1.0 - share) * (1.0 - share));
            let gradient = near.misfit(site, pass.near, t) + FAR_WEIGHT * far.misfit(site, pass.far, u);
            pixels.at(site)
                - DAMPING * gradient / (4.0 + pass.known_weight * arms(t) + FAR_WEIGHT * (4.0 + arms(u)))
        });
    }
    pixels.with(pass.new, |site @ [x, y]| {
        let nearest =
            pass.near.iter().flat_map(|[right, down]| [[x + right, y + down], [x - right, y - down]]);
        let (least, most) = nearest
            .map(|site| pixels.at(site))
            .fold((f32::MAX, f32::MIN), |(a, b), value| (a.min(value), b.max(value)));
        (start.at(site) + trust.of_cell(site) * (pixels.at(site) - start.at(site))).max(least).min(most)
    })
}
