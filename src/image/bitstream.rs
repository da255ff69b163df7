//! The container format of LLVM bitcode: nested blocks of records.

/// How wide an entry's id is outside any block.
const OUTER_WIDTH: u32 = 2;
/// Far more than any record that comes before a module's triple.
const MAX_OPERANDS: u64 = 1 << 20;
const CHAR6: &[u8; 64] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";

/// One field of an abbreviation.
#[derive(Clone, Copy)]
enum Field {
    Literal(u64),
    Fixed(u32),
    Variable(u32),
    /// Of the field that follows.
    Array,
    Char6,
}

pub enum Entry<'a> {
    Block(u64, Block<'a>),
    /// A code, and then its operands.
    Record(Vec<u64>),
}

/// Yields entries until its end, or until one cannot be read. Blobs, and abbreviations that other
/// blocks define, cannot.
pub struct Block<'a> {
    bytes: &'a [u8],
    bit: usize,
    width: u32,
    abbreviations: Vec<Vec<Field>>,
    /// Whether the file has as many bytes as the block says.
    pub is_whole: bool,
}

impl<'a> Block<'a> {
    /// For what follows a file's magic number.
    pub fn outermost(bytes: &'a [u8]) -> Self {
        Self::new(bytes, OUTER_WIDTH, true)
    }

    fn new(bytes: &'a [u8], width: u32, is_whole: bool) -> Self {
        Self {
            bytes,
            bit: 0,
            width,
            abbreviations: Vec::new(),
            is_whole,
        }
    }

    fn fixed(&mut self, width: u32) -> Option<u64> {
        (0..width).try_fold(0, |value, place| {
            let bit = self.bytes.get(self.bit / 8)? >> (self.bit % 8) & 1;
            self.bit += 1;
            Some(value | u64::from(bit).checked_shl(place)?)
        })
    }

    /// Each chunk's top bit says that another follows.
    fn variable(&mut self, width: u32) -> Option<u64> {
        let (mut value, payload) = (0, width.checked_sub(1).filter(|&bits| bits > 0)?);
        for shift in (0..u64::BITS).step_by(payload as usize) {
            value |= self.fixed(payload)? << shift;
            if self.fixed(1)? == 0 {
                return Some(value);
            }
        }
        None
    }

    /// Of things that each take at least a bit, or else could be made up without end.
    fn count(&mut self, width: u32) -> Option<u64> {
        self.variable(width).filter(|&count| count <= MAX_OPERANDS)
    }

    fn inner_block(&mut self) -> Option<Entry<'a>> {
        let (id, width) = (self.variable(8)?, self.variable(4)?.try_into().ok()?);
        self.bit = self.bit.next_multiple_of(32);
        let size = 4 * self.fixed(32)? as usize;
        let rest = &self.bytes[self.bit / 8..];
        self.bit += 8 * size;
        let inner = Self::new(rest.get(..size).unwrap_or(rest), width, size <= rest.len());
        Some(Entry::Block(id, inner))
    }

    fn field(&mut self) -> Option<Field> {
        if self.fixed(1)? == 1 {
            return Some(Field::Literal(self.variable(8)?));
        }
        Some(match self.fixed(3)? {
            1 => Field::Fixed(self.variable(5)?.try_into().ok()?),
            2 => Field::Variable(self.variable(5)?.try_into().ok()?),
            3 => Field::Array,
            4 => Field::Char6,
            _ => return None,
        })
    }

    fn scalar(&mut self, field: Field) -> Option<u64> {
        match field {
            Field::Literal(value) => Some(value),
            Field::Fixed(width) => self.fixed(width),
            Field::Variable(width) => self.variable(width),
            Field::Char6 => Some(CHAR6[self.fixed(6)? as usize].into()),
            Field::Array => None,
        }
    }

    fn abbreviated(&mut self, fields: &[Field]) -> Option<Vec<u64>> {
        let (scalars, element) = match *fields {
            [ref scalars @ .., Field::Array, element] => (scalars, Some(element)),
            _ => (fields, None),
        };
        let mut values = (scalars.iter().map(|&it| self.scalar(it))).collect::<Option<Vec<_>>>()?;
        if let Some(element) = element {
            for _ in 0..self.count(6)? {
                let before = self.bit;
                values.push(self.scalar(element).filter(|_| self.bit > before)?);
            }
        }
        Some(values)
    }
}

impl<'a> Iterator for Block<'a> {
    type Item = Entry<'a>;

    fn next(&mut self) -> Option<Entry<'a>> {
        /// Real ones have about twenty fields at most.
        const MAX_FIELDS: u64 = 64;
        loop {
            match self.fixed(self.width)? {
                0 => return None,
                1 => return self.inner_block(),
                2 => {
                    let count = self.count(5).filter(|&count| count <= MAX_FIELDS)?;
                    let fields = (0..count).map(|_| self.field()).collect::<Option<_>>()?;
                    self.abbreviations.push(fields);
                }
                3 => {
                    let (code, count) = (self.variable(6), self.count(6)?);
                    let operands = (0..count).map(|_| self.variable(6));
                    let values: Option<_> = [code].into_iter().chain(operands).collect();
                    return values.map(Entry::Record);
                }
                id => {
                    let fields = self.abbreviations.get(id as usize - 4)?.clone();
                    return self.abbreviated(&fields).map(Entry::Record);
                }
            }
        }
    }
}
