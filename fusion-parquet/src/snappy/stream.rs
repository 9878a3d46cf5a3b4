//! A position in a Snappy stream, and the checked reading of one tag.

pub struct Stream<'a> {
    pub input: &'a [u8],
    pub output: &'a mut [u8],
    pub read: usize,
    pub written: usize,
}

impl<'a> Stream<'a> {
    pub fn new(input: &'a [u8], output: &'a mut [u8]) -> Option<Self> {
        let output = output.get_mut(..snap::raw::decompress_len(input).ok()?)?;
        let read = input.iter().position(|&byte| byte < 0x80)? + 1;
        Some(Stream { input, output, read, written: 0 })
    }

    pub fn is_done(&self) -> bool {
        self.read >= self.input.len()
    }

    /// Reads the tags that are left, and returns the bytes written.
    pub fn finish(mut self) -> Option<usize> {
        while !self.is_done() {
            self.one_tag()?;
        }
        (self.written == self.output.len()).then_some(self.written)
    }

    #[inline(always)]
    fn number(&mut self, bytes: usize) -> Option<usize> {
        let digits = self.input.get(self.read..self.read + bytes)?;
        self.read += bytes;
        Some(digits.iter().rfold(0, |number, &digit| number << 8 | usize::from(digit)))
    }

    #[inline(always)]
    pub fn one_tag(&mut self) -> Option<()> {
        let tag = self.number(1)?;
        let (len, distance) = match (tag & 3, tag >> 2) {
            (0, short @ ..60) => return self.literal(short + 1),
            (0, long) => return self.number(long - 59).and_then(|len| self.literal(len + 1)),
            (1, upper) => (4 + (upper & 7), (upper >> 3) << 8 | self.number(1)?),
            (2, upper) => (upper + 1, self.number(2)?),
            (_, upper) => (upper + 1, self.number(4)?),
        };
        let from = self.written.checked_sub(distance).filter(|_| distance > 0)?;
        let span = self.output.get_mut(from..self.written + len)?;
        match distance >= len {
            true => span.copy_within(..len, distance),
            false => (0..len).for_each(|at| span[distance + at] = span[at]),
        }
        self.written += len;
        Some(())
    }

    #[inline(always)]
    fn literal(&mut self, len: usize) -> Option<()> {
        let bytes = self.input.get(self.read..self.read + len)?;
        self.output.get_mut(self.written..self.written + len)?.copy_from_slice(bytes);
        (self.read, self.written) = (self.read + len, self.written + len);
        Some(())
    }
}
