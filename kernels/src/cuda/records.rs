//! Recording the loads and stores of one record, vector by vector.

use super::{
    Sym,
    policy::Width,
    tape::{Type, WORD},
};
use field_formats::layout::Interleave;

/// The words of the record that is the last of `arguments`. `call` is each load up to the address of its vector.
pub fn load_words<'t>(interleave: Interleave, call: &str, arguments: &[Sym<'t>]) -> Vec<Sym<'t>> {
    let (tape, mut words) = (arguments[0].tape(), Vec::new());
    for vector in interleave.vectors() {
        let Width { held, members, .. } = Width::of(4 * vector.words);
        let loaded = tape.variable(Type::Named(held), format!("{call}@.vector<{held}>({}))", vector.first), arguments);
        words.extend(members.iter().map(|member| tape.inline(WORD, format!("@{member}"), &[loaded])));
    }
    words
}

/// Stores the words of a record. `call` is each store up to the address of its vector.
pub fn store_words<'t>(interleave: Interleave, call: &str, record: Sym<'t>, words: &[Sym<'t>]) {
    for vector in interleave.vectors() {
        let Width { held, members, .. } = Width::of(4 * vector.words);
        let (first, value) = (vector.first, vec!["@"; members.len()].join(", "));
        let store = format!("{call}@.vector<{held}>({first}), {held}{{{value}}});");
        record.tape().statement(store, &[&[record], &words[first..][..vector.words]].concat());
    }
}
