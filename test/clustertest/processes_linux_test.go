package clustertest

import (
	"bytes"
	"os"
	"os/exec"
	"runtime"
	"testing"
)

// Until it has become its command, a new process shares its parent's memory and shows all of it as its own.
func TestAProcessThatIsStartingIsNotCountedAsASecondParent(t *testing.T) {
	if !oneAddressSpace(os.Getpid(), os.Getpid()) {
		t.Skip("needs kcmp, which this kernel lacks or refuses")
	}
	held := bytes.Repeat([]byte{1}, 64<<20)
	done := make(chan error, 1)
	go func() {
		var err error
		for i := 0; i < 300 && err == nil; i++ {
			err = exec.Command("true").Run()
		}
		done <- err
	}()
	var most int64
	for len(done) == 0 {
		before, all, after := Resident(os.Getpid()), Resident(Family(os.Getpid())...), Resident(os.Getpid())
		most = max(most, all-max(before, after))
	}
	if err := <-done; err != nil || most > int64(len(held))/2 {
		t.Errorf("the children held %d bytes, %v", most, err)
	}
	if own := Resident(Family(os.Getpid())...); own < int64(len(held)) {
		t.Errorf("the parent holds only %d bytes", own)
	}
	runtime.KeepAlive(held)
}
