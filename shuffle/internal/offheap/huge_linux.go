package offheap

import "golang.org/x/sys/unix"

func adviseHuge(pages []byte) {
	_ = unix.Madvise(pages, unix.MADV_HUGEPAGE) // only a hint: a kernel without huge pages is just slower
}
