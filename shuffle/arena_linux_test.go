package shuffle

import (
	"bytes"
	"os"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

func TestATinyJobTouchesAlmostNoMemory(t *testing.T) {
	r, splits := newTestNode(t, 1<<30), [][]record{{{"b", "12345678"}, {"a", "12345678"}}}
	options := Options{Combiner: Combiner{FoldUint64: add}}
	memory := r.arena.memory
	check := func(task string) {
		resident := make([]byte, len(memory)/os.Getpagesize()+1)
		if _, _, errno := unix.Syscall(unix.SYS_MINCORE, uintptr(unsafe.Pointer(&memory[0])), uintptr(len(memory)), uintptr(unsafe.Pointer(&resident[0]))); errno != 0 {
			t.Fatal(errno)
		}
		if touched := bytes.Count(resident, []byte{1}) * os.Getpagesize(); touched == 0 || touched > 512<<10 {
			t.Errorf("the %s touched %d KiB of the arena", task, touched>>10)
		}
	}
	outputs := r.runMaps(MapOptions{Options: options}, splits)
	check("map")
	// The reducer asks for huge pages where the map's small ones lie, and khugepaged may then swap them at any time.
	if err := unix.Madvise(memory, unix.MADV_DONTNEED); err != nil {
		t.Fatal(err)
	}
	r.reduce(ReduceOptions{Options: options}, outputs, sorted(splits...))
	check("reducer")
}
