//! Staggered and domain-wall kernels against the reference.

use super::kernels::{COLUMNS, Fields, covered_error};
use crate::{
    Active, AnyFormat, Boundary, ColourVector, Compression, Dagger, DomainWall, DomainWallParameters, Improvement,
    Kind, LinearOperator, Parity, Result, SiteValue, Sites, SpinorField, Staggered, StaggeredParameters, Vector,
    random,
    reference::{self, relative_error},
};

const BOUNDARIES: [Boundary; 4] =
    [Boundary::Twisted(0.3), Boundary::Antiperiodic, Boundary::Periodic, Boundary::Antiperiodic];

impl Fields {
    fn quarks<V: SiteValue>(&self, kind: Kind, planes: &[Vec<V>], sites: Sites, format: AnyFormat) -> Result<Vector> {
        let (device, columns) = (self.links.device(), planes.len() / kind.layers());
        let mut field = SpinorField::of_kind(kind, device, self.links.lattice(), sites, columns, format)?;
        field.upload(planes).map(|()| field)
    }

    /// The fat and long links that the device builds. Their errors are those of sums of a hundred paths, and so are
    /// scaled down.
    pub(super) fn smearing(&self, improvement: Improvement) -> Result<Vec<f64>> {
        let (fat, long) = Staggered::new(&self.links, StaggeredParameters::new(0.1, improvement))?.fat_and_long()?;
        let (wanted_fat, wanted_long) = reference::staggered_links(&self.host_links, improvement)?;
        let pairs = [(fat, wanted_fat)].into_iter().chain(long.zip(wanted_long));
        pairs.map(|(got, wanted)| Ok(relative_error(got.download()?.links(), wanted.links()) / 10.0)).collect()
    }

    pub(super) fn staggered(
        &self,
        format: AnyFormat,
        compression: Compression,
        improvement: Improvement,
    ) -> Result<Vec<f64>> {
        let (lattice, mass) = (self.links.lattice(), 0.3);
        let exact = Staggered::new(&self.links, StaggeredParameters { mass, boundaries: BOUNDARIES, improvement })?;
        let (dirac, (fat, long)) = (exact.convert(format, compression)?, exact.fat_and_long()?);
        let links = (fat.download()?, long.map(|long| long.download()).transpose()?);
        let exact = reference::Staggered::new(&links, mass, BOUNDARIES);
        let chi: Vec<Vec<ColourVector>> =
            self.psi.iter().map(|psi| psi.iter().map(|spins| spins[0]).collect()).collect();
        let each = |chi: &[Vec<ColourVector>], dagger| {
            chi.iter().map(|chi| exact.apply(chi, dagger)).collect::<Result<Vec<_>>>()
        };

        let whole = self.quarks(Kind::Colours, &chi, Sites::All, format)?;
        let (mut out, mut errors) = (whole.zeros_like(format)?, Vec::new());
        for dagger in [Dagger::No, Dagger::Yes] {
            dirac.apply(&mut out, &whole, dagger)?;
            errors.push(covered_error(&out, &each(&chi, dagger)?)?);
        }
        let normal = each(&each(&chi, Dagger::No)?, Dagger::Yes)?;
        for parity in Parity::BOTH {
            let mut out =
                SpinorField::of_kind(Kind::Colours, self.links.device(), lattice, parity.into(), COLUMNS, format)?;
            let half = self.quarks(Kind::Colours, &chi, parity.into(), format)?;
            dirac.even_odd().apply_to(&mut out, &half, Dagger::No, Active::ALL)?;
            // The limit is for one kernel, and all of this result has passed through two.
            errors.push(covered_error(&out, &normal)? / 2.0);
        }
        Ok(errors)
    }

    /// With coefficients that differ from layer to layer.
    pub(super) fn domain_wall(&self, format: AnyFormat, layers: usize) -> Result<Vec<f64>> {
        let (lattice, kind) = (self.links.lattice(), Kind::Layers(layers));
        let coefficients = (0..layers).map(|s| [1.0, 0.0].map(|shamir| shamir + 0.3 * (s % 3) as f64 - 0.1)).collect();
        let parameters = DomainWallParameters {
            boundaries: BOUNDARIES,
            spatial_hop: 0.8,
            ..DomainWallParameters::new(0.2, 1.4, coefficients)
        };
        let dirac = DomainWall::new(&self.links.convert(format, Compression::Rows12)?, parameters.clone())?;
        let exact = reference::DomainWall::new(&self.host_links, parameters);
        let planes: Vec<Vec<_>> = (0..COLUMNS * layers)
            .map(|plane| (0..lattice.volume()).map(|site| random::spinor(4, plane, site)).collect())
            .collect();

        let whole = self.quarks(kind, &planes, Sites::All, format)?;
        let (mut out, mut errors) = (whole.zeros_like(format)?, Vec::new());
        for dagger in [Dagger::No, Dagger::Yes] {
            dirac.apply(&mut out, &whole, dagger)?;
            let wanted = planes
                .chunks(layers)
                .map(|column| exact.apply(&column.concat(), dagger))
                .collect::<Result<Vec<_>>>()?;
            errors.push(covered_error(
                &out,
                &wanted.concat().chunks(lattice.volume()).map(<[_]>::to_vec).collect::<Vec<_>>(),
            )?);
        }

        // The even-odd form at some sites of the last column, and its adjoint against that.
        let (x, last) = (self.quarks(kind, &planes, Sites::Even, format)?, (COLUMNS - 1) * layers);
        let (mut image, mut back) = (x.zeros_like(format)?, x.zeros_like(format)?);
        dirac.even_odd().apply(&mut image, &x, Dagger::No)?;
        let got = (last..last + layers).map(|plane| image.download(plane)).collect::<Result<Vec<_>>>()?;
        for index in
            (0..lattice.volume()).step_by(37).filter(|&index| Parity::of(lattice.coordinates(index)) == Parity::Even)
        {
            let wanted = exact.even_odd_at(lattice.coordinates(index), |site, s| planes[last + s][lattice.index(site)]);
            errors.push(relative_error(&got.iter().map(|layer| layer[index]).collect::<Vec<_>>(), &wanted));
        }
        dirac.even_odd().apply(&mut back, &image, Dagger::Yes)?;
        errors.extend(x.dot(&back)?.into_iter().zip(image.norm_sqr()?).map(|(dot, norm)| (dot / norm - 1.0).norm()));
        Ok(errors)
    }
}
