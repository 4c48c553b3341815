package store_test

import (
	"os"
	"os/signal"
	"testing"

	"golang.org/x/sys/unix"

	. "github.com/shuffled/shuffled/internal/data/store/storetest"
)

func TestALeasedFileIsWaitedFor(t *testing.T) {
	p := PlainPlace(t)
	p.Write("lent", "content")
	file := p.File("lent")
	holder, err := os.Open(file.Path)
	if err != nil {
		t.Fatal(err)
	}
	defer holder.Close()
	recalled := make(chan os.Signal, 1)
	signal.Notify(recalled, unix.SIGIO)
	defer signal.Stop(recalled)
	if _, err := unix.FcntlInt(holder.Fd(), unix.F_SETLEASE, unix.F_WRLCK); err != nil {
		t.Skipf("skipped: this file system grants no leases: %v", err)
	}
	go func() {
		<-recalled
		_ = holder.Close()
	}()
	if got, err := p.Read(file, 0, 0); err != nil || got != "content" {
		t.Fatalf("read %q, %v", got, err)
	}
}
