//! The pieces in which numbers pass between a file and a field.

/// The sites in one read or write. Their bytes fit a core's own cache.
pub fn sites_per_piece(site_bytes: usize) -> usize {
    ((288 << 10) / site_bytes).max(1)
}

/// Room in `buffer`, which grows as needed, for the `len` bytes of a file from `offset` on.
pub fn room(buffer: &mut Vec<u8>, offset: u64, len: usize) -> &mut [u8] {
    // On AMD processors the kernel copies several times faster if source and target lie alike in their pages.
    const PAGE: usize = 4096;
    buffer.resize(buffer.len().max(len + PAGE), 0);
    let skipped = (offset as usize).wrapping_sub(buffer.as_ptr().addr()) % PAGE;
    &mut buffer[skipped..][..len]
}
