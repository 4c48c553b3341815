package key

import (
	"bytes"
	"fmt"
	"testing"
)

func TestAHashDependsOnEveryByteOnTheLengthAndOnTheSecret(t *testing.T) {
	seen := map[string]string{}
	for _, secret := range [][16]byte{{1}, {2}} {
		h, err := NewHasher(secret)
		if err != nil {
			t.Fatal(err)
		}
		add := func(key []byte, changed int) {
			name, hash := fmt.Sprintf("%d bytes, changed at %d, under %d", len(key), changed, secret[0]), h.Append(nil, key)
			if other, taken := seen[string(hash)]; taken || len(hash) != 16 || !bytes.Equal(hash, h.Append(nil, key)) {
				t.Fatalf("%s has the hash %x, as has %q", name, hash, other)
			}
			seen[string(hash)] = name
		}
		zeros := make([]byte, 2*blockSize+23)
		for n := range zeros {
			add(zeros[:n], -1)
			zeros[n] = 0x80
			add(zeros, n)
			zeros[n] = 0
		}
	}
}
