//! Fields in other programs' orders. `bindings/c/tests/presets.c` checks each preset against that code's operator.

use crate::{
    common::*,
    cuda_on_host::{HostKernel, Packed},
    cuda_tools::link_shape,
    ranks::on_grid,
};
use bytemuck::{cast_slice, cast_slice_mut};
use quarkstream::{
    device::{Nvrtc, Stream},
    field_formats::{geometry::Step, lane::Precision},
    foreign::*,
    kernels::{Shape, cuda::Reorder},
    order::{Content, Direction, LinkOrder, Numbering, Route},
    reference::relative_error,
    *,
};
use std::array::from_fn;

on_both_devices!(
    the_native_order_is_that_of_uploads,
    every_order_returns_what_it_was_given,
    an_array_of_one_parity_keeps_the_order_of_its_sites,
    each_rank_moves_its_own_box,
    wrong_arrays_and_orders_are_refused,
);

fn z_fastest(lattice: Lattice, [x, y, z, t]: Coordinates) -> usize {
    let [lx, ly, lz, _] = lattice.extents();
    z + lz * (y + ly * (x + lx * t))
}

/// Even sites first, and each parity backward.
fn table(lattice: Lattice) -> Vec<u32> {
    let (mut table, half) = (vec![0; lattice.volume()], lattice.volume() / 2);
    for index in 0..lattice.volume() {
        let site = lattice.coordinates(index);
        table[z_fastest(lattice, site)] = (Parity::of(site) as usize * half + half - 1 - index / 2) as u32;
    }
    table
}

fn orders(local: Lattice) -> Vec<Order> {
    let twisted = |order| Order { angles: [0.3, -1.1, 2.0, 0.7], links_have_angles: true, ..order };
    vec![
        Order { colour_first: true, precision: Precision::F32, ..Order::qdp() },
        Order::milc_staggered(),
        twisted(Order::cps_wilson()),
        Order::tmlqcd(),
        twisted(Order::openqcd(table(local))),
    ]
}

/// An array of noise, kept in words that are aligned for any real.
fn random_array(order: &Order, bytes: usize) -> Vec<u64> {
    let (mut array, noise) = (vec![0; bytes / 8], |i: usize| (i as f64 * 0.7).sin());
    match order.precision {
        Precision::F64 => cast_slice_mut(&mut array).iter_mut().enumerate().for_each(|(i, x)| *x = noise(i)),
        Precision::F32 => cast_slice_mut(&mut array).iter_mut().enumerate().for_each(|(i, x)| *x = noise(i) as f32),
    }
    array
}

#[track_caller]
fn assert_same_reals(order: &Order, got: &[u64], wanted: &[u64]) {
    let widen = |array: &[u64]| cast_slice::<u64, f32>(array).iter().map(|&x| f64::from(x)).collect::<Vec<_>>();
    let (error, limit) = match order.precision {
        Precision::F64 => (relative_error(got, wanted), 1e-15),
        Precision::F32 => (relative_error(&widen(got), &widen(wanted)), 1e-7),
    };
    assert!(error <= limit, "the error is {error:e} for {order:?}");
}

fn exported<F: FormatChoice>(transfer: &Transfer, field: &SpinorField<F>) -> Vec<u64> {
    let mut array = vec![u64::MAX; transfer.column_bytes(field.shape().kind, field.sites()) * field.columns() / 8];
    transfer.export(field, &mut [ArrayMut::new(&mut array)]).unwrap();
    array
}

fn exported_gauge(transfer: &Transfer, gauge: &GaugeField) -> Vec<u64> {
    let mut array = vec![u64::MAX; transfer.gauge_bytes() / 8];
    transfer.export_gauge(gauge, &mut [ArrayMut::new(&mut array)]).unwrap();
    array
}

fn the_native_order_is_that_of_uploads(device: &Device) {
    // Large enough for threads.
    let lattice = lattice([6, 10, 12, 8]);
    let transfer = Transfer::new(device, lattice, Order::native()).unwrap();
    let (columns, links) = ([noise(lattice, 1), noise(lattice, 2)], random::gauge(lattice, 1.0, 1).unwrap());
    assert_eq!(transfer.import_gauge(&[Array::new(links.links())]).unwrap().download().unwrap(), links);

    let uploaded = upload(device, lattice, &[&columns[0], &columns[1]]);
    let arrays = columns.each_ref().map(|column| Array::new(column));
    let imported = transfer.import_new(Kind::Spinor, Sites::All, &arrays).unwrap();
    let wanted = [uploaded.download(0).unwrap(), uploaded.download(1).unwrap()].concat();
    assert_eq!(cast_slice::<u64, Spinor>(&exported(&transfer, &imported)), wanted);

    let mut short = uploaded.zeros_like(Short4).unwrap();
    transfer.import(&mut short, &arrays).unwrap();
    assert_close(cast_slice(&exported(&transfer, &short)), &wanted, 1e-4);

    let by_colour = Transfer::new(device, lattice, Order { colour_first: true, ..Order::native() }).unwrap();
    let transposed: Vec<[[Complex64; 4]; 3]> = wanted.iter().map(|psi| from_fn(|c| from_fn(|s| psi[s][c]))).collect();
    assert_eq!(exported(&by_colour, &imported), cast_slice::<_, u64>(&transposed));
}

fn every_order_returns_what_it_was_given(device: &Device) {
    let lattice = lattice([2, 6, 4, 10]);
    for order in orders(lattice) {
        let transfer = Transfer::new(device, lattice, order.clone()).unwrap();
        let links = random_array(&order, transfer.gauge_bytes());
        let quarters: Vec<_> = links.chunks(links.len() / 4).map(Array::new).collect();
        let arrays = if order.links == LinkOrder::ByAxis { quarters } else { vec![Array::new(&links)] };
        assert_same_reals(&order, &exported_gauge(&transfer, &transfer.import_gauge(&arrays).unwrap()), &links);

        for (kind, sites) in [(Kind::Colours, Sites::All), (Kind::Doublet, Sites::Odd), (Kind::Layers(4), Sites::Even)]
        {
            let array = random_array(&order, 3 * transfer.column_bytes(kind, sites));
            let field = transfer.import_new(kind, sites, &[Array::new(&array)]).unwrap();
            assert_eq!(field.columns(), 3);
            assert_same_reals(&order, &exported(&transfer, &field), &array);
        }
    }
}

fn an_array_of_one_parity_keeps_the_order_of_its_sites(device: &Device) {
    let lattice = lattice([4, 2, 6, 4]);
    let mut field = upload(device, lattice, &[&noise(lattice, 1)]);
    for sites in
        [Numbering::Lexicographic, Numbering::OddEven, Numbering::ZFastest, Numbering::Table(table(lattice).into())]
    {
        let transfer = Transfer::new(device, lattice, Order::tmlqcd().with_sites(sites)).unwrap();
        field
            .fill(|_, site| {
                random::spinor(1, 0, lattice.index(site)).map(|s| s.map(|z| z * Parity::of(site) as u8 as f64))
            })
            .unwrap();
        let mut odd = SpinorField::zeros(device, lattice, Sites::Odd, 1, Double2).unwrap();
        odd.copy_from(&field).unwrap();
        let mut all = cast_slice::<u64, Spinor>(&exported(&transfer, &field)).to_vec();
        all.retain(|psi| *psi != Spinor::default());
        assert_eq!(cast_slice::<u64, Spinor>(&exported(&transfer, &odd)), all);
    }
}

/// openQCD's order has phases that depend on the place in the whole lattice, and links that lie on another rank.
fn each_rank_moves_its_own_box(device: &Device) {
    let (whole, angles) = (lattice([4, 2, 8, 4]), [0.3, -1.1, 2.0, 0.7]);
    let (links, psi) = (random::gauge(whole, 1.0, 1).unwrap(), noise(whole, 1));
    on_grid(device, "2x1x1x2", |device| {
        let part = device.ranks().part(whole).unwrap();
        let (ipt, half) = (table(part.local), part.local.volume() / 2);
        let (mut their_links, mut their_psi) =
            (vec![[[Link::default(); 2]; 4]; half], vec![Spinor::default(); 2 * half]);
        for local in (0..2 * half).map(|index| part.local.coordinates(index)) {
            let (site, place) = (part.global(local), ipt[z_fastest(part.local, local)] as usize);
            let spread = |axis: usize| angles[axis] / whole.extents()[axis] as f64;
            let phase = Complex64::cis(-(0..3).map(|axis| spread(axis) * site[axis] as f64).sum::<f64>());
            their_psi[place] = psi[whole.index(site)].map(|spin| spin.map(|z| z * phase));
            for (position, axis) in [3, 0, 1, 2].into_iter().enumerate().filter(|_| place >= half) {
                their_links[place - half][position] =
                    [site, whole.neighbour(site, Step::backward(axis))].map(|start| {
                        let angle = if axis < 3 { spread(axis) } else { angles[3] * f64::from(start[3] == 3) };
                        links.link(start, axis).map(|row| row.map(|z| z * Complex64::cis(angle)))
                    });
            }
        }
        let order = Order { angles, links_have_angles: true, basis: order::Basis::DeGrandRossi, ..Order::openqcd(ipt) };
        let transfer = Transfer::new(device, whole, order.clone()).unwrap();
        let gauge = transfer.import_gauge(&[Array::new(&their_links)]).unwrap();
        assert!(relative_error(gauge.download().unwrap().links(), links.links()) < 1e-15);
        assert_same_reals(&order, &exported_gauge(&transfer, &gauge), cast_slice(&their_links));
        let field = transfer.import_new(Kind::Spinor, Sites::All, &[Array::new(&their_psi)]).unwrap();
        assert_close(&field.download(0).unwrap(), &psi, 1e-15);

        let on_one = &their_psi[usize::from(device.ranks().rank() == 2)..];
        assert_refused(transfer.import_new(Kind::Spinor, Sites::All, &[Array::new(on_one)]), "a multiple of");
        let uneven = vec![Array::new(&their_psi); 1 + device.ranks().rank()];
        assert_refused(transfer.import_new(Kind::Spinor, Sites::All, &uneven), "differ in the size of a batch");
    });
}

fn wrong_arrays_and_orders_are_refused(device: &Device) {
    let (other, lattice) = (lattice([4; 4]), lattice([2; 4]));
    let (transfer, psi) = (Transfer::new(device, lattice, Order::native()).unwrap(), noise(lattice, 1));
    let mut field = upload(device, lattice, &[&psi, &psi]);
    assert_refused(transfer.import(&mut field, &[Array::new(&psi)]), "3072 bytes in all are given where 6144");
    assert_refused(transfer.import(&mut field, &[Array::new(&psi[1..])]), "a multiple of 3072");
    assert_refused(transfer.import(&mut field, &[Array::new(&cast_slice::<_, u8>(&psi)[4..])]), "aligned");
    assert_refused(transfer.import_new(Kind::Doublet, Sites::All, &[Array::new(&psi)]), "a multiple of 6144");
    assert_refused(transfer.import_new(Kind::Spinor, Sites::All, &[]), "0 bytes");
    assert_refused(transfer.import_new(Kind::Phases, Sites::All, &[Array::new(&psi)]), "one of quarks");
    assert_refused(transfer.export(&upload(device, other, &[&noise(other, 1)]), &mut []), "4x4x4x4 lattice");
    // SAFETY: the slice is there to be read, and the stream is the default one.
    let misplaced = unsafe { Array::from_raw(psi.as_ptr().cast(), 3072, Location::Gpu(Stream(0))) };
    assert_refused(transfer.import_new(Kind::Spinor, Sites::All, &[misplaced]), "GPU's memory");

    for bad in [f64::NAN, f64::INFINITY] {
        let mut links = vec![0.5; transfer.gauge_bytes() / 8];
        links[100] = bad;
        assert_refused(transfer.import_gauge(&[Array::new(&links)]), "NaN");
    }
    let (mut repeated, reversed) = (table(lattice), table(lattice).iter().map(|place| 15 - place).collect());
    repeated[0] = repeated[3];
    for (ipt, words) in [(table(other), "256 entries"), (repeated, "of its own"), (reversed, "even ones first")] {
        assert_refused(Transfer::new(device, lattice, Order::openqcd(ipt)), words);
    }
    assert_refused(Transfer::new(device, lattice, Order { angles: [f64::NAN; 4], ..Order::native() }), "finite");
}

#[test]
#[ignore = "needs a GPU"]
fn arrays_on_a_gpu_stay_there_on_any_stream() {
    let (device, lattice) = (Device::gpu(0).unwrap(), lattice([16, 12, 10, 8]));
    let other = Device::gpu(0).unwrap();
    let transfer = Transfer::new(&device, lattice, Order::tmlqcd()).unwrap();
    let (psi, bytes) = (noise(lattice, 1), transfer.column_bytes(Kind::Spinor, Sites::All));
    let field = upload(&device, lattice, &[&psi]);
    // The array belongs to another device's stream, as a caller's would, and nothing but events orders the two.
    let (mut array, theirs) =
        (DeviceArray::zeros(&other, bytes).unwrap(), Transfer::new(&other, lattice, Order::tmlqcd()).unwrap());
    transfer.export(&field, &mut [array.as_array_mut()]).unwrap();
    let there = theirs.import_new(Kind::Spinor, Sites::All, &[array.as_array()]).unwrap();
    assert_close(&there.download(0).unwrap(), &psi, 1e-15);

    other.synchronize().unwrap();
    // SAFETY: the array is large enough, nothing else uses it, and the stream is the default one.
    let on_default = unsafe { Array::from_raw(array.address() as *const u8, bytes, Location::Gpu(Stream(0))) };
    let back = transfer.import_new(Kind::Spinor, Sites::All, &[on_default]).unwrap();
    assert_close(&back.download(0).unwrap(), &psi, 1e-15);
}

#[test]
#[ignore = "needs g++, and NVRTC 12 and 13"]
fn the_cuda_that_reorders_compiles_and_gives_the_bits_of_the_cpu() {
    let (device, lattice) = (Device::cpu().unwrap(), lattice([6, 2, 10, 4]));
    let (orders, links) = (orders(lattice), random::gauge(lattice, 1.0, 1).unwrap());
    let compilers = [(12, 70), (13, 90)].map(|(major, card)| (Nvrtc::find(major, card).unwrap(), card));
    // Exports each plane of a field on the GPU's layout, and imports it again.
    let check = |order: &Order, contents: &[Content], sites: Sites, field: Packed, wanted: Vec<u64>| {
        let routes: Vec<_> =
            contents.iter().map(|&c| Route::new(order, c, (lattice.into(), sites), field.0.order()).unwrap()).collect();
        let (mut array, mut halves) = (vec![u64::MAX; wanted.len()], field.1.clone());
        for direction in [Direction::Export, Direction::Import] {
            let source = Reorder(&routes[0], direction).source();
            for (nvrtc, card) in &compilers {
                assert!(nvrtc.compile(&source, *card).unwrap().log.contains(" 0 bytes stack frame"));
            }
            let compiled = HostKernel::new(&source, Reorder::NAME);
            for (plane, route) in routes.iter().enumerate() {
                let (kernel, words) = (Reorder(route, direction), field.0.plane_words() / 4);
                let mut addresses = [0; 2];
                for (address, &parity) in addresses.iter_mut().zip(sites.parities()) {
                    let half = &mut halves[parity as usize][plane * words..][..words];
                    if direction == Direction::Import {
                        half.fill(0);
                    }
                    *address = half.as_mut_ptr() as u64;
                }
                let tables = [
                    route.places().as_ptr() as u64,
                    route.phases().first().map_or(0, |_| route.phases().as_ptr() as u64),
                ];
                let arguments = kernel.arguments(addresses, array.as_mut_ptr() as u64, tables, 1.0);
                compiled.run([kernel.grid(), Reorder::THREADS], &arguments);
            }
        }
        assert!(array == wanted, "{order:?}");
        let limit = if order.precision == Precision::F64 { 1e-15 } else { 1e-7 };
        assert!(relative_error(&halves.concat(), &field.1.concat()) < limit, "{order:?}");
    };

    let psi = |site| random::spinor(1, 0, lattice.index(site));
    for (order, kind, sites) in [
        (&orders[0], Kind::Spinor, Sites::All),
        (&orders[4], Kind::Spinor, Sites::Odd),
        (&orders[1], Kind::Colours, Sites::All),
    ] {
        let mut field = SpinorField::of_kind(kind, &device, lattice, sites, 1, Double2).unwrap();
        let shape = Shape { kind, format: Double2.any(), columns: 1 };
        let (content, packed) = if kind == Kind::Spinor {
            field.fill(|_, site| psi(site)).unwrap();
            (Content::Spinor, Packed::new(lattice, shape, |_, site| psi(site).to_record()))
        } else {
            field.fill(|_, site| psi(site)[0]).unwrap();
            (Content::Colours, Packed::new(lattice, shape, |_, site| psi(site)[0].to_record()))
        };
        let transfer = Transfer::new(&device, lattice, order.clone()).unwrap();
        check(order, &[content], sites, packed, exported(&transfer, &field));
    }
    let packed = Packed::new(lattice, link_shape(Double2.any(), Compression::Rows18), |axis, site| {
        from_fn(|i| cast_slice(links.link(site, axis)).get(i).copied().unwrap_or(0.0))
    });
    let transfer = Transfer::new(&device, lattice, orders[2].clone()).unwrap();
    let contents = [0, 1, 2, 3].map(|axis| Content::Link { step: Step::forward(axis), length: 1 });
    let wanted = exported_gauge(&transfer, &GaugeField::upload(&device, &links).unwrap());
    check(&orders[2], &contents, Sites::All, packed, wanted);
}
