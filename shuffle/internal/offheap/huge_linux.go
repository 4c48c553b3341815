package offheap

import "golang.org/x/sys/unix"

func advise(pages []byte, huge bool) {
	advice := unix.MADV_NOHUGEPAGE
	if huge {
		advice = unix.MADV_HUGEPAGE
	}
	_ = unix.Madvise(pages, advice) // only a hint: a kernel without huge pages is just slower
}
