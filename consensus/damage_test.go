package consensus

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
)

// stopped returns the folder of a server with a snapshot, and entries before and after it.
func stopped(t *testing.T) string {
	g := &group{t: t, timeout: time.Hour}
	a := g.found("a", t.TempDir())
	must(t, a.raft.Snapshot().Error())
	g.commit(a)
	must(t, a.close())
	return a.dir
}

// held is all that Raft can learn from a server's files.
type held struct {
	contents contents
	snapshot raft.SnapshotMeta
}

func read(dir string) (held, error) {
	s, err := openStore(dir, slog.New(slog.DiscardHandler))
	if err != nil {
		return held{}, err
	}
	defer s.Close()
	h := held{contents: s.contents}
	list, err := s.snapshots.List()
	if len(list) > 0 {
		h.snapshot = *list[0]
		h.snapshot.Peers = nil // which only older versions of Raft read
	}
	return h, err
}

func TestEveryCutAndFlipIsRefusedByNameOrChangesNothing(t *testing.T) {
	dir := stopped(t)
	want, err := read(dir)
	must(t, err)
	files, _ := filepath.Glob(filepath.Join(dir, "snapshots", "*", "*"))
	if len(files) != 3 {
		t.Fatalf("the snapshot is %q", files)
	}
	random := rand.New(rand.NewPCG(1, 2))
	for _, path := range append(files, filepath.Join(dir, LogFile)) {
		whole, err := os.ReadFile(path)
		must(t, err)
		check := func(what string, at int) {
			got, err := read(dir)
			if damage, ok := errors.AsType[*DamageError](err); ok && strings.Contains(damage.Error(), filepath.Base(path)) {
				return
			}
			if err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("%s %s at byte %d gives %+v, %v", path, what, at, got, err)
			}
		}
		must(t, os.Remove(path))
		check("removed", 0)
		for at := range whole {
			must(t, os.WriteFile(path, whole[:at], 0o600))
			check("cut", at)
			flipped := bytes.Clone(whole)
			flipped[at] ^= 1 << random.IntN(8)
			must(t, os.WriteFile(path, flipped, 0o600))
			check("flipped", at)
		}
		must(t, os.WriteFile(path, whole, 0o600))
	}
}

func TestALostSnapshotIsRefusedEvenIfNoEntryFollowsIt(t *testing.T) {
	dir := stopped(t)
	_, err := Recover(dir, Server{ID: "a"}, &counter{}) // which leaves a snapshot and no entry
	must(t, errors.Join(err, os.RemoveAll(filepath.Join(dir, "snapshots"))))
	if damage, _ := errors.AsType[*DamageError](Check(dir)); damage == nil || damage.Path != filepath.Join(dir, "snapshots") {
		t.Errorf("got %v", Check(dir))
	}
}

func TestOtherAccountsCannotReachTheSnapshots(t *testing.T) {
	dir := stopped(t)
	must(t, errors.Join(os.Chmod(dir, 0o755), Check(dir)))
	if info, err := os.Stat(dir); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("got %v, %v", info, err)
	}
}

func TestAnAppendThatACrashCutShortIsNoDamage(t *testing.T) {
	dir := stopped(t)
	path := filepath.Join(dir, LogFile)
	whole, err := os.ReadFile(path)
	must(t, errors.Join(err, os.WriteFile(path, append(whole, `{"entries":[{"index":9`...), 0o600)))
	g := &group{t: t, timeout: time.Hour}
	for want := int64(3); want <= 4; want++ {
		a := g.open("a", dir)
		g.commit(a)
		if must(t, a.close()); a.count.Load() != want {
			t.Errorf("%d commands, want %d", a.count.Load(), want)
		}
	}
}

// asFormat1 rewrites a stopped server's files as format 1 had them, and returns the log's.
func asFormat1(t *testing.T, dir string, h held) []byte {
	path := filepath.Join(dir, LogFile)
	sums, _ := filepath.Glob(filepath.Join(dir, "snapshots", "*", sumFile))
	must(t, errors.Join(os.Remove(path), os.Remove(sums[0])))
	db, err := raftboltdb.NewBoltStore(path)
	must(t, err)
	for key, value := range h.contents.values {
		if key != snapshotKey {
			must(t, db.Set([]byte(key), value))
		}
	}
	for _, e := range h.contents.entries {
		must(t, db.StoreLog(&raft.Log{Index: e.Index, Term: e.Term, Type: e.Type, Data: e.Data}))
	}
	must(t, db.Close())
	content, err := os.ReadFile(path)
	must(t, err)
	return content
}

func TestFormat1OpensWholeOrIsRefusedByName(t *testing.T) {
	dir := stopped(t)
	want, err := read(dir)
	must(t, err)
	path, whole := filepath.Join(dir, LogFile), asFormat1(t, dir, want)
	for _, format := range []string{"1", "2"} {
		if got, err := read(dir); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("format %s gives %+v, %v; want %+v", format, got, err, want)
		}
	}
	page := os.Getpagesize()
	for _, content := range [][]byte{
		nil, whole[:100], whole[:page], whole[:2*page], whole[:3*page+100],
		bytes.ReplaceAll(whole, []byte(`"add"`), []byte(`"add#`)),
		append(bytes.Clone(whole[:2*page]), make([]byte, len(whole)-2*page)...),
		append(bytes.Clone(whole[:2*page]), bytes.Repeat([]byte{0xA5}, len(whole)-2*page)...),
	} {
		must(t, os.WriteFile(path, content, 0o600))
		if damage, _ := errors.AsType[*DamageError](Check(dir)); damage == nil || damage.Path != path {
			t.Errorf("a file of %d bytes gives %v", len(content), Check(dir))
		}
	}
}

func TestNonVotersCannotConfirmALeader(t *testing.T) {
	g := &group{t: t, timeout: time.Hour}
	a := g.found("a", t.TempDir())
	voter, spare := g.open("b", t.TempDir()), g.open("c", t.TempDir())
	must(t, a.Add(t.Context(), Server{ID: "c"}))
	must(t, a.Add(t.Context(), Server{ID: "b", Voter: true}))
	must(t, a.VerifyLeader(t.Context()))
	must(t, voter.close())

	before := a.LastIndex()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	verdict := make(chan error, 1)
	go func() { verdict <- a.VerifyLeader(ctx) }()
	eventually(t, "the non-voter has answered", func() bool { return len(verdict) > 0 || spare.LastIndex() == a.LastIndex() && a.LastIndex() > before })
	cancel()
	if <-verdict == nil {
		t.Error("a leader that reaches only a non-voter was confirmed")
	}
}
