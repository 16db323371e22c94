//! The method as a list of steps, which either device carries out.
//!
//! A cell is a given pixel with the three new ones to its right and below. Each of these four sites has a plane, and so
//! does each thing that is worked out for a cell. A step makes each cell of its outputs from the same cell of its
//! inputs, which are planes moved by a few cells. It takes a plane as one long row, so what it makes near the rim is
//! wrong; [`HALO`] keeps that from the cells that are wanted.

use std::array::from_fn;

/// The cells on every side of a tile that the steps spoil.
pub(super) const HALO: usize = 21;
/// No input is moved by more cells than this, along either axis.
const REACH: usize = 3;

/// A place or a direction, in pixels of the result.
pub(super) type Site = [isize; 2];

pub(super) struct Pass {
    pub known: &'static [Site],
    pub new: &'static [Site],
    /// The two directions in which known and new pixels alternate.
    pub near: [Site; 2],
    /// The two in which each meets its own kind.
    pub far: [Site; 2],
    /// The weights of the fit along each axis, from two cells before on.
    pub window: [f32; 6],
    /// How much it counts that a known pixel fits the model, against a new one.
    pub known_weight: f32,
    pub rounds: usize,
}

pub(super) const PASSES: [Pass; 2] = [
    Pass {
        known: &[[0, 0]],
        new: &[[1, 1]],
        near: [[1, 1], [1, -1]],
        far: [[2, 0], [0, 2]],
        window: [2.0, 5.0, 7.0, 7.0, 5.0, 2.0],
        known_weight: 0.65,
        rounds: 5,
    },
    Pass {
        known: &[[0, 0], [1, 1]],
        new: &[[1, 0], [0, 1]],
        near: [[1, 0], [0, 1]],
        far: [[1, 1], [1, -1]],
        window: [1.0, 4.0, 6.0, 4.0, 1.0, 0.0],
        known_weight: 0.9,
        rounds: 2,
    },
];

/// The near model is fitted at twice its distance, where edges look less directed. This makes up for that.
pub(super) const NEAR_GAIN: f32 = 1.4;
/// How much the far model counts.
pub(super) const FAR_WEIGHT: f32 = 0.25;
/// The share of a Jacobi step that is taken.
pub(super) const DAMPING: f32 = 0.9;
/// A fit is half trusted where the directions differ by this share of what they have together.
pub(super) const RIDGE: f32 = 0.004;
/// Keeps 0 from being divided by 0.
pub(super) const TINY: f32 = 1e-30;

// The first plane of each kind.
const MOMENTS: usize = 0;
const ROW_SUMS: usize = 3;
const NEAR_SHARE: usize = 6;
const FAR_SHARE: usize = 7;
const TRUST: usize = 8;
// The sums of the fit are done with when misfits are needed, and so are some of their planes.
const NEAR_MISFITS: usize = 0;
const FAR_MISFITS: [usize; 4] = [usize::MAX, 4, 5, 4];
const PIXELS: usize = 9;

/// A star is a pixel and its neighbours on both sides along two directions. It has a second difference along each.
#[derive(Clone, Copy)]
pub(super) enum Kind {
    /// The middle of four pixels in a line.
    Cubic,
    /// Of a star's second differences a and b: (a − b)², b² − a² and a² + b², over |a| + |b|. They are added on if the number is 1.
    Moments,
    /// Six inputs, with the numbers as weights.
    Sum,
    /// From such sums of the three moments: the first direction's share, with a gain, and the trust in it.
    Share,
    /// A star's second differences, mixed by a share, times the number.
    Misfit,
    /// Moves a pixel against the stars of the near and far misfits, given both shares and the known pixels' weight.
    Relax,
    /// Takes a pixel back towards the cubic of four inputs as the last is below 1, and between the next four.
    Settle,
}

/// A plane, from its cell `start` on.
#[derive(Clone, Copy)]
pub(super) struct Input {
    pub plane: usize,
    pub start: usize,
}

pub(super) struct Step {
    pub kind: Kind,
    pub inputs: Vec<Input>,
    /// Planes, which are written from [`Layout::margin`] on.
    pub outputs: Vec<usize>,
    pub numbers: Vec<f32>,
}

/// The planes for one tile.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Layout {
    /// In cells, with the halo.
    pub size: [usize; 2],
    pub bands: usize,
}

impl Layout {
    pub fn around(core: [usize; 2], bands: usize) -> Self {
        Self { size: core.map(|side| side + 2 * HALO), bands }
    }

    pub fn planes(&self) -> usize {
        self.pixels(self.bands)
    }

    pub fn cells(&self) -> usize {
        self.size[0] * self.size[1]
    }

    /// The cells at both ends of a plane that no step writes.
    pub fn margin(&self) -> usize {
        REACH * (self.size[0] + 1)
    }

    /// The first of a band's four planes: given, to the right, below, and between.
    pub fn pixels(&self, band: usize) -> usize {
        PIXELS + 4 * band
    }

    /// Makes the other planes of each band from its first.
    pub fn steps(&self) -> Vec<Step> {
        let mut steps = Vec::new();
        for band in 0..self.bands {
            let cubic =
                |site| step(Kind::Cubic, &[&self.line(band, site)], &[self.pixels(band) + index(site)], &[]);
            steps.extend([[1, 0], [0, 1], [1, 1]].map(cubic));
        }
        for pass in &PASSES {
            self.fit(pass, pass.far, 1.0, FAR_SHARE, &mut steps);
            self.fit(pass, pass.near.map(|[x, y]| [2 * x, 2 * y]), NEAR_GAIN, NEAR_SHARE, &mut steps);
            for band in 0..self.bands {
                (0..pass.rounds).for_each(|_| self.round(pass, band, &mut steps));
                steps.extend(pass.new.iter().map(|&site| self.settle(pass, band, site)));
            }
        }
        steps
    }

    fn fit(&self, pass: &Pass, directions: [Site; 2], gain: f32, share: usize, steps: &mut Vec<Step>) {
        let stars = (0..self.bands).flat_map(|band| pass.known.iter().map(move |&site| (band, site)));
        for (count, (band, site)) in stars.enumerate() {
            let star = self.star(self.band(band), site, directions);
            steps.push(step(
                Kind::Moments,
                &[&star],
                &[MOMENTS, MOMENTS + 1, MOMENTS + 2],
                &[f32::from(count > 0)],
            ));
        }
        let window = |plane, [x, y]: Site| {
            from_fn::<_, 6, _>(|at| self.moved(plane, [x, y].map(|unit| unit * (at as isize - 2))))
        };
        steps.extend(
            (0..3)
                .map(|at| step(Kind::Sum, &[&window(MOMENTS + at, [1, 0])], &[ROW_SUMS + at], &pass.window)),
        );
        let columns = [0, 1, 2].map(|at| window(ROW_SUMS + at, [0, 1]));
        steps.push(step(
            Kind::Share,
            &[columns.as_flattened()],
            &[share, TRUST],
            &[&pass.window[..], &[gain]].concat(),
        ));
    }

    fn round(&self, pass: &Pass, band: usize, steps: &mut Vec<Step>) {
        let [near_share, far_share] = [NEAR_SHARE, FAR_SHARE].map(|plane| self.moved(plane, [0, 0]));
        let (pixels, near_misfits) = (self.band(band), from_fn(|site| NEAR_MISFITS + site));
        let mut misfit = |site, directions, share, planes: [usize; 4], weight| {
            steps.push(step(
                Kind::Misfit,
                &[&self.star(pixels, site, directions), &[share]],
                &[planes[index(site)]],
                &[weight],
            ));
        };
        pass.known
            .iter()
            .for_each(|&site| misfit(site, pass.near, near_share, near_misfits, pass.known_weight));
        for &site in pass.new {
            misfit(site, pass.near, near_share, near_misfits, 1.0);
            misfit(site, pass.far, far_share, FAR_MISFITS, 1.0);
        }
        for &site in pass.new {
            let (near, far) =
                (self.star(near_misfits, site, pass.near), self.star(FAR_MISFITS, site, pass.far));
            steps.push(step(
                Kind::Relax,
                &[&near, &far, &[near_share, far_share]],
                &[pixels[index(site)]],
                &[pass.known_weight],
            ));
        }
    }

    fn settle(&self, pass: &Pass, band: usize, site: Site) -> Step {
        let (nearest, trust) = (self.star(self.band(band), site, pass.near), self.moved(TRUST, [0, 0]));
        step(
            Kind::Settle,
            &[&self.line(band, site), &nearest[1..], &[trust]],
            &[self.pixels(band) + index(site)],
            &[],
        )
    }

    fn band(&self, band: usize) -> [usize; 4] {
        from_fn(|site| self.pixels(band) + site)
    }

    /// The four pixels whose cubic a new one starts as. Those between given ones are still cubics when it is used.
    fn line(&self, band: usize, [x, y]: Site) -> [Input; 4] {
        [-3, -1, 1, 3]
            .map(|away| self.at(self.band(band), if y == 0 { [x + away, y] } else { [x, y + away] }))
    }

    fn star(&self, planes: [usize; 4], [x, y]: Site, [[a, b], [c, d]]: [Site; 2]) -> [Input; 5] {
        [[x, y], [x + a, y + b], [x - a, y - b], [x + c, y + d], [x - c, y - d]]
            .map(|site| self.at(planes, site))
    }

    fn at(&self, planes: [usize; 4], site: Site) -> Input {
        self.moved(planes[index(site)], site.map(|pixels| pixels >> 1))
    }

    fn moved(&self, plane: usize, [x, y]: [isize; 2]) -> Input {
        Input { plane, start: self.margin().strict_add_signed(y * self.size[0] as isize + x) }
    }
}

/// Which of a cell's four sites this is.
fn index([x, y]: Site) -> usize {
    ((x & 1) + 2 * (y & 1)) as usize
}

fn step(kind: Kind, inputs: &[&[Input]], outputs: &[usize], numbers: &[f32]) -> Step {
    Step { kind, inputs: inputs.concat(), outputs: outputs.to_vec(), numbers: numbers.to_vec() }
}
