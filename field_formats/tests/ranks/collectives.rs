//! Calls that all ranks make, above all when one of them fails.

use crate::{jobs::job, seeded};
use proptest::{collection::vec, option, prelude::*, sample::Index};
use quarkstream_field_formats::ranks::RankError;
use std::sync::Barrier;

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn gather_keeps_the_order_of_the_ranks(size in 1..9_usize, len in 0..5_usize) {
        let all = job(size, |ranks| ranks.gather(&Vec::from_iter(ranks.rank() * len..(ranks.rank() + 1) * len)));
        prop_assert_eq!(all, vec![Ok(Vec::from_iter(0..size * len)); size]);
    }

    #[test]
    fn broadcast_gives_the_bytes_of_one_rank(bytes in vec(vec(any::<u8>(), 0..9), 1..9), from: Index) {
        let from = from.index(bytes.len());
        let all = job(bytes.len(), |ranks| ranks.broadcast(from, &bytes[ranks.rank()]));
        prop_assert_eq!(all, vec![Ok(bytes[from].clone()); bytes.len()]);
    }

    #[test]
    fn agree_spreads_the_first_failure(failures in vec(option::weighted(0.25, any::<String>()), 1..9)) {
        let own = |rank: usize| failures[rank].clone().map_or(Ok(rank), |text| Err(RankError::WrongPart(text)));
        let first = failures.iter().enumerate().find_map(|(rank, text)| Some((rank, text.clone()?)));
        let elsewhere = first.map(|(rank, message)| RankError::Elsewhere { rank, message });
        // Twice, since a stray message would spoil the second call.
        let all = job(failures.len(), |ranks| [(); 2].map(|()| ranks.agree(own(ranks.rank()))));
        for (rank, [once, twice]) in all.into_iter().enumerate() {
            let expected = own(rank).and_then(|value| elsewhere.clone().map_or(Ok(value), Err));
            prop_assert_eq!([&once, &twice], [&expected; 2]);
        }
    }
}

#[test]
fn a_difference_is_named_on_all_ranks() {
    assert_eq!(job(3, |ranks| ranks.require_same("the mass", "0.1")), vec![Ok(()); 3]);
    for outcome in job(3, |ranks| ranks.require_same("the mass", ["0.1", "0.1", "0.2"][ranks.rank()])) {
        assert_eq!(outcome.unwrap_err().to_string(), "the ranks differ in the mass; rank 0: 0.1; rank 2: 0.2");
    }
}

#[test]
fn messages_arrive_in_order_after_the_work_in_between() {
    for size in [1, 2, 5] {
        job(size, |ranks| {
            let (rank, mut calls) = (ranks.rank(), 0);
            let (ahead, behind) = ((rank + 1) % size, (rank + size - 1) % size);
            let (mut first, mut second) = ([0], [0; 2]);
            let sends = [(ahead, &[rank as u8][..]), (ahead, &[7, 8])];
            let receives = &mut [(behind, &mut first[..]), (behind, &mut second)];
            ranks.communicator().exchange(&sends, receives, &mut || calls += 1).unwrap();
            assert_eq!((first, second, calls), ([behind as u8], [7, 8], 1));
        });
    }
}

#[test]
fn a_rank_outside_the_job_is_an_error() {
    job(2, |ranks| {
        let expected = RankError::NoSuchRank { rank: 2, size: 2 };
        assert_eq!(ranks.broadcast(2, b""), Err(expected.clone()));
        assert_eq!(ranks.communicator().exchange(&[(2, b"")], &mut [], &mut || {}), Err(expected));
    });
}

#[test]
fn a_rank_that_leaves_or_strays_frees_the_others() {
    for (odd_one, len) in (0..4).flat_map(|rank| [None, Some(0), Some(2)].map(|len| (rank, len))) {
        // The barrier keeps a rank that has failed from freeing the others by being dropped.
        let staying = Barrier::new(3 + usize::from(len.is_some()));
        job(4, |ranks| {
            let Some(len) = (if ranks.rank() == odd_one { len } else { Some(1) }) else { return };
            let outcomes = [(); 2].map(|()| ranks.gather(&vec![0_u8; len]));
            staying.wait();
            assert!(outcomes.iter().all(|outcome| matches!(outcome, Err(RankError::Transport(_)))));
        });
    }
}
