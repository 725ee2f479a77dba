//! Fields of 1 to 31 bits, laid end to end across words from the least significant bit up.

use crate::lane::Word;

/// The word in which a field starts, and its first bit there.
#[inline(always)]
fn start(index: usize, bits: u32) -> (usize, u32) {
    let bit = index * bits as usize;
    (bit / 32, (bit % 32) as u32)
}

/// Makes the low `bits` of `value` field number `index`. Fields must be written in order.
#[inline(always)]
pub fn write<W: Word>(words: &mut [W], index: usize, bits: u32, value: W) {
    let (word, offset) = start(index, bits);
    if matches!(bits, 8 | 16) {
        // The bytes above the field are left for the fields that follow to replace.
        words[word] = match offset {
            0 => value,
            8 => words[word].pick_bytes(value, 0x6540),
            16 => words[word].pick_bytes(value, 0x5410),
            _ => words[word].pick_bytes(value, 0x4210),
        };
        return;
    }
    let field = value & value.bits((1 << bits) - 1);
    words[word] = if offset == 0 { field } else { words[word] | field << offset };
    if offset + bits > 32 {
        words[word + 1] = field >> (32 - offset);
    }
}

/// `background`, with field number `index` in its low `bits`, which must be zero. One or two GPU instructions.
#[inline(always)]
pub fn read<W: Word>(words: &[W], index: usize, bits: u32, background: u32) -> W {
    let (word, offset) = start(index, bits);
    let (low, end) = (words[word], offset + bits);
    match (bits, offset) {
        (8, _) => low.pick_bytes(low.bits(background), 0x7650 + offset as u16 / 8),
        (16, 0) => low.pick_bytes(low.bits(background), 0x7610),
        (16, _) => low.pick_bytes(low.bits(background), 0x7632),
        (_, 0) => low & low.bits((1 << bits) - 1) | low.bits(background),
        _ => {
            // From the top of a word, one funnel shift drops the bits below the field and brings in the background.
            let at_top = match end {
                ..32 => low << (32 - end),
                32 => low,
                _ => low.funnel_right(words[word + 1], end - 32),
            };
            at_top.funnel_right(low.bits(background >> bits), 32 - bits)
        }
    }
}
