package key

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/binary"
	"math/bits"
	"slices"
)

// A Hasher turns keys into hashes of 16 bytes. For someone who does not know its secret, any two keys of up to a megabyte
// have the same hash with a chance of about 2^-112. It belongs to one goroutine.
//
// The hash is GCM's tag. A long key is first shortened by NH, the faster universal hash on which UMAC and VMAC are built.
type Hasher struct {
	gcm cipher.AEAD
	// words are the secrets of two independent NH functions: four words for each 16 bytes of a block.
	words [blockSize / 16][4]uint64
	// The nonces differ, so that the hash of a shortened key is unrelated to that of a key with the same bytes.
	shortNonce, longNonce [12]byte
	shortened             []byte
}

// NH turns each block of a key of at least minLong bytes into 32 bytes.
const blockSize, minLong = 2048, 128

// NewHasher returns the hash function that a secret selects.
func NewHasher(secret [16]byte) (*Hasher, error) {
	block, err := aes.NewCipher(secret[:])
	if err != nil {
		return nil, err
	}
	h := &Hasher{longNonce: [12]byte{1}}
	stream := make([]byte, 2*blockSize)
	cipher.NewCTR(block, []byte{2, aes.BlockSize - 1: 0}).XORKeyStream(stream, stream)
	for i := range len(stream) / 8 {
		h.words[i/4][i%4] = binary.LittleEndian.Uint64(stream[8*i:])
	}
	h.gcm, err = cipher.NewGCM(block)
	return h, err
}

// Append appends a key's hash.
func (h *Hasher) Append(dst, key []byte) []byte {
	if len(key) < minLong {
		return h.gcm.Seal(dst, h.shortNonce[:], nil, key)
	}
	whole := len(key) / 16 * 16
	h.shortened = binary.LittleEndian.AppendUint64(h.shortened[:0], uint64(len(key)))
	for block := range slices.Chunk(key[:whole], blockSize) {
		h.shortened = h.appendNH(h.shortened, block)
	}
	h.shortened = append(h.shortened, key[whole:]...)
	return h.gcm.Seal(dst, h.longNonce[:], nil, h.shortened)
}

// appendNH appends two sums of products, each of which two different blocks share with a chance of 2^-64.
func (h *Hasher) appendNH(dst, block []byte) []byte {
	var aHigh, aLow, bHigh, bLow uint64
	for i := range h.words[:len(block)/16] {
		pair, words := block[16*i:][:16], &h.words[i]
		x, y := binary.LittleEndian.Uint64(pair), binary.LittleEndian.Uint64(pair[8:])
		aHigh, aLow = addProduct(aHigh, aLow, x+words[0], y+words[1])
		bHigh, bLow = addProduct(bHigh, bLow, x+words[2], y+words[3])
	}
	for _, word := range [...]uint64{aHigh, aLow, bHigh, bLow} {
		dst = binary.LittleEndian.AppendUint64(dst, word)
	}
	return dst
}

// addProduct adds x times y to a number of 128 bits.
func addProduct(high, low, x, y uint64) (_, _ uint64) {
	productHigh, productLow := bits.Mul64(x, y)
	low, carry := bits.Add64(low, productLow, 0)
	high, _ = bits.Add64(high, productHigh, carry)
	return high, low
}
