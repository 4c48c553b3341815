package sortkey

import "bytes"

// DecodeText appends to dst the text that AppendText put at the start of key, and returns what follows it there.
func DecodeText(dst, key []byte) (text, rest []byte) {
	for {
		zero := bytes.IndexByte(key, 0)
		if dst = append(dst, key[:zero]...); key[zero+1] == 0 {
			return dst, key[zero+2:]
		}
		dst, key = append(dst, 0), key[zero+2:]
	}
}

// DecodeNumber appends to dst the shortest spelling, with no exponent, of the number that AppendNumber or AppendPrinted
// put at the start of key, and returns what follows it there.
func DecodeNumber(dst, key []byte) (text, rest []byte) {
	rest = SkipNumber(key)
	encoded := key[:len(key)-len(rest)-1]
	if key[0] < 0x80 {
		dst, encoded = append(dst, '-'), bytes.Clone(encoded)
		Reverse(encoded)
	}
	whole, digits := int(encoded[0]-0x80), encoded[1:]
	if encoded[0] == 0xFF {
		if digits[0] == infinity {
			return append(dst, "Infinity"...), rest
		}
		whole = 0
		for _, digit := range digits[:9] {
			whole = 10*whole + int(digit-'0')
		}
		digits = digits[9:]
	}
	if dst = append(dst, digits[:whole]...); whole == 0 {
		dst = append(dst, '0')
	}
	if len(digits) > whole {
		dst = append(append(dst, '.'), digits[whole:]...)
	}
	return dst, rest
}
