//! Formats what a kernel gives to `printf`. The C library does each conversion.

use std::ffi::{CStr, CString, c_int};

/// The most that a width or precision may be.
const MAX_FIELD: u64 = 1 << 20;

/// What a conversion takes from the arguments.
#[derive(Clone, Copy, PartialEq)]
enum Value {
    Int,
    Long,
    Double,
    Pointer,
    /// The address of a string, which the kernel sends later.
    Text,
    /// `%n`, whose address the host cannot write to.
    Ignored,
}

impl Value {
    fn size(self) -> usize {
        if self == Self::Int { 4 } else { 8 }
    }
}

/// A width or precision.
#[derive(Clone, Copy)]
enum Number {
    Written(u64),
    /// `*`, with the offset of its argument.
    Argument(usize),
}

struct Conversion<'a> {
    flags: &'a [u8],
    width: Option<Number>,
    precision: Option<Number>,
    /// The length modifier for the host.
    length: &'a [u8],
    letter: u8,
    value: Value,
    offset: usize,
}

enum Piece<'a> {
    Text(&'a [u8]),
    Conversion(Conversion<'a>),
}

/// Reads a format piece by piece, and works out where each argument lies.
#[derive(Clone)]
pub struct Format<'a> {
    rest: &'a [u8],
    /// Whether arguments follow each other without padding.
    is_packed: bool,
    end: usize,
}

struct Pieces<'a>(Format<'a>);

impl<'a> Iterator for Pieces<'a> {
    type Item = Piece<'a>;

    fn next(&mut self) -> Option<Piece<'a>> {
        let format = &mut self.0;
        let (start, end) = (format.rest, format.end);
        if !format.skip(b'%') {
            let text = format.take_while(|byte| byte != b'%');
            return (!text.is_empty()).then_some(Piece::Text(text));
        }
        if format.skip(b'%') {
            return Some(Piece::Text(b"%"));
        }
        Some(format.conversion().map_or_else(
            || {
                // An unknown conversion takes no argument, and prints as it was written.
                format.end = end;
                Piece::Text(&start[..start.len() - format.rest.len()])
            },
            Piece::Conversion,
        ))
    }
}

impl<'a> Format<'a> {
    pub fn new(text: &'a CStr, is_packed: bool) -> Self {
        Self {
            rest: text.to_bytes(),
            is_packed,
            end: 0,
        }
    }

    fn skip(&mut self, byte: u8) -> bool {
        let rest = self.rest.strip_prefix(&[byte]);
        rest.inspect(|rest| self.rest = rest).is_some()
    }

    fn take_while(&mut self, is_wanted: impl Fn(u8) -> bool) -> &'a [u8] {
        let count = self
            .rest
            .iter()
            .take_while(|&&byte| is_wanted(byte))
            .count();
        self.rest.split_off(..count).unwrap_or_default()
    }

    /// The offset of the next argument.
    fn place(&mut self, value: Value) -> usize {
        let start = self
            .end
            .next_multiple_of(if self.is_packed { 1 } else { value.size() });
        self.end = start + value.size();
        start
    }

    fn number(&mut self) -> Option<Number> {
        if self.skip(b'*') {
            return Some(Number::Argument(self.place(Value::Int)));
        }
        let digits = self.take_while(|byte| byte.is_ascii_digit());
        let value = digits.iter().map(|digit| u64::from(digit - b'0'));
        let value = value.reduce(|all, digit| all.saturating_mul(10).saturating_add(digit));
        value.map(Number::Written)
    }

    fn conversion(&mut self) -> Option<Conversion<'a>> {
        let flags = self.take_while(|byte| b"-+ #0'".contains(&byte));
        let width = self.number();
        let precision = self
            .skip(b'.')
            .then(|| self.number().unwrap_or(Number::Written(0)));
        let written = self.take_while(|byte| b"hljztL".contains(&byte));
        let &letter = self.rest.split_off_first()?;
        let (value, length) = match letter {
            b'd' | b'i' | b'o' | b'u' | b'x' | b'X' | b'b' | b'B' => match written {
                b"" | b"h" | b"hh" => (Value::Int, written),
                _ => (Value::Long, &b"ll"[..]),
            },
            b'c' => (Value::Int, &b""[..]),
            // On these GPUs `long double` is `double`.
            b'a' | b'A' | b'e' | b'E' | b'f' | b'F' | b'g' | b'G' => (Value::Double, &b""[..]),
            b'p' => (Value::Pointer, &b""[..]),
            b's' => (Value::Text, &b""[..]),
            b'n' => (Value::Ignored, &b""[..]),
            _ => return None,
        };
        Some(Conversion {
            flags,
            width,
            precision,
            length,
            letter,
            value,
            offset: self.place(value),
        })
    }

    /// How many bytes of arguments it takes.
    pub fn argument_bytes(&self) -> usize {
        let mut pieces = Pieces(self.clone());
        pieces.by_ref().for_each(drop);
        pieces.0.end
    }

    /// Formats a call whose arguments are read one by one from `rest`: each in eight bytes, and
    /// strings inline.
    pub fn render_words(format: &CStr, rest: &mut &[u8], limit: usize) -> Result<Vec<u8>, String> {
        let (format, mut arguments, mut strings) =
            (Format::new(format, true), Vec::new(), Vec::new());
        for piece in Pieces(format.clone()) {
            let Piece::Conversion(it) = piece else {
                continue;
            };
            let numbers = [it.width, it.precision].into_iter();
            let stars = numbers.filter(|it| matches!(it, Some(Number::Argument(_))));
            for value in stars.map(|_| Value::Int).chain([it.value]) {
                let word = match value {
                    Value::Text => take_string(rest).map(|text| {
                        strings.push(text.to_owned());
                        &[1; 8][..]
                    }),
                    _ => rest.split_off(..8),
                };
                let word = word.ok_or("has fewer arguments than its format takes")?;
                arguments.extend(&word[..value.size()]);
            }
        }
        format.render(&arguments, &strings, limit)
    }

    /// The device address of each string that is not null, in order.
    pub fn string_addresses(&self, arguments: &[u8]) -> Vec<u64> {
        let address = |piece| match piece {
            Piece::Conversion(it) if it.value == Value::Text => word(arguments, it.offset, 8),
            _ => None,
        };
        let addresses = Pieces(self.clone()).filter_map(address);
        addresses.filter(|&address| address != 0).collect()
    }

    /// The text, or what is wrong with the request. `strings` are those at the addresses.
    pub fn render(
        &self,
        arguments: &[u8],
        strings: &[CString],
        limit: usize,
    ) -> Result<Vec<u8>, String> {
        let wanted = self.argument_bytes();
        if arguments.len() < wanted {
            let given = arguments.len();
            return Err(format!(
                "has {given} bytes of arguments, but its format takes {wanted}"
            ));
        }
        let (mut text, mut strings) = (Vec::new(), strings.iter());
        for piece in Pieces(self.clone()) {
            match piece {
                Piece::Text(plain) => text.extend(plain),
                Piece::Conversion(it) => it.render(arguments, &mut strings, &mut text)?,
            }
            if text.len() > limit {
                return Err(format!("prints more than the limit of {limit} bytes"));
            }
        }
        Ok(text)
    }
}

/// Takes a string that is padded to whole words.
pub fn take_string<'a>(rest: &mut &'a [u8]) -> Option<&'a CStr> {
    let text = CStr::from_bytes_until_nul(rest).ok()?;
    *rest = &rest[rest.len().min((text.count_bytes() + 1).next_multiple_of(8))..];
    Some(text)
}

fn word(arguments: &[u8], offset: usize, size: usize) -> Option<u64> {
    let mut bytes = [0; 8];
    bytes[..size].copy_from_slice(arguments.get(offset..offset + size)?);
    Some(u64::from_le_bytes(bytes))
}

impl Conversion<'_> {
    fn render<'s>(
        &self,
        arguments: &[u8],
        strings: &mut impl Iterator<Item = &'s CString>,
        text: &mut Vec<u8>,
    ) -> Result<(), String> {
        let argument = |offset, size| word(arguments, offset, size).unwrap_or(0);
        let number = |number: Option<Number>, absent: i64| match number {
            None => absent,
            Some(Number::Written(value)) => value.try_into().unwrap_or(i64::MAX),
            Some(Number::Argument(offset)) => (argument(offset, 4) as i32).into(),
        };
        let (width, precision) = (number(self.width, 0), number(self.precision, -1).max(-1));
        // A string's precision only cuts it short.
        let padding = if self.value == Value::Text {
            0
        } else {
            precision.max(0) as u64
        };
        let largest = width.unsigned_abs().max(padding);
        if largest > MAX_FIELD {
            return Err(format!(
                "has a field of {largest} characters; the limit is {MAX_FIELD}"
            ));
        }
        let (width, precision) = (width as c_int, precision.try_into().unwrap_or(c_int::MAX));
        let format = [b"%", self.flags, b"*.*", self.length, &[self.letter, 0]].concat();
        let bits = argument(self.offset, self.value.size());
        let string = match self.value {
            Value::Ignored => return Ok(()),
            Value::Text if bits != 0 => strings.next().map_or(c"", CString::as_c_str),
            _ => c"(null)",
        };
        // SAFETY: the format is one conversion, which takes two numbers and a value of that type.
        let print = |to: &mut [u8]| unsafe {
            let (format, room, to) = (format.as_ptr().cast(), to.len(), to.as_mut_ptr().cast());
            match self.value {
                Value::Int => libc::snprintf(to, room, format, width, precision, bits as c_int),
                Value::Double => {
                    libc::snprintf(to, room, format, width, precision, f64::from_bits(bits))
                }
                Value::Text => libc::snprintf(to, room, format, width, precision, string.as_ptr()),
                _ => libc::snprintf(to, room, format, width, precision, bits),
            }
        };
        let (start, length) = (text.len(), print(&mut []).max(0) as usize);
        text.resize(start + length + 1, 0);
        print(&mut text[start..]);
        text.pop();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn render(format: &CStr, arguments: &[&[u8]], strings: &[&CStr]) -> Result<String, String> {
        let strings: Vec<_> = strings.iter().map(|&it| it.to_owned()).collect();
        let text = Format::new(format, true).render(&arguments.concat(), &strings, 1 << 21)?;
        Ok(String::from_utf8(text).unwrap())
    }

    #[test]
    fn arguments_are_padded_unless_packed() {
        let size = |format, is_packed| Format::new(format, is_packed).argument_bytes();
        assert_eq!(size(c"%d %f %s %ld %c %s", true), 40);
        assert_eq!(size(c"%d %f %s %ld %c %s", false), 48);
        assert_eq!(size(c"%*.*Lf %hhx %n %zu", true), 36);
        assert_eq!(size(c"%% %*y %2$d %", true), 0);
    }

    #[test]
    fn conversions_print_as_in_c() {
        let (int, long) = (i32::to_le_bytes, i64::to_le_bytes);
        let arguments: [&[u8]; 9] = [
            &int(-6),
            &int(2),
            &2.567_f64.to_le_bytes(),
            &int(0x1ff),
            &long(0),
            &long(1),
            &long(0x1000),
            &long(-1),
            &int(65),
        ];
        assert_eq!(
            render(
                c"[%*.*Lf] %#hhx %s %.2s%n %lu %c 100%% %y %2$d %",
                &arguments,
                &[c"abc"]
            ),
            Ok("[2.57  ] 0xff (null) ab 18446744073709551615 A 100% %y %2$d %".into())
        );
    }

    #[test]
    fn missing_arguments_and_huge_output_are_refused() {
        let problem = |format, arguments: &[&[u8]]| render(format, arguments, &[]).unwrap_err();
        assert!(problem(c"%f", &[&[0; 4]]).contains("takes 8"));
        assert!(problem(c"%.99999999999999999999999f", &[&[0; 8]]).contains("field"));
        assert!(problem(c"%*d", &[&i32::MIN.to_le_bytes(), &[0; 4]]).contains("field"));
        assert!(problem(c"%999999d%999999d%999999d", &[&[0; 12]]).contains("limit"));
    }
}
