package shuffle

import (
	"bytes"
	"os"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

func TestATinyJobTouchesAlmostNoMemory(t *testing.T) {
	r, splits := newRig(t, 1<<30), [][]record{{{"b", "12345678"}, {"a", "12345678"}}}
	options := Options{Combiner: Combiner{FoldUint64: add}}
	r.reduce(ReduceOptions{Options: options}, r.runMaps(MapOptions{Options: options}, splits), sorted(splits...))

	memory := r.arena.memory
	resident := make([]byte, len(memory)/os.Getpagesize()+1)
	if _, _, errno := unix.Syscall(unix.SYS_MINCORE, uintptr(unsafe.Pointer(&memory[0])), uintptr(len(memory)), uintptr(unsafe.Pointer(&resident[0]))); errno != 0 {
		t.Fatal(errno)
	}
	if touched := bytes.Count(resident, []byte{1}) * os.Getpagesize(); touched == 0 || touched > 1<<20 {
		t.Errorf("%d KiB of the arena were touched", touched>>10)
	}
}
