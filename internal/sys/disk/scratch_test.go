package disk

import (
	"slices"
	"testing"
)

func TestScratchIsNotInMemoryByDefault(t *testing.T) {
	home := t.TempDir()
	if !inMemory("/dev/shm") || inMemory(home) || inMemory("/var/tmp") {
		t.Skip("needs a tmpfs at /dev/shm, and temporary folders on a disk")
	}
	t.Setenv("HOME", home)
	t.Setenv("XDG_CACHE_HOME", "")
	t.Setenv("TMPDIR", "/dev/shm")
	const dataDir = "/dev/shm/not/yet/made"
	for _, dir := range slices.Concat(NodeScratch(nil, dataDir), RunScratch(nil)) {
		if inMemory(dir) {
			t.Errorf("%s is in memory", dir)
		}
	}
	given := []string{"/dev/shm"}
	if got := slices.Concat(NodeScratch(given, dataDir), RunScratch(given)); !slices.Equal(got, []string{"/dev/shm", "/dev/shm"}) {
		t.Errorf("a tmpfs that was asked for became %q", got)
	}
}

func TestAnAccountWithoutAHomeHasScratchSpace(t *testing.T) {
	t.Setenv("HOME", "")
	t.Setenv("XDG_CACHE_HOME", "")
	if dir := RunScratch(nil)[0]; !writable(dir) {
		t.Errorf("%q cannot be written", dir)
	}
}
