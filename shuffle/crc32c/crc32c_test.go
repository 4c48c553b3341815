package crc32c

import (
	"hash/crc32"
	"math/rand/v2"
	"testing"
)

func randomBytes(n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func FuzzUpdate(f *testing.F) {
	for _, n := range []int{0, 1, 255, 256, 257, 511, 512, 1000, 1<<16 + 8} {
		f.Add(uint32(n*n), randomBytes(n))
	}
	f.Fuzz(func(t *testing.T, sum uint32, data []byte) {
		if got, want := Update(sum, data), crc32.Update(sum, castagnoli, data); got != want {
			t.Errorf("%d bytes after %08x give %08x, want %08x", len(data), sum, got, want)
		}
	})
}

func BenchmarkUpdate(b *testing.B) {
	data := randomBytes(64 << 10)
	for name, update := range map[string]func(){
		"vectors": func() { Update(0, data) },
		"plain":   func() { crc32.Update(0, castagnoli, data) },
	} {
		b.Run(name, func(b *testing.B) {
			for b.SetBytes(int64(len(data))); b.Loop(); {
				update()
			}
		})
	}
}
